#pragma once

#include "frontend/store/store.hpp"

#include <functional>

// A small run with some of everything that a store can hold. tests/fixtures/format1.pleat is its recording.
namespace pleat {

/// It has four buckets of 0.1 s, and the user's metric `written`.
std::unique_ptr<Store> empty_sample_store();
/// Sixteen ticks of 0.1 s. The run is left going on.
void add_sample_run(Store& store, const std::function<void()>& after_each_tick);

} // namespace pleat

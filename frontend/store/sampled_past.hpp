#pragma once

#include "frontend/store/store.hpp"

// Makes histograms afterwards, from the stacks that were sampled anyway.
namespace pleat {

/// Whether samples can tell this selection's past.
bool has_sampled_past(const Store& store, const Selection& selection);

/// Gives the selection's histograms all the time up to now in which they were not measured, and makes those that are
/// missing. Without the samples' times it makes them anew, marked `total_only`.
void add_sampled_past(Store& store, const Selection& selection);

/// Leaves only this stretch of a run that has ended, and no phases. Buckets keep their places.
void limit_to_stretch(Store& store, Span stretch);

} // namespace pleat

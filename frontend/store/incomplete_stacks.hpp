#pragma once

#include "frontend/store/store.hpp"

// A stack that ends in `(incomplete stack)` has callers that nobody knows, so its time may be missing from any
// inclusive figure that it does not already count for. Such a figure is partial if that time is over half of its error,
// and over a thousandth of the same threads' time. Less than that says no more than the error does.
// Frames that an interpreter's reader has left out do the same to the figures of its functions.
namespace pleat {

/// The histograms that are partial by that rule, in order.
std::vector<HistogramId> lacking_callers(const Store& store);

/// Marks them, in a store that gets no more samples.
void mark_lacking_callers(Store& store);

/// The share of the processor time that has such a stack.
double incomplete_share(const Store& store);

} // namespace pleat

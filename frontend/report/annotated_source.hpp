#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

struct AnnotationOptions {
    /// A name or a tail. If it is empty, the hottest files are given, each around its sampled lines only.
    std::string file;
    /// The metric, and the part of the run whose time counts.
    Selection selection{metric::cpu};
    std::size_t phase = 0;
    bool instructions = false;
};

/// Source text with each line's share and history beside it, and its loops marked. It adds the histograms that it needs
/// to the store, which must have ended.
std::string annotated_source(Store& store, const AnnotationOptions& options);

} // namespace pleat

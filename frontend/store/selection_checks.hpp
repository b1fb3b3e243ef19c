#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// Reads `NAME[@FOCUS]`. Fails with the cause.
Selection parse_selection(const MetricCatalog& metrics, std::string_view text, const Hierarchies& declared);
/// The same before any daemon has declared its hierarchies. A focus that may name one is kept as it was typed.
Selection parse_early_selection(const MetricCatalog& metrics, std::string_view text);
Selection early_selection(MetricId metric, std::string_view focus);

/// Gives each file that is named by a tail its full path, and fails if several have that tail. If none has it yet,
/// the tail stays as a pattern.
Focus resolve_tails(const Resources& resources, const Focus& focus);

/// Fails with the reason if this metric has no meaning for such a focus. `traced`: the run traces instructions.
void check_measurable(const MetricCatalog& metrics, const Selection& selection, bool traced,
                      const Hierarchies& declared = {});

/// If the path names nothing that is known, says so, with the nearest names.
std::string unknown_resource(const Resources& resources, NodeId top, const Path& path);
/// The same for the first such path of a focus.
std::string unknown_resource(const Resources& resources, const Focus& focus);

/// Whether any of its histograms has data.
bool is_measured(const Store& store, const Selection& selection);
/// Why a selection has no data, with the nearest names; nothing if it has some.
std::string why_unmeasured(const Store& store, const Selection& selection);
/// Whether it asks for more than samples can give, of a function that no probe can go into.
bool is_only_sampled(const Store& store, const Selection& selection);

} // namespace pleat

#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// A store's histograms as OpenMetrics text: each rate's total as a counter, each level's latest value as a gauge, and
/// each distribution as a summary. It comes in pieces, so that a large page takes neither much memory nor much time at
/// once.
class OpenMetricsPage {
public:
    explicit OpenMetricsPage(const Store& store);

    /// Empty after the last.
    std::string next_piece();

private:
    /// The lines for one histogram in one family, which is a metric's or that of the marks.
    struct Entry {
        MetricId family = 0;
        HistogramId id = 0;
        std::uint64_t serial = 0;
    };

    const Store& store_;
    std::vector<Entry> entries_; ///< by family
    std::size_t next_ = 0;
    std::optional<MetricId> open_family_;
    bool ended_ = false;
};

/// Fails if two metrics' samples would have the same name.
void check_family_names(const MetricCatalog& metrics);

} // namespace pleat

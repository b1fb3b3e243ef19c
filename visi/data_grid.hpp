#pragma once

#include "common/focus.hpp"
#include "common/histogram.hpp"
#include "common/metric.hpp"

#include <deque>
#include <map>
#include <set>

namespace pleat::visi {

/// A place in the grid. Metrics and resources count from 0 in order of appearance, and are never renumbered.
struct Cell {
    int metric = 0;
    int resource = 0;

    auto operator<=>(const Cell&) const = default;
};

/// What the grid holds for one metric and resource.
struct Entry {
    Cell cell;
    Histogram histogram;
    Marks marks = 0;
    bool valid = false; ///< data is being sent; a histogram that was stopped keeps what it had
};

/// A visi's copy of its histograms, by metric and resource. They all have the same buckets, and fold together.
class DataGrid {
public:
    const std::vector<Metric>& metrics() const { return metrics_; }
    const std::vector<Focus>& resources() const { return resources_; }
    /// Oldest first.
    std::vector<const Entry*> valid_entries() const;
    /// Null if the cell has never been valid.
    const Entry* find(Cell cell) const;
    Entry* find(Cell cell);

    int bins() const { return bins_; }
    Nanos width() const { return width_; }
    /// -1 before any data.
    int last_bucket() const { return last_bucket_; }

    /// Finds the entry, or adds one that is not yet valid.
    Entry& place(const Metric& metric, const Focus& resource);
    /// Returns whether that is a change.
    bool set_valid(Entry& entry, bool valid);
    /// Empties every histogram.
    void reset(int bins, Nanos width);
    void clear(Entry& entry) const;
    void fill_to(int bucket) { last_bucket_ = std::max(last_bucket_, bucket); }
    void fold();

private:
    std::vector<Metric> metrics_;
    std::vector<Focus> resources_;
    std::map<Focus, int> resource_ids_;
    std::deque<Entry> entries_;
    std::vector<std::vector<int>> places_; ///< by metric and resource: the place in entries_, or -1
    std::set<int> valid_places_;
    int bins_ = 0;
    Nanos width_ = second;
    int last_bucket_ = -1;
};

} // namespace pleat::visi

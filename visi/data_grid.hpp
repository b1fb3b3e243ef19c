#pragma once

#include "common/model/focus.hpp"
#include "common/model/histogram.hpp"
#include "common/model/metric.hpp"

#include <deque>
#include <list>
#include <unordered_map>

namespace pleat::visi {

/// A place in the grid. Metrics and resources count from 0 in order of appearance, and are never renumbered.
struct Cell {
    int metric = 0;
    int resource = 0;

    auto operator<=>(const Cell&) const = default;
};

struct Resource {
    Focus focus;
    std::optional<int> rank; ///< of its process
};

/// What the grid holds for one metric and resource.
struct Entry {
    Cell cell;
    const Resource& resource;
    Histogram histogram;
    Marks marks = 0;
    bool valid = false; ///< data is being sent; a histogram that was stopped keeps what it had
};

/// A visi's copy of its histograms, by metric and resource. They all have the same buckets, and fold together.
///
/// Its size does not depend on how many processes have come and gone. When the frontend merges an ended process with
/// others, its entries go, and some time later its resources' names; their ids are not used again.
class DataGrid {
public:
    /// How many resources keep their names after their last entry has gone.
    static constexpr std::size_t unused_names_kept = 2000;

    const std::vector<Metric>& metrics() const { return metrics_; }
    int resource_count() const { return resource_count_; }
    /// One whose name is no longer kept is `Process/(ended)`.
    const Resource& resource(int id) const;
    std::optional<int> find_metric(std::string_view name) const;
    std::optional<int> find_resource(const Focus& focus) const;

    /// Oldest first. These pointers, and those from find(), last until the next Visi::dispatch.
    std::vector<const Entry*> valid_entries() const;
    /// Null if there is no such histogram.
    const Entry* find(Cell cell) const;
    Entry* find(Cell cell);
    const Entry* find(std::string_view metric, const Focus& focus) const;

    int bins() const { return bins_; }
    Nanos width() const { return width_; }
    /// -1 before any data.
    int last_bucket() const { return last_bucket_; }

    /// Finds the entry, or adds one that is not yet valid.
    Entry& place(const Metric& metric, Resource resource);
    void remove(Cell cell);
    /// Empties every histogram.
    void reset(int bins, Nanos width);
    void clear(Entry& entry) const;
    void fill_to(int bucket) { last_bucket_ = std::max(last_bucket_, bucket); }
    void fold();

private:
    struct Named {
        Resource resource;
        int entries = 0;
    };
    struct Hash {
        std::size_t operator()(Cell cell) const noexcept;
        std::size_t operator()(const Focus& focus) const;
    };

    int place_resource(Resource resource);
    void forget_oldest_unused();

    std::vector<Metric> metrics_;
    std::unordered_map<int, Named> resources_;
    std::unordered_map<std::reference_wrapper<const Focus>, int, Hash, std::equal_to<Focus>> resource_ids_;
    std::deque<int> unused_; ///< resources that have lost their last entry, oldest first
    int resource_count_ = 0;
    std::list<Entry> entries_;
    std::unordered_map<Cell, std::list<Entry>::iterator, Hash> places_;
    int bins_ = 0;
    Nanos width_ = second;
    int last_bucket_ = -1;
};

} // namespace pleat::visi

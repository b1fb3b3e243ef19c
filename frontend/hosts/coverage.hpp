#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// Marks the sums over all hosts `partial` for as long as something that belongs in them is missing, and inclusive
/// figures for as long as incomplete stacks matter to them.
class Coverage {
public:
    enum class Missing : std::uint8_t {
        late_host, ///< buckets are being closed without its data
        ranks,     ///< of a job, which may yet join
        for_good,  ///< a host, process or rank that the run was to measure and never will
    };

    explicit Coverage(Store& store) : store_(store) {}

    void set(Missing what, bool is_missing = true);
    /// A host that the run was to measure was never reached.
    void host_missed(const std::string& name);
    /// Call it for each histogram that a daemon begins to feed.
    void histogram_opened(HistogramId id);
    /// Sets marks that stay when nothing is missing any longer.
    void mark(HistogramId id, Marks marks);
    /// Goes through all the stacks, so it does nothing if it has done so lately, unless the samples have ended.
    void review_stacks(bool is_last);

private:
    bool is_partial_for_good(HistogramId id) const;
    void mark_if_sum(HistogramId id);

    Store& store_;
    std::set<Missing> missing_;
    std::set<HistogramId> marked_;          ///< only because something is missing
    std::set<HistogramId> lacking_callers_; ///< likewise; one can be in both
    Nanos next_review_ = 0;
};

} // namespace pleat

#pragma once

#include "frontend/recording/database.hpp"
#include "frontend/store/store.hpp"

#include <unordered_set>

namespace pleat {

/// Notes what changes in a store, and turns that into the statements that bring a recording up to date. It keeps no
/// copy of the data, so a recording that falls behind costs no memory.
class RecordingChanges : StoreObserver {
public:
    explicit RecordingChanges(Store& store);
    ~RecordingChanges() override;

    /// The first batch is for an empty recording, and has all that the store holds.
    Statements take();

private:
    /// A phase's rows in `slices`. Once a fifth of them are out of date, a sweep writes each histogram anew, a few in
    /// each save, and then deletes the rows from before it began.
    struct Log {
        struct Sweep {
            std::int64_t first_row = 0;
            HistogramId next = 0;
        };

        std::size_t words = 0;  ///< written since the last sweep began
        std::size_t needed = 0; ///< the words that a sweep would write, when last counted
        std::optional<Sweep> sweep;
    };

    void histogram_changed(HistogramId id) override { histogram_merged(id, 0); }
    void histogram_merged(HistogramId id, Nanos since) override;
    void histogram_removing(HistogramId id) override;
    void names_changed() override { names_stale_ = true; }
    void node_changed(NodeId id) override { changed_nodes_.insert(id); }
    void code_kind_set(NodeId id) override {
        if (saved_nodes_.contains(id)) changed_nodes_.insert(id);
    }
    void task_merging(NodeId task, NodeId into) override;
    void stack_sampled(NodeId task, CallTree::Place counted_for, CallId call, const ActivityTimes& times) override;
    void data_arrived(Span span) override { stale_from_ = std::min(stale_from_, span.begin); }
    void folded(std::size_t phase) override;
    void notes_changed() override { notes_stale_ = true; }

    void describe_run();
    void save_names();
    void save_refinements();
    void save_node(NodeId id);
    void need_node(NodeId id);
    void save_histograms();
    void save_resolutions();
    void save_slices(std::size_t phase);
    void save_stacks();
    void save_samples();
    void save_trace();
    void save_sources();
    void save_notes();
    void save_notices();

    Store& store_;
    Statements batch_;

    std::unordered_set<NodeId> changed_nodes_;
    std::vector<Nanos> changed_since_; ///< by histogram; `forever` if only new data has come
    std::set<CallTree::Place> changed_stacks_;
    std::vector<std::uint64_t> removed_histograms_;
    std::vector<NodeId> removed_tasks_;
    Nanos stale_from_ = forever;
    bool names_stale_ = true;
    bool notes_stale_ = true;

    std::unordered_set<NodeId> saved_nodes_;
    std::uint64_t saved_serial_ = 0; ///< the highest
    std::int64_t saved_rows_ = 0;
    RefinementId saved_refinements_ = 0;
    std::size_t saved_calls_ = 1;
    std::size_t saved_node_lists_ = 1;
    std::uint64_t saved_generation_ = 0;                     ///< of the samples
    std::array<std::size_t, WIRE_IDLE + 1> saved_samples_{}; ///< by activity
    std::vector<NodeId> saved_owners_;
    std::size_t saved_resolutions_ = 0;
    std::uint64_t saved_trace_ = 0;
    std::uint64_t saved_sources_ = 0;
    std::vector<std::string> saved_notices_;
    std::vector<Log> logs_;
};

} // namespace pleat

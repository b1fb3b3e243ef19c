#pragma once

#include "frontend/recording/database.hpp"
#include "frontend/store/store.hpp"

#include <memory>
#include <unordered_set>

namespace pleat {

/// Keeps a recording up to date with a store. Each save is one transaction, so the file opens whenever the process
/// is killed.
class Recorder : StoreObserver {
public:
    /// Creates the file; one that is in the way is first renamed PATH.N.
    Recorder(Store& store, std::string path);
    ~Recorder() override;

    const std::string& path() const { return path_; }
    /// Writes what has changed. After a failure the file is as of the last save, and the next writes it all anew.
    void save();
    /// Deletes the file, for a run that never began.
    void discard();

private:
    /// A phase's rows in `slices`, which are written anew when most of them are out of date.
    struct Log {
        std::size_t bytes = 0;
        /// When they were last written anew. No buckets: that is due.
        std::size_t fresh_bytes = 0;
        std::size_t fresh_buckets = 0;
    };

    void histogram_changed(HistogramId id) override;
    void histogram_removing(HistogramId id) override;
    void node_changed(NodeId id) override { changed_nodes_.insert(id); }
    void task_merging(NodeId task, NodeId heir) override;
    void stack_sampled(NodeId task, CallTree::Place counted_for, CallId call, const ActivityTimes& times) override;
    void data_arrived(Span span) override { stale_from_ = std::min(stale_from_, span.begin); }
    void folded(std::size_t phase) override;
    void notes_changed() override { notes_stale_ = true; }

    void start_over();
    void save_node(NodeId id);
    void need_node(NodeId id);
    void save_histograms();
    void save_slices(std::size_t phase);
    void save_stacks();
    void save_trace();
    void save_notes();

    Store& store_;
    std::string path_;
    std::unique_ptr<Database> database_;
    bool intact_ = false; ///< the file holds all but the changes below

    std::unordered_set<NodeId> changed_nodes_;
    std::vector<bool> changed_histograms_; ///< by id
    std::set<CallTree::Place> changed_stacks_;
    std::vector<std::uint64_t> removed_histograms_;
    std::vector<NodeId> removed_tasks_;
    Nanos stale_from_ = 0;
    bool notes_stale_ = true;

    std::unordered_set<NodeId> saved_nodes_;
    std::size_t saved_calls_ = 1;
    std::size_t saved_resolutions_ = 0;
    std::uint64_t saved_trace_ = 0;
    std::vector<Log> logs_;
};

/// Fails with the cause if the file is no recording, is damaged, or is of a later format.
std::unique_ptr<Store> read_recording(const std::string& path);

} // namespace pleat

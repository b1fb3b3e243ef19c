#pragma once

#include "frontend/recording/writer.hpp"
#include "frontend/store/store.hpp"

#include <memory>
#include <unordered_set>

namespace pleat {

/// Keeps a recording up to date with a store. Each save is one transaction, so the file opens whenever the process
/// is killed.
class Recorder : StoreObserver {
public:
    /// Creates the file, and starts the first save. A file that is in the way is first renamed PATH.N.
    Recorder(Store& store, const std::string& path);
    ~Recorder() override;

    /// Starts writing what has changed, unless the last save is still under way. It never waits for the disk.
    void save();
    /// Why the file is behind, if saves are failing. They are tried again, and nothing is lost meanwhile.
    const std::string& problem() const { return writer_.problem(); }
    /// Writes all that has changed, and waits for it. Fails with the cause.
    void flush();
    /// Whether any save is known to have worked.
    bool has_saved() const { return writer_.has_written(); }
    /// Deletes the file, and gives the one that was in the way its name back.
    void discard() { writer_.discard(); }

private:
    /// A phase's rows in `slices`. Once most of them are out of date, a sweep writes each histogram anew, a few in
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
    void node_changed(NodeId id) override { changed_nodes_.insert(id); }
    void task_merging(NodeId task, NodeId heir) override;
    void stack_sampled(NodeId task, CallTree::Place counted_for, CallId call, const ActivityTimes& times) override;
    void data_arrived(Span span) override { stale_from_ = std::min(stale_from_, span.begin); }
    void folded(std::size_t phase) override;
    void notes_changed() override { notes_stale_ = true; }

    Statements take_changes();
    void describe_run();
    void save_node(NodeId id);
    void need_node(NodeId id);
    void save_histograms();
    void save_resolutions();
    void save_slices(std::size_t phase);
    void save_stacks();
    void save_trace();
    void save_notes();

    Store& store_;
    RecordingWriter writer_;
    Statements batch_;

    std::unordered_set<NodeId> changed_nodes_;
    std::vector<Nanos> changed_since_; ///< by histogram; `forever` if only new data has come
    std::set<CallTree::Place> changed_stacks_;
    std::vector<std::uint64_t> removed_histograms_;
    std::vector<NodeId> removed_tasks_;
    Nanos stale_from_ = forever;
    bool notes_stale_ = true;

    std::unordered_set<NodeId> saved_nodes_;
    std::uint64_t saved_serial_ = 0; ///< the highest
    std::int64_t saved_rows_ = 0;
    std::size_t saved_calls_ = 1;
    std::size_t saved_resolutions_ = 0;
    std::uint64_t saved_trace_ = 0;
    std::vector<Log> logs_;
};

/// Fails with the cause if the file is no recording, is damaged, or is of a later format.
std::unique_ptr<Store> read_recording(const std::string& path);

} // namespace pleat

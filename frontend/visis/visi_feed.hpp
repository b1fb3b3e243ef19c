#pragma once

#include "common/wire/visi_protocol.hpp"
#include "frontend/visis/live_run.hpp"

#include <unordered_set>

namespace pleat {

/// Keeps one visi's copy of its histograms up to date. It queues nothing for a visi that is slow to read: it notes
/// what that visi lacks, and sends the store's present state once there is room.
class VisiFeed : StoreObserver {
public:
    /// `hosts` is null for a recording.
    VisiFeed(EventLoop& loop, Store& store, Hosts* hosts, wire::Channel& channel);
    ~VisiFeed() override;

    /// Sends the opening messages, and from then on all that changes.
    void greet(const std::vector<Selection>& first, std::size_t phase);
    void start(const Selection& selection);
    /// Does nothing unless this names a histogram that the visi has.
    void stop(const Selection& histogram);
    void show_phase(std::size_t phase);
    std::size_t phase() const { return phase_; }

    /// Sends what the visi lacks, unless it is behind with its reading.
    void catch_up();
    bool is_behind() const;
    /// It has been sent the end of the run, and all before that.
    bool has_everything() const { return end_sent_; }

private:
    void histogram_changed(HistogramId id) override;
    void histogram_removing(HistogramId id) override;
    void histogram_emptying(HistogramId id) override { announce_again(id); }
    void histogram_renaming(HistogramId id) override;
    void names_changed() override;
    void node_changed(NodeId) override { resources_changed_ = true; }
    void task_merging(NodeId, NodeId) override { resources_changed_ = true; }
    void data_arrived(Span span) override { stale_from_ = std::min(stale_from_, span.begin); }
    void advanced() override { catch_up(); }
    void phase_started() override;

    bool is_wanted(HistogramId id) const;
    Selection selection_of(HistogramId id) const;
    void drop(const Selection& selection);
    /// Returns whether it was valid.
    bool invalidate(HistogramId id);
    /// The visi then starts it anew.
    void announce_again(HistogramId id);
    void note_change(HistogramId id);
    void forget_change(HistogramId id);
    void catch_up_soon();
    void put(const to_visi& message) { output_ += wire::encode(message); }
    void put_metrics();
    void put_hierarchies();
    void put_phases();
    /// Unless the visi knows all that; returns whether it did.
    bool put_valid(HistogramId id);
    void put_configuration();
    int last_bucket_to_send();
    std::optional<int> put_slices(int stale, int last);
    void put_data();

    Store& store_;
    Hosts* hosts_;
    wire::Channel& channel_;
    Timer timer_;
    std::string output_;

    /// With the request that keeps each one measured.
    std::map<Selection, std::optional<RequestId>> selections_;
    std::vector<const Selection*> patterns_; ///< those that are not concrete
    std::unordered_set<HistogramId> stopped_;
    std::map<HistogramId, Marks> valid_; ///< as the visi knows them

    // What the visi has yet to be told.
    std::unordered_set<HistogramId> changed_; ///< each is sent whole
    std::deque<HistogramId> change_order_;
    bool configuration_stale_ = false; ///< some of those may be new, or have new marks
    std::vector<HistogramId> invalid_;
    std::vector<Selection> merged_;
    std::vector<Selection> renamed_; ///< by their former names

    std::size_t phase_ = 0;
    Nanos width_ = 0;      ///< of the visi's grid; 0 if it needs a new one
    Nanos stale_from_ = 0; ///< the visi has all data before this
    Nanos sent_up_to_ = 0;
    bool greeted_ = false;
    bool names_changed_ = true;
    bool phases_changed_ = true;
    bool resources_changed_ = false;
    bool configured_ = false;
    bool end_sent_ = false;
};

} // namespace pleat

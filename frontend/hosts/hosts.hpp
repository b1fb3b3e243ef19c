#pragma once

#include "common/event_loop.hpp"
#include "common/source.hpp"
#include "frontend/hosts/daemon_link.hpp"

namespace pleat {

/// A run's daemons as one: each gets every request, whenever it joins, and a bucket closes when all have reported.
class Hosts {
public:
    struct Events {
        std::function<void(const std::string&)> notice;
        /// A program that was started has its first probes.
        std::function<void()> live;
        /// A daemon has attached, has no process left, or was lost.
        std::function<void()> changed;
        /// A daemon's notice has come up this many more times.
        std::function<void(const std::string&, unsigned times)> repeated = [](const std::string&, unsigned) {};
    };

    Hosts(EventLoop& loop, Store& run_store, CostLimit cost_limit, Events run_events);

    Store& store;
    const Events events;
    /// The run's time 0, on this host's clock.
    const Nanos origin = now();
    /// Daemons tick this often.
    const Nanos period;
    /// For a command's own messages: called with each new link, after the requests and before any process.
    std::vector<std::function<void(DaemonLink&)>> greeters;
    /// The same: called with each message from a daemon, after the link has dealt with it.
    std::vector<std::function<void(DaemonLink&, const from_daemon&)>> listeners;

    /// The channel must last until the link's lost() is called or the run is over. The daemon is told of a new
    /// offset when it differs by more than `clock_tolerance`.
    DaemonLink& add(wire::Channel& channel, std::string name, Nanos clock_offset, Nanos clock_tolerance = 0);
    std::deque<DaemonLink>& links() { return links_; }
    std::size_t size() const { return links_.size(); }
    /// Buckets have been closed without its data.
    bool is_late(const DaemonLink& link) const { return reported_[link.index_] < store.complete(); }

    /// Something that the run was to measure goes unmeasured, so every aggregate over hosts is partial.
    void lack_for_good();
    /// The same, for a host that was never reached.
    void miss(const std::string& name);
    /// The same, but only for as long as ranks of a job are yet to join.
    void await_ranks(bool awaited);

    /// Has every daemon measure a selection until each who asked for it has released it.
    RequestId request(const Selection& selection, bool optional);
    void release(RequestId id);

    /// Calls `done` with the first error, if any, once every daemon has answered or `patience` has run out.
    void ask_all(const std::function<void(DaemonLink&, DaemonLink::Done)>& ask, Nanos patience, DaemonLink::Done done);
    /// Completes the Procedure hierarchy, which otherwise holds only what was seen.
    void list_procedures(std::function<void()> done);
    /// `process` is a process's node, or the root for all of them.
    void control(wire_control action, NodeId process, DaemonLink::Done done);

private:
    friend DaemonLink;

    struct Standing {
        Selection selection;
        bool optional = false;
        int users = 0;
    };

    void send_request(DaemonLink& link, RequestId id, const Standing& request);
    std::optional<HistogramId> histogram(const HistogramKey& key);
    void serve(RequestId request, HistogramId id);
    void report(std::size_t link, Nanos time);
    void add_pasts();
    void gather_ticks();
    void mark(HistogramId id, Marks marks);
    void withhold(HistogramId id);
    void review_lack();
    void mark_if_aggregate(HistogramId id);
    void expect_more_procedures() { procedures_listed_ = false; }

    EventLoop& loop_;
    CostLimit cost_limit_;
    std::deque<DaemonLink> links_;
    std::vector<Nanos> reported_; ///< by link; `forever` for one that will send no more
    std::multiset<Nanos> reported_in_order_;
    Nanos newest_ = 0;
    int ticks_in_turn_ = 0;
    bool lacking_ = false; ///< for one of the next three reasons
    bool host_is_late_ = false;
    bool ranks_awaited_ = false;
    bool lacking_for_good_ = false;
    std::set<HistogramId> partial_while_lacking_;
    /// The serials of the histograms that were named for a time. What they hold is whole, whatever comes later.
    std::set<std::uint64_t> once_named_;
    bool told_of_limit_ = false;
    bool procedures_listed_ = false;
    std::map<RequestId, Standing> requests_;
    std::map<std::pair<Selection, bool>, RequestId> request_ids_;
    /// The user's requests that are to get their past from samples, once the data has come up to the time given.
    std::deque<std::pair<Nanos, Selection>> awaiting_past_;
    RequestId last_request_ = 0;
};

} // namespace pleat

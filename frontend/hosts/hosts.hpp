// A run has a daemon on each host. They join at different times, have different clocks, and may be slow, cut off or
// killed. The rest of the frontend wants to ask once and to read one sum.
//
// Hosts gives it that. It has a DaemonLink for each daemon, which speaks the daemon's protocol over any channel:
//
//   Hosts ── DaemonLink ── LocalDaemon ── socket pair ───────────────────────────── pleatd
//         └─ DaemonLink ── RemoteHost ── link::Session ── ssh or TLS ── pleat-link ── pleatd
//
// Cluster makes the RemoteHosts and their connections. RequestTable holds what is to be measured, Watermark how far
// each daemon's data has come, and Coverage whether the sums lack anything.
//
// Rules:
// - Every daemon gets every request, whenever it joins.
// - A bucket closes when all daemons have reported it, or a second after the quickest did. Late data still goes in.
// - A sum that lacks a host or a rank is marked partial.
// - What a daemon sends is not trusted. A message that makes no sense ends its link, and the run goes on.
// - Nothing here blocks, and every question to a daemon is answered, if only with the news that it has gone.
#pragma once

#include "common/event_loop.hpp"
#include "frontend/hosts/daemon_link.hpp"
#include "frontend/hosts/watermark.hpp"

namespace pleat {

/// A run's daemons as one.
class Hosts {
public:
    struct Events {
        std::function<void(const std::string&)> notice;
        /// A program that was started has its first probes.
        std::function<void()> live;
        /// The run may be over: a daemon has attached, has no process left or has gone, or a program has ended.
        std::function<void()> changed;
        /// A daemon's notice has come up this many more times.
        std::function<void(const std::string&, unsigned times)> repeated = [](const std::string&, unsigned) {};
    };
    using LinkObserver = std::function<void(DaemonLink&)>;
    using MessageObserver = std::function<void(DaemonLink&, const from_daemon&)>;

    Hosts(EventLoop& loop, Store& run_store, CostLimit cost_limit, Events run_events);

    Store& store;
    const Events events;
    /// The run's time 0, on this host's clock.
    const Nanos origin = now();
    /// Daemons tick this often.
    const Nanos period;

    /// The channel must last until the link's lost() is called or the run is over. The daemon is told of a new
    /// offset when it differs by more than `clock_tolerance`.
    DaemonLink& add(wire::Channel& channel, std::string name, Nanos clock_offset, Nanos clock_tolerance = 0);
    std::deque<DaemonLink>& links() { return links_; }
    std::size_t size() const { return links_.size(); }
    /// Buckets have been closed without its data.
    bool is_late(const DaemonLink& link) const { return watermark_.of(link.number()) < store.complete(); }
    Coverage& coverage() { return coverage_; }

    /// Calls `observer` with each new link, after the requests have gone to it and before it has any process.
    void on_link(LinkObserver observer) { link_observers_.push_back(std::move(observer)); }
    /// Calls `observer` with each message from a daemon, after the link has dealt with it.
    void on_message(MessageObserver observer) { message_observers_.push_back(std::move(observer)); }

    /// Has every daemon measure a selection until each who asked for it has released it.
    RequestId request(const Selection& selection, bool optional);
    void release(RequestId id);

    /// Calls `done` with the first error, if any, once every daemon has answered or `timeout` has passed.
    void ask_all(const std::function<void(DaemonLink&, DaemonLink::Done)>& ask, Nanos timeout, DaemonLink::Done done);
    /// Completes the Procedure hierarchy, which otherwise holds only what was seen.
    void list_procedures(std::function<void()> done);
    /// Calls `done` with what a daemon says of why its programs have no such function, if any can tell.
    void explain_missing(const std::string& function, DaemonLink::Done done);
    /// `process` is a process's node, or the root for all of them.
    void control(wire_control action, NodeId process, DaemonLink::Done done);

private:
    void send_request(DaemonLink& link, RequestId id, const RequestTable::Request& request);
    void message_received(DaemonLink& link, const from_daemon& message);
    void data_received(const DaemonLink& link, Nanos until);
    void report_full_store();
    void add_sampled_pasts();
    void batch_ticks();

    EventLoop& loop_;
    CostLimit cost_limit_;
    RequestTable requests_;
    Coverage coverage_;
    Watermark watermark_;
    std::deque<DaemonLink> links_;
    std::vector<LinkObserver> link_observers_;
    std::vector<MessageObserver> message_observers_;
    /// The user's requests that are to get their past from samples, once the data has come up to the time given.
    std::deque<std::pair<Nanos, Selection>> awaiting_past_;
    int ticks_in_turn_ = 0; ///< of the event loop
    bool reported_full_store_ = false;
    bool procedures_listed_ = false;
};

} // namespace pleat

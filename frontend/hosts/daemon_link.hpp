#pragma once

#include "common/model/caches.hpp"
#include "common/wire/channel.hpp"
#include "common/wire/daemon_protocol.hpp"
#include "frontend/hosts/coverage.hpp"
#include "frontend/hosts/request_table.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

namespace pleat {

/// The frontend's side of one daemon: puts what it sends into the store. It knows nothing of the transport.
class DaemonLink {
public:
    /// Gets the error, or nothing if it worked.
    using Done = std::function<void(const std::string& error)>;
    /// Makes the request that DAEMON_DONE answers with this token.
    using Question = std::function<to_daemon(unsigned token)>;

    /// What the daemon says of itself and its host.
    struct Description {
        std::string release;
        std::string architecture;
        CacheSystem caches;
    };

    /// What all the links of a run have in common.
    struct Context {
        Store& store;
        RequestTable& requests;
        Coverage& coverage;
        Nanos period; ///< of the ticks
        CostLimit cost_limit;
    };

    struct Handlers {
        /// Called with each message, after the link has dealt with it.
        std::function<void(DaemonLink&, const from_daemon&)> message_received;
        /// The daemon has sent all its data up to this time of the run; `forever` if it will send no more.
        std::function<void(const DaemonLink&, Nanos until)> data_received;
        /// A series was dropped, since the store takes no more histograms.
        std::function<void()> store_full;
        std::function<void(const std::string&)> notice;
        /// is_attached(), is_idle() or was_lost() may have changed.
        std::function<void()> changed;
    };

    /// `number` tells the links of a run apart. The rest is as in Hosts::add.
    DaemonLink(const Context& context, Handlers handlers, std::size_t number, wire::Channel& channel, std::string name,
               Nanos clock_offset, Nanos clock_tolerance);

    /// Sends what must come first: the hello, and when to tick.
    void greet();
    /// Fails on a message that no daemon would send; the caller then ends the link with lost().
    void receive(std::string_view frame);
    /// The channel is not used after this.
    void lost(const std::string& reason);

    void send(const to_daemon& message);
    /// `done` is called exactly once, also if the daemon is lost.
    void ask(const Question& question, Done done);
    /// Measures a running process, which keeps the run going until this host has no process left.
    void attach(const std::string& target, bool with_descendants, Done done);
    /// Measures a process that waits to call exec.
    void adopt(int pid, Done done);
    /// Has the daemon detach and send its last data.
    void finish(Done done);

    /// The daemon's clock less the run's time.
    void set_offset(Nanos offset);

    std::size_t number() const { return number_; }
    const std::string& name() const { return name_; }
    const Description& description() const { return description_; }
    /// Why it was lost.
    const std::string& problem() const { return problem_; }
    NodeId node() const { return node_; }
    bool is_open() const { return channel_ && !finished_; }
    /// Also once it has sent all its data.
    bool can_answer() const { return channel_ != nullptr; }
    bool was_lost() const { return !channel_ && !finished_; }
    /// It has, or is about to have, processes that it attached to.
    bool is_attached() const { return is_open() && (attaching_ > 0 || attached_); }
    /// It has had processes, and has sent all their data.
    bool is_idle() const { return idle_ && attaching_ + adopting_ == 0; }

private:
    static constexpr HistogramId closed = ~HistogramId{0};

    /// Where a series begins or ends, if it does not cover the whole of the next tick.
    struct Edges {
        std::optional<Nanos> since;
        Nanos until = forever;

        /// Never empty.
        Span part_of(Span tick) const {
            const Nanos from = std::clamp(since.value_or(0), tick.begin, tick.end - 1);
            return {from, std::clamp(until, from + 1, tick.end)};
        }
    };

    void send_schedule();
    Nanos run_time(Nanos daemon_time) const;
    HistogramId histogram_of(unsigned series) const;
    void name_host(const daemon_host& host);
    void update_task(const daemon_task& task);
    void add_metric(const wire_metric& metric);
    void open_series(const daemon_series& series);
    void take_marks(unsigned series, Marks marks);
    void take_tick(const daemon_tick& tick);
    void take_late(const daemon_late& late);
    void keep_stacks(Span span);
    void add_steady_series(const daemon_tick& tick, Span span, std::size_t first, std::size_t end);
    void add_edged_series(const daemon_tick& tick, Span span, unsigned series, Edges edges);
    void take_values(const daemon_values& values);
    void add_values(Span span);
    void add_frame(const daemon_frame& frame);
    NodeListId nodes_of(const daemon_stack& stack);
    void take_stack(const daemon_stack& stack);
    void answered(unsigned token, const std::string& error);

    const Context context_;
    const Handlers handlers_;
    Store& store_;
    std::size_t number_;
    wire::Channel* channel_;
    std::string name_;
    Description description_;
    std::string problem_;
    Nanos offset_;
    Nanos scheduled_offset_ = 0; ///< the offset that the daemon was last told
    Nanos clock_tolerance_;
    NodeId node_ = root::machine;
    bool greeted_ = false;
    bool finished_ = false;
    bool attached_ = false;
    bool idle_ = false;
    int attaching_ = 0;
    int adopting_ = 0;

    unsigned last_token_ = 0;
    std::map<unsigned, Done> awaited_;
    std::vector<MetricId> metrics_;   ///< by the daemon's numbers
    std::vector<HistogramId> series_; ///< the histogram that each feeds, or `closed`
    std::map<unsigned, Edges> edges_; ///< by series
    std::set<unsigned> unmeasured_;   ///< the series whose amounts do not count
    std::optional<Nanos> reported_;   ///< the end of the last tick
    boost::unordered_flat_map<unsigned, NodeId> frames_;
    std::vector<std::vector<NodeId>> refinements_{1}; ///< by the daemon's numbers
    std::unordered_map<int, NodeId> processes_;       ///< the living, by pid
    std::unordered_map<int, NodeId> threads_;

    /// The stacks of the next tick, whose span is not yet known.
    struct TickStack {
        NodeId task;
        CallId call;
        wire_activity activity;
        Nanos time;
        double squares;
        NodeListId nodes;
    };
    std::vector<TickStack> tick_stacks_;
    std::map<unsigned, Distribution> tick_values_; ///< the same for distributions, by series
};

} // namespace pleat

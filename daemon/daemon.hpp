#pragma once

#include "common/fiber.hpp"
#include "common/wire/channel.hpp"
#include "daemon/collector.hpp"
#include "daemon/log_forwarder.hpp"

// pleatd's core. A host may have thousands of threads, and the frontend wants one amount for each histogram and tick.
//
// The sources (common/model/source.hpp) give their amounts by thread to the Collector. Its tables number the tasks and
// resources, and sum the amounts into series. The Daemon passes requests to the sources, and sends a tick on schedule.
//
// Rules:
// - Nothing here knows a platform, or the name of a further hierarchy.
// - An amount costs no string and, once its cell exists, no allocation.
// - The frontend hears of a task, a hierarchy or a series before any message that refers to it.
namespace pleat {

/// Serves one frontend: passes its requests to a machine's sources, and sends their data on schedule.
/// Messages and ticks are dealt with one at a time, in a fiber. A source that is called there may wait, or allow
/// itself to yield, and the event loop then goes on answering the programs.
class Daemon {
public:
    using MakeMachine = std::function<std::unique_ptr<Machine>(EventLoop&, Sink&)>;

    /// `host_name` is this host's node under Machine. If it is empty, the machine's own name is taken.
    Daemon(EventLoop& loop, wire::Channel& frontend, const MakeMachine& make_machine, const std::string& host_name);

    /// Acts on one message. If it breaks the protocol, this or the event loop fails.
    void receive(std::string_view frame);
    /// Lets every process go and sends the last tick. It may run the event loop.
    void finish();
    /// As in Machine.
    void release() { machine_->release(); }
    /// Whether it has dealt with all messages, and is not within a tick.
    bool is_idle() const { return work_.is_idle(); }

private:
    void in_turn(std::function<void()> work);
    void act_on(std::string_view frame);
    void schedule(const daemon_schedule& schedule);
    void define(const daemon_metric& metric);
    void enable(const daemon_enable& enable);
    void disable(RequestId id);
    void control(const daemon_control& control);
    void list_procedures(unsigned token);
    void explain(const daemon_explain& question);
    void preload(const std::string& file);
    void describe(const daemon_describe& question);
    void read_source(const daemon_read_source& request);
    /// Does the work and tells the frontend how it went.
    void answer(unsigned token, const std::function<void()>& work);
    /// A source that fails costs only its own data.
    void for_each_source(const std::function<void(Source&)>& work);

    void collect();
    void catch_up();
    void tick();
    void await_tick();
    bool is_tick_worth_sending() const;
    void announce_news();
    void send_urgent_news();
    void let_go();
    void settle();
    void flush();

    EventLoop& loop_;
    wire::Channel& frontend_;
    std::optional<LogForwarder> log_;
    Outbox outbox_;
    Timer tick_timer_;
    Timer news_timer_;
    Collector collector_;
    std::unique_ptr<Machine> machine_;
    bool greeted_ = false;
    bool finished_ = false;
    Nanos origin_ = 0;
    Nanos period_ = 0;
    Nanos ticked_ = 0;
    Nanos caught_up_ = 0;
    Nanos own_cpu_time_ = 0;
    bool news_is_due_ = false;
    WorkQueue listings_; ///< nothing else waits for these
    WorkQueue source_reads_;
    WorkQueue work_;
};

} // namespace pleat

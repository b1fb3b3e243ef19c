#pragma once

#include "common/event_loop.hpp"
#include "common/wire/channel.hpp"
#include "daemon/collector.hpp"
#include "daemon/log_forwarder.hpp"

namespace pleat {

/// Serves one frontend: passes its requests to a machine's sources, and sends their data on schedule.
class Daemon {
public:
    using MakeMachine = std::function<std::unique_ptr<Machine>(EventLoop&, Sink&)>;

    /// `host_name` is this host's node under Machine. If it is empty, the machine's own name is taken.
    Daemon(EventLoop& loop, wire::Channel& frontend, const MakeMachine& make_machine, const std::string& host_name);

    /// Acts on one message. Fails if it breaks the protocol.
    void receive(std::string_view frame);
    /// Lets every process go and sends the last tick.
    void finish();

private:
    void schedule(const daemon_schedule& schedule);
    void define(const daemon_metric& metric);
    void enable(const daemon_enable& enable);
    void disable(RequestId id);
    void control(const daemon_control& control);
    void describe(const daemon_describe& wish);
    /// Does the work and tells the frontend how it went.
    void answer(unsigned token, const std::function<void()>& work);
    /// A source that fails costs only its own data.
    void for_each_source(const std::function<void(Source&)>& work);

    void collect();
    void catch_up();
    void tick();
    void await_tick();
    void send_urgent_news();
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
};

} // namespace pleat

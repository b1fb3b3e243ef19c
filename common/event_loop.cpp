#include "common/event_loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fcntl.h>

namespace pleat {

namespace asio = boost::asio;
using boost::system::error_code;
// Naming the executor, instead of Asio's polymorphic default, is faster to compile and to run.
using Executor = asio::io_context::executor_type;

EventLoop::EventLoop() : context_(std::make_unique<asio::io_context>(1)) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
    const asio::executor_work_guard<Executor> keep_running(context_->get_executor());
    context_->run();
    context_->restart();
}

void EventLoop::stop() { context_->stop(); }
void EventLoop::post(std::function<void()> work) { asio::post(*context_, std::move(work)); }

struct Timer::State {
    using Clock = std::chrono::steady_clock;

    explicit State(EventLoop& loop) : timer(loop.context()) {}

    asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> timer;
    std::function<void()> work;
    /// Asio cannot cancel a wait that has expired but not yet been called.
    std::uint64_t setting = 0;
};

Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(loop)) {}
Timer::~Timer() { cancel(); }

void Timer::at(Nanos time, std::function<void()> work) {
    const State::Clock::time_point expiry{std::chrono::nanoseconds(time)};
    // Setting an expired timer again would requeue it. Work that does so on each turn of the loop would starve it.
    const bool stays_due = state_->work && std::max(expiry, state_->timer.expiry()) <= State::Clock::now();
    state_->work = std::move(work);
    if (stays_due) return;
    state_->timer.expires_at(expiry);
    ++state_->setting;
    state_->timer.async_wait([state = state_, setting = state_->setting](error_code) {
        if (setting != state->setting) return;
        // The work may set this timer again.
        const std::function<void()> due = std::exchange(state->work, nullptr);
        due();
    });
}

void Timer::cancel() {
    ++state_->setting;
    state_->work = nullptr;
    state_->timer.cancel();
}

struct DescriptorWatch::State : std::enable_shared_from_this<State>, asio::posix::basic_descriptor<Executor> {
    State(EventLoop& loop, int descriptor) : basic_descriptor(loop.context(), descriptor) {}

    void when(wait_type ready, std::function<void()> work) {
        // Asio makes a descriptor non-blocking on first use, which would reach every process that shares it.
        const int flags = used ? -1 : fcntl(native_handle(), F_GETFL);
        used = true;
        async_wait(ready, [self = shared_from_this(), work = std::move(work)](error_code) {
            if (self->is_open()) work();
        });
        if (flags >= 0) fcntl(native_handle(), F_SETFL, flags);
    }

    bool used = false;
};

DescriptorWatch::DescriptorWatch(EventLoop& loop, int descriptor) : state_(std::make_shared<State>(loop, descriptor)) {}
DescriptorWatch::~DescriptorWatch() { state_->release(); }
void DescriptorWatch::when_readable(std::function<void()> work) { state_->when(State::wait_read, std::move(work)); }
void DescriptorWatch::when_writable(std::function<void()> work) { state_->when(State::wait_write, std::move(work)); }

struct ReadWatch::State : std::enable_shared_from_this<State> {
    void wait() {
        watch->when_readable([self = shared_from_this()] {
            self->readable();
            if (self->watch) self->wait();
        });
    }

    std::unique_ptr<DescriptorWatch> watch;
    std::function<void()> readable;
};

ReadWatch::ReadWatch(EventLoop& loop, int descriptor, std::function<void()> readable)
    : state_(std::make_shared<State>()) {
    state_->watch = std::make_unique<DescriptorWatch>(loop, descriptor);
    state_->readable = std::move(readable);
    state_->wait();
}

ReadWatch::~ReadWatch() { state_->watch.reset(); }

struct SignalWatch::State : std::enable_shared_from_this<State> {
    explicit State(EventLoop& loop) : signals(loop.context()) {}

    void wait() {
        signals.async_wait([self = shared_from_this()](error_code, int number) {
            if (!self->watching) return;
            self->wait();
            self->caught(number);
        });
    }

    asio::basic_signal_set<Executor> signals;
    std::function<void(int)> caught;
    bool watching = true;
};

SignalWatch::SignalWatch(EventLoop& loop, std::initializer_list<int> signals, std::function<void(int)> caught)
    : state_(std::make_shared<State>(loop)) {
    for (const int number : signals) {
        state_->signals.add(number);
        // Asio's handler would otherwise make blocking calls fail with EINTR.
        struct sigaction action {};
        sigaction(number, nullptr, &action);
        action.sa_flags |= SA_RESTART;
        sigaction(number, &action, nullptr);
    }
    state_->caught = std::move(caught);
    state_->wait();
}

SignalWatch::~SignalWatch() {
    state_->watching = false;
    error_code ignored;
    state_->signals.cancel(ignored);
    state_->signals.clear(ignored);
}

} // namespace pleat

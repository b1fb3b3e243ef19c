#pragma once

#include "common/time.hpp"

#include <functional>
#include <initializer_list>
#include <memory>

namespace boost::asio {
class io_context;
}

namespace pleat {

/// Asio behind a header that is cheap to compile. All callbacks run on the thread that calls run().
/// A Timer or watch may be destroyed at any time, also by its own callback, and is then never called again.
class EventLoop {
public:
    EventLoop();
    ~EventLoop();

    /// Runs until stop(), also one that came first. It may be called again afterwards.
    void run();
    void stop();
    /// May be called from any thread.
    void post(std::function<void()> work);
    boost::asio::io_context& context() { return *context_; }

private:
    std::unique_ptr<boost::asio::io_context> context_;
};

class Timer {
public:
    explicit Timer(EventLoop& loop);
    ~Timer();

    /// Calls `work` once when now() reaches `time`, in place of any earlier setting.
    void at(Nanos time, std::function<void()> work);
    void cancel();

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// Single waits on a descriptor, which stays the caller's.
class DescriptorWatch {
public:
    DescriptorWatch(EventLoop& loop, int descriptor);
    ~DescriptorWatch();

    void when_readable(std::function<void()> work);
    void when_writable(std::function<void()> work);

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// Calls back whenever a descriptor, which stays the caller's, has become readable. The callback drains it.
class ReadWatch {
public:
    ReadWatch(EventLoop& loop, int descriptor, std::function<void()> readable);
    ~ReadWatch();

private:
    struct State;
    std::shared_ptr<State> state_;
};

class SignalWatch {
public:
    SignalWatch(EventLoop& loop, std::initializer_list<int> signals, std::function<void(int)> caught);
    ~SignalWatch();

private:
    struct State;
    std::shared_ptr<State> state_;
};

} // namespace pleat

#pragma once

#include "common/event_loop.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace pleat {

/// Writes remote programs' output on a thread of its own, so that a reader who is slow holds up only the programs.
/// Each host sends no more than a fixed amount ahead of what has been written, which bounds the queue.
class OutputWriter {
public:
    explicit OutputWriter(EventLoop& loop) : loop_(loop) {}
    /// Waits until all is written.
    ~OutputWriter();

    /// `done` is called from the event loop, with 0 or the errno of a failure.
    void write(int descriptor, std::string bytes, std::function<void(int error)> done);

private:
    struct Job {
        int descriptor;
        std::string bytes;
        std::function<void(int)> done;
    };

    void work();

    EventLoop& loop_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Job> jobs_;
    bool closing_ = false;
    std::thread thread_;
};

/// Holds back the start of a line for a moment, so that the lines of different hosts do not run into each other.
class LineBuffer {
public:
    LineBuffer(EventLoop& loop, std::function<void(std::string)> emit) : timer_(loop), emit_(std::move(emit)) {}

    void add(std::string_view bytes);
    void flush();

private:
    Timer timer_;
    std::function<void(std::string)> emit_;
    std::string held_;
};

} // namespace pleat

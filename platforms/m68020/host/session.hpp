#pragma once

#include "platforms/m68020/host/guest.hpp"

#include <condition_variable>
#include <thread>

namespace pleat::m68020 {

/// Keeps asking a started agent for its counts, on a thread of its own, until the program has ended.
class Session {
public:
    /// What has happened since the last take().
    struct News {
        Counts counts;
        std::vector<u32> handlers_entered;
        std::vector<std::string> notices;
        bool counting_over = false; ///< these are the last counts
        bool counts_missing = false;
        bool task_ended = false;
        std::optional<Guest::Ending> ending; ///< the session is over
    };

    /// `guest` is for bare metal. `urgent` is called, on the session's thread, for news that should not wait.
    Session(Link& link, Agent& agent, std::unique_ptr<Guest> guest, std::function<void()> urgent);
    ~Session();

    /// Over a fast line this fetches the counts first, so that they land in the bucket in which they arose.
    News take();
    /// Returns when the last counts are in, or the agent is not to be reached. A guest goes on being served.
    void stop_counting();
    void hold(bool held);

private:
    void run();
    /// Returns whether there is more to do.
    bool take_turn();
    void stop_once();
    void sweep();
    void finish_counting(bool counts_missing, bool task_ended, std::optional<Guest::Ending> ending);
    void notice(const std::string& text);

    Link& link_;
    Agent& agent_;
    std::unique_ptr<Guest> guest_;
    std::function<void()> urgent_;
    std::atomic<bool> stop_wanted_ = false;
    std::atomic<bool> hold_wanted_ = false;
    std::atomic<bool> sweep_wanted_ = false;
    std::atomic<bool> closing_ = false;

    // The thread's own.
    bool held_ = false;
    bool stopped_ = false;
    Nanos next_sweep_ = 0;

    std::mutex mutex_;
    std::condition_variable changed_;
    News news_;
    Span last_sweep_;
    std::atomic<bool> counting_ = true;

    std::thread thread_;
};

} // namespace pleat::m68020

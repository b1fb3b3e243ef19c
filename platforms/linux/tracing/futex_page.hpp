#pragma once

#include "common/event_loop.hpp"
#include "platforms/linux/tracing/remote_syscalls.hpp"

#include <atomic>
#include <linux/futex.h>
#include <thread>

namespace pleat {

/// The one page that the daemon shares with a program and the children that it forks. They can only read it, and it
/// holds nothing of theirs. A thread wakes the daemon by one of its futex words. The other is a robust futex, by which
/// the kernel tells of the daemon's death.
class FutexPage {
public:
    /// Runs later in the event loop. The FutexPage may have been destroyed by then, so the pointer only identifies it.
    using OnWake = std::function<void(const FutexPage*)>;

    /// Puts a futex page at a page that the process has mapped. If it can have none, as under some seccomp filters,
    /// this returns null, and the page is a private one that looks the same.
    static std::shared_ptr<FutexPage> put_at(Address page, RemoteSyscalls& remote, const Process& process,
                                             EventLoop& loop, const OnWake& on_wake);
    static bool is_at(const Process& process, Address page);
    /// Whether this is the futex word on which probes wait for the daemon.
    static bool is_owner_word(const Process& process, Address word);

    /// Takes over our own mapping of the page.
    FutexPage(void* page, EventLoop& loop, OnWake on_wake);
    ~FutexPage();

    /// Lets the threads that have their answers go on at once.
    void wake_waiters() const;
    /// Makes sure that the next wake reaches us: any process that has the page can move our wait to another futex.
    void restart_listener();

private:
    struct Unmap {
        void operator()(std::uint32_t* page) const;
    };

    void listen(EventLoop& loop, const OnWake& on_wake);
    std::uint32_t& word(std::size_t offset) const { return page_.get()[offset / sizeof(std::uint32_t)]; }

    std::unique_ptr<std::uint32_t, Unmap> page_;
    robust_list_head list_{};
    robust_list entry_{};
    std::atomic<bool> listening_ = false;
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

} // namespace pleat

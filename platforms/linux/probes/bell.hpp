#pragma once

#include "common/event_loop.hpp"
#include "platforms/linux/tracing/errand.hpp"

#include <atomic>
#include <linux/futex.h>
#include <thread>

namespace pleat {

/// The one page that the daemon shares with a program and the children that it forks. They can only read it, and it
/// holds nothing of theirs. A thread wakes the daemon by one of its futex words. The other is a robust futex, by which
/// the kernel tells of the daemon's death.
class Bell {
public:
    /// Posted to the loop, when the bell may have gone.
    using Ring = std::function<void(const Bell*)>;

    /// Puts a bell at a page that the process has mapped. If it can have none, as under some seccomp filters, this
    /// returns null, and the page is a private one that looks the same.
    static std::shared_ptr<Bell> put_at(Address page, Errand& errand, const Process& process, EventLoop& loop,
                                        const Ring& ring);
    static bool is_at(const Process& process, Address page);

    /// Takes over our own mapping of the page.
    Bell(void* page, EventLoop& loop, Ring ring);
    ~Bell();

    /// Lets the threads that have their answers go on at once.
    void wake_waiters() const;
    /// Makes sure that the next ring is heard: any process that has the page can move our wait to another futex.
    void listen_anew();

private:
    struct Unmap {
        void operator()(std::uint32_t* page) const;
    };

    void listen(EventLoop& loop, const Ring& ring);
    std::uint32_t& word(std::size_t offset) const { return page_.get()[offset / sizeof(std::uint32_t)]; }

    std::unique_ptr<std::uint32_t, Unmap> page_;
    robust_list_head list_{};
    robust_list entry_{};
    std::atomic<bool> listening_ = false;
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

} // namespace pleat

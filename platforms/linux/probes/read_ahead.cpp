#include "platforms/linux/probes/read_ahead.hpp"

#include "common/fiber.hpp"

#include <algorithm>
#include <fstream>
#include <sched.h>
#include <thread>
#include <vector>

namespace pleat {
namespace {

/// More would only get further ahead of the one thread that uses their results.
constexpr int most_threads = 2;
constexpr Nanos load_check_interval = millisecond;

int usable_processors() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

/// Whether more of the host's threads want to run than there are processors, or that cannot be told.
bool is_busy(int processors) {
    std::ifstream load("/proc/loadavg");
    std::string average;
    int runnable = 0;
    return !(load >> average >> average >> average >> runnable) || runnable > processors;
}

class ReadAhead {
public:
    ReadAhead(std::size_t count, const std::function<void(std::size_t)>& prepare) : count_(count), prepare_(prepare) {
        try {
            while (std::ssize(threads_) < std::min(processors_ - 1, most_threads))
                threads_.emplace_back([this](const std::stop_token& stop) { run(stop); });
        } catch (const std::system_error&) {
            // The limit on threads has been reached.
        }
    }

    void finish() {
        for (std::jthread& thread : threads_) thread.request_stop();
        if (ended_ < threads_.size()) in_background([this] { threads_.clear(); });
    }

private:
    void run(const std::stop_token& stop) {
        try {
            while (!stop.stop_requested() && next_ < count_) {
                if (is_busy(processors_))
                    std::this_thread::sleep_for(std::chrono::nanoseconds(load_check_interval));
                else
                    prepare_until(now() + load_check_interval);
            }
        } catch (const std::exception&) {
            // The work itself meets the same failure, and reports it.
        }
        ++ended_;
    }

    void prepare_until(Nanos end) {
        while (now() < end) {
            const std::size_t index = next_.fetch_add(1);
            if (index >= count_) return;
            prepare_(index);
        }
    }

    const int processors_ = usable_processors();
    const std::size_t count_;
    const std::function<void(std::size_t)>& prepare_;
    std::atomic<std::size_t> next_ = 0;
    std::atomic<std::size_t> ended_ = 0;
    std::vector<std::jthread> threads_; ///< last, so that they end first
};

} // namespace

void with_read_ahead(std::size_t count, const std::function<void(std::size_t)>& prepare,
                     const std::function<void()>& work) {
    if (count == 0) return work();
    ReadAhead read_ahead(count, prepare);
    work();
    read_ahead.finish();
}

} // namespace pleat

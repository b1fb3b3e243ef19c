#include "platforms/runtimes/jit/file_reader.hpp"

#include "common/error.hpp"
#include "platforms/runtimes/jit/jitdump.hpp"
#include "platforms/runtimes/jit/perf_map.hpp"

#include <condition_variable>
#include <thread>

namespace pleat::jit {
namespace {

/// The samples of one round share a reading.
constexpr Nanos shortest_interval = 2 * millisecond;
constexpr std::chrono::microseconds longest_wait(500);
/// A reading that takes longer is stuck.
constexpr Nanos longest_reading = second;
/// Files are looked for ever more seldom, and in at most one part in this many of the time.
constexpr Nanos first_search_interval = 10 * millisecond, longest_search_interval = second;
constexpr int search_spacing = 100;

} // namespace

struct FileReader::Shared {
    int pid = 0;
    Address streams = 0;
    FollowedFile perf_map{[](int) -> std::unique_ptr<Parser> { return std::make_unique<PerfMapParser>(); }};
    FollowedFile jitdump{[](int own) -> std::unique_ptr<Parser> { return std::make_unique<JitdumpParser>(own); }};

    std::mutex mutex; ///< for `is_asked`, and never held during a reading
    std::condition_variable changed;
    bool is_asked = false;
    std::atomic<bool> is_cancelled = false;
    std::atomic<bool> has_read = false;
    /// There is no use in asking before this.
    std::atomic<Nanos> next_reading = 0;

    Nanos next_search = 0;
    Nanos search_interval = first_search_interval;

    void search() {
        const Nanos used = read_clock(CLOCK_THREAD_CPUTIME_ID);
        try {
            const ProcessFiles process(pid);
            perf_map.open(process, process.perf_map());
            if (const std::string path = process.jitdump(); !path.empty()) jitdump.open(process, path);
            perf_map.find_buffer(pid, streams);
            jitdump.find_buffer(pid, streams);
        } catch (const Error&) { // it has ended, and its open files still serve
        }
        next_search = now() + std::max(search_interval, (read_clock(CLOCK_THREAD_CPUTIME_ID) - used) * search_spacing);
        search_interval = std::min(2 * search_interval, longest_search_interval);
    }

    void read() {
        if (now() >= next_search) search();
        perf_map.catch_up(is_cancelled);
        jitdump.catch_up(is_cancelled);
        next_reading = perf_map.is_open() || jitdump.is_open() ? 0 : next_search;
        has_read = true;
    }

    void serve() {
        for (std::unique_lock lock(mutex);;) {
            changed.wait(lock, [this] { return is_asked || is_cancelled; });
            if (is_cancelled) return;
            lock.unlock();
            read();
            lock.lock();
            is_asked = false;
            lock.unlock();
            changed.notify_all();
            lock.lock();
        }
    }
};

FileReader::FileReader(int pid, Address streams) : shared_(std::make_shared<Shared>()) {
    shared_->pid = pid;
    shared_->streams = streams;
}

FileReader::~FileReader() {
    {
        const std::scoped_lock lock(shared_->mutex);
        shared_->is_cancelled = true;
    }
    shared_->changed.notify_all();
}

FollowedFile& FileReader::perf_map() { return shared_->perf_map; }
FollowedFile& FileReader::jitdump() { return shared_->jitdump; }

bool FileReader::refresh() {
    Shared& shared = *shared_;
    const Nanos time = now();
    std::unique_lock lock(shared.mutex);
    if (!shared.is_asked && time >= std::max(asked_at_ + shortest_interval, shared.next_reading.load())) {
        asked_at_ = time;
        try {
            if (!has_thread_) std::thread(&Shared::serve, shared_).detach();
        } catch (const std::system_error&) {
            return false; // the limit on threads has been reached
        }
        has_thread_ = true;
        shared.is_asked = true;
        lock.unlock();
        shared.changed.notify_all();
        lock.lock();
        shared.changed.wait_for(lock, longest_wait, [&] { return !shared.is_asked; });
    }
    const bool is_stuck = shared.is_asked && time - asked_at_ > longest_reading;
    return shared.has_read && !is_stuck && !shared.perf_map.is_behind() && !shared.jitdump.is_behind();
}

} // namespace pleat::jit

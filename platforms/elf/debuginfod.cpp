#include "platforms/elf/debuginfod.hpp"

#include "common/descriptor.hpp"

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/core.h>
#include <mutex>
#include <thread>
#include <utility>

namespace pleat {
namespace {

using namespace std::chrono_literals;

constexpr auto usual_patience = 5s;
/// Once a server has been too slow, this is enough for a file that is in the cache.
constexpr auto short_patience = 200ms;

/// What the downloads share. Their threads are detached, so it is never destroyed.
struct Downloads {
    std::mutex mutex;
    std::condition_variable_any ended;
    std::vector<std::string> problems;
    bool was_slow = false;
    std::atomic<int> running = 0;
};

Downloads& downloads() {
    static Downloads& shared = *new Downloads;
    return shared;
}

struct Download {
    bool has_ended = false;
    Descriptor file;
    std::string problem;
};

/// The libraries' destructors must not run under a download.
void leave_at_once(int status, void*) {
    if (downloads().running > 0) _exit(status);
}

Download download(const std::string& build_id) {
    static void* const library = [] {
        void* const loaded = dlopen("libdebuginfod.so.1", RTLD_LAZY);
        on_exit(leave_at_once, nullptr);
        return loaded;
    }();
    if (!library) return {true, {}, "DEBUGINFOD_URLS is set, but libdebuginfod is missing. Install libdebuginfod1"};
    const auto begin = reinterpret_cast<decltype(&debuginfod_begin)>(dlsym(library, "debuginfod_begin"));
    const auto end = reinterpret_cast<decltype(&debuginfod_end)>(dlsym(library, "debuginfod_end"));
    const auto find =
        reinterpret_cast<decltype(&debuginfod_find_debuginfo)>(dlsym(library, "debuginfod_find_debuginfo"));
    const std::unique_ptr<debuginfod_client, decltype(end)> client(begin(), end);
    // A length of 0 says that the id is in hexadecimal.
    const int result =
        client ? find(client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr) : -errno;
    if (result >= 0) return {true, Descriptor(result), {}};
    if (result == -ENOENT) return {true, {}, {}};
    return {true, {}, fmt::format("no debug information came from DEBUGINFOD_URLS: {}", std::strerror(-result))};
}

} // namespace

bool has_debuginfod_servers() {
    static const bool has_servers = [] {
        const char* const urls = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
        return urls && urls[std::strspn(urls, " ")] != '\0';
    }();
    return has_servers;
}

std::unique_ptr<ElfFile> fetch_debug_file(const std::string& build_id, const std::stop_token& stop) {
    if (build_id.empty()) return nullptr;
    Downloads& all = downloads();
    const auto result = std::make_shared<Download>();
    try {
        std::thread([&all, result, build_id] {
            ++all.running;
            Download done = download(build_id);
            --all.running;
            const std::scoped_lock lock(all.mutex);
            *result = std::move(done);
            all.ended.notify_all();
        }).detach();
    } catch (const std::system_error&) {
        return nullptr; // the limit on threads has been reached
    }
    std::unique_lock lock(all.mutex);
    const std::chrono::milliseconds patience = all.was_slow ? short_patience : usual_patience;
    if (!all.ended.wait_for(lock, stop, patience, [&] { return result->has_ended; })) {
        if (stop.stop_requested() || all.was_slow) return nullptr;
        all.was_slow = true;
        all.problems.emplace_back("the servers in DEBUGINFOD_URLS took over 5 s, so some names and lines are missing. "
                                  "Fetch them ahead with debuginfod-find debuginfo FILE");
        return nullptr;
    }
    if (!result->problem.empty()) all.problems.push_back(result->problem);
    lock.unlock();
    auto file = result->file ? ElfFile::open(fmt::format("/proc/self/fd/{}", result->file.get())) : nullptr;
    return file && file->build_id() == build_id ? std::move(file) : nullptr;
}

std::vector<std::string> take_debuginfod_problems() {
    const std::scoped_lock lock(downloads().mutex);
    return std::exchange(downloads().problems, {});
}

} // namespace pleat

#include "platforms/runtimes/jit/process_files.hpp"

#include "common/error.hpp"
#include "common/files.hpp"

#include <fcntl.h>
#include <filesystem>
#include <iterator>
#include <linux/openat2.h>
#include <sstream>
#include <sys/syscall.h>

namespace pleat::jit {
namespace {

constexpr std::size_t largest_proc_file = 64 << 20;
/// A file's time is that of the kernel's last tick.
constexpr Nanos clock_tolerance = 10 * millisecond;

std::string proc_text(int pid, std::string_view name) {
    return read_whole_file(fmt::format("/proc/{}/{}", pid, name), largest_proc_file);
}

/// Those on the line of a `status` file that has this name.
std::vector<long> numbers_in(const std::string& status, const std::string& name) {
    const std::size_t line = status.find('\n' + name + ':');
    if (line == status.npos) return {};
    std::istringstream words(status.substr(line + name.size() + 2));
    return {std::istream_iterator<long>(words), {}};
}

/// Since the host's start.
Nanos start_time(const std::string& stat) {
    constexpr int fields_between = 19; // the name and starttime
    std::istringstream words(stat.substr(stat.rfind(')') + 1));
    std::string skipped;
    for (int field = 0; field < fields_between; ++field) words >> skipped;
    Nanos ticks = 0;
    words >> ticks;
    return ticks * (second / sysconf(_SC_CLK_TCK));
}

/// Only finds the file. Opening a device or a FIFO could have effects.
Descriptor locate(const Descriptor& root, const std::string& path) {
    constexpr int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
    open_how how{.flags = flags, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    Descriptor found(static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
    if (found || (errno != ENOSYS && errno != EPERM)) return found;
    // Without openat2, a link could lead out of the root. So none is followed.
    for (const std::filesystem::path& part : std::filesystem::path(path).relative_path()) {
        if (part == "..") return {};
        found = Descriptor(openat(found ? found.get() : root.get(), part.c_str(), flags));
        if (!found) break;
    }
    return found;
}

} // namespace

ProcessFiles::ProcessFiles(int pid) : pid_(pid), own_pid_(pid) {
    const std::string status = proc_text(pid, "status");
    owners_ = numbers_in(status, "Uid");
    if (const std::vector<long> pids = numbers_in(status, "NSpid"); !pids.empty())
        own_pid_ = static_cast<int>(pids.back());
    const Nanos since_boot = start_time(proc_text(pid, "stat"));
    began_ = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_BOOTTIME) + since_boot;
}

std::string ProcessFiles::perf_map() const { return fmt::format("/tmp/perf-{}.map", own_pid_); }

std::string ProcessFiles::jitdump() const {
    const std::string maps = proc_text(pid_, "maps"), name = fmt::format("/jit-{}.dump\n", own_pid_);
    const std::size_t found = maps.find(name);
    if (found == maps.npos) return {};
    const std::size_t start = maps.find('/', maps.rfind('\n', found) + 1);
    const std::string path = maps.substr(start, found + name.size() - 1 - start);
    // After chroot, the maps still show the path from our root.
    std::error_code unreadable;
    const std::string root = std::filesystem::read_symlink(fmt::format("/proc/{}/root", pid_), unreadable);
    return path.starts_with(root + '/') ? path.substr(root.size()) : path;
}

Descriptor ProcessFiles::open(const std::string& path) const {
    const Descriptor root(::open(fmt::format("/proc/{}/root", pid_).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    const Descriptor found = root ? locate(root, path) : Descriptor();
    struct stat status {};
    if (!found || fstat(found.get(), &status) != 0) return {};
    if (!S_ISREG(status.st_mode)) fail("it is not a regular file");
    if (std::ranges::count(owners_, status.st_uid) == 0) fail("it belongs to another user than the process");
    // With O_NONBLOCK, a lease on the file makes this fail and not wait.
    Descriptor file(::open(fmt::format("/proc/self/fd/{}", found.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file) fail_errno("it cannot be opened");
    return file;
}

bool ProcessFiles::is_stale(const struct stat& status) const {
    const timespec earliest = to_timespec(began_ - clock_tolerance);
    return std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) < std::pair(earliest.tv_sec, earliest.tv_nsec);
}

} // namespace pleat::jit

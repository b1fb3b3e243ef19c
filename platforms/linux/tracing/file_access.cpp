#include "platforms/linux/tracing/file_access.hpp"

#include "common/error.hpp"
#include "common/fiber.hpp"
#include "platforms/linux/tracing/process.hpp"

#include <fcntl.h>
#include <filesystem>
#include <future>
#include <linux/capability.h>
#include <sstream>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <thread>

namespace pleat {
namespace {

namespace fs = std::filesystem;

constexpr Nanos patience = 3 * second;
/// A thread that waits for a dead file server cannot be called back.
constexpr long most_readers = 4;
constexpr int most_links = 40;
constexpr std::uint32_t overriding_capabilities = 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH;

std::string link_text(const std::string& path) {
    std::error_code ignored;
    return fs::read_symlink(path, ignored);
}

std::vector<unsigned> numbers_in(const std::string& text) {
    std::istringstream words(text);
    return {std::istream_iterator<unsigned>(words), {}};
}

Nanos start_of(int tid) {
    constexpr int fields_before_start = 19; // after the name
    const std::string stat = proc_text(tid, "stat");
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    std::string skipped;
    for (int field = 0; field < fields_before_start; ++field) fields >> skipped;
    Nanos ticks = 0;
    fields >> ticks;
    return read_clock(CLOCK_REALTIME) - read_clock(CLOCK_BOOTTIME) + (ticks + 1) * (second / sysconf(_SC_CLK_TCK));
}

/// For this thread alone, and for good. The C library's setgroups would change all threads.
void take_rights_of(const FileAccess& access) {
    if (geteuid() == 0) {
        std::vector<gid_t> own(static_cast<std::size_t>(std::max(getgroups(0, nullptr), 0)));
        const bool has_groups = getgroups(static_cast<int>(own.size()), own.data()) >= 0 && own == access.groups;
        if (!has_groups && syscall(SYS_setgroups, access.groups.size(), access.groups.data()) != 0)
            fail_errno("pleatd cannot take the groups of user {}", access.user);
        setfsgid(access.group);
        setfsuid(access.user);
        if (static_cast<uid_t>(setfsuid(-1)) != access.user || static_cast<gid_t>(setfsgid(-1)) != access.group)
            fail("pleatd cannot take the rights of user {}", access.user);
    }
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
    if (syscall(SYS_capget, &header, sets) != 0) fail_errno("pleatd cannot read its capabilities");
    if (sets[0].effective == 0 && sets[1].effective == 0) return;
    sets[0].effective &= access.capabilities;
    sets[1].effective = 0;
    if (syscall(SYS_capset, &header, sets) != 0) fail_errno("pleatd cannot give up its capabilities");
}

/// Follows links as text, so that neither they nor `..` lead out of the root, and those in /proc have no magic. Gives
/// no descriptor if there is no such file.
Descriptor open_within(Descriptor root, const std::string& path) {
    std::vector<Descriptor> folders;
    folders.push_back(std::move(root));
    std::deque<std::string> names;
    const auto prepend = [&](const fs::path& more) { names.insert(names.begin(), more.begin(), more.end()); };
    prepend(path);
    for (int links = 0; !names.empty();) {
        const std::string name = names.front();
        names.pop_front();
        if (name == "/") folders.resize(1);
        if (name == ".." && folders.size() > 1) folders.pop_back();
        if (name.empty() || name == "/" || name == "." || name == "..") continue;
        Descriptor entry(openat(folders.back().get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
        if (!entry && (errno == ENOENT || errno == ENOTDIR)) return {};
        struct stat status {};
        if (!entry || fstat(entry.get(), &status) != 0) fail("{}", std::strerror(errno));
        if (S_ISLNK(status.st_mode)) {
            std::array<char, PATH_MAX> target{};
            ++links;
            if (links > most_links) fail("{}", std::strerror(ELOOP));
            if (readlinkat(entry.get(), "", target.data(), target.size() - 1) < 0) fail("{}", std::strerror(errno));
            prepend(target.data());
        } else if (!names.empty()) {
            folders.push_back(std::move(entry));
        } else if (S_ISREG(status.st_mode)) {
            const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
            Descriptor file(openat(folders.back().get(), name.c_str(), flags));
            if (!file) fail("{}", std::strerror(errno));
            return file;
        }
    }
    fail("it is not a regular file");
}

/// No more than its stated size, which is 0 for the endless files of /proc.
FileContents contents_of(const Descriptor& file, std::size_t most_bytes) {
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) fail("it is not a regular file");
    FileContents contents{.size = static_cast<std::size_t>(status.st_size), .modified = to_nanos(status.st_mtim)};
    contents.bytes.resize(std::min(contents.size, most_bytes));
    for (std::size_t done = 0; done < contents.bytes.size();) {
        const ssize_t count = ::read(file.get(), contents.bytes.data() + done, contents.bytes.size() - done);
        if (count < 0 && errno != EINTR) fail("{}", std::strerror(errno));
        if (count == 0) contents.bytes.resize(done);
        if (count > 0) done += static_cast<std::size_t>(count);
    }
    return contents;
}

/// None if the process has ended, or has another root by now.
Descriptor root_of(const FileAccess& access) {
    const std::string path = access.has_our_root ? "/" : fmt::format("/proc/{}/root", access.tid);
    Descriptor root(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct stat status {};
    const bool same =
        fstat(root.get(), &status) == 0 && status.st_dev == access.root_device && status.st_ino == access.root_inode;
    return same ? std::move(root) : Descriptor();
}

/// Uses up the calling thread.
std::optional<FileContents> read_as(const FileAccess& access, const std::vector<std::string>& paths,
                                    std::size_t most_bytes) {
    const Descriptor root = root_of(access);
    if (!root) return std::nullopt;
    take_rights_of(access);
    for (const std::string& path : paths) {
        try {
            if (const Descriptor file = open_within(Descriptor(fcntl(root.get(), F_DUPFD_CLOEXEC, 0)), path))
                return contents_of(file, most_bytes);
        } catch (const Error& error) {
            fail("user {} cannot read it: {}", setfsuid(-1), error.what());
        }
    }
    return std::nullopt;
}

std::optional<FileContents> read_on_thread(const FileAccess& access, const std::vector<std::string>& paths,
                                           std::size_t most_bytes) {
    static const auto readers = std::make_shared<char>();
    if (readers.use_count() > most_readers) fail("the file system has not answered earlier reads");
    std::packaged_task task([=] { return read_as(access, paths, most_bytes); });
    auto result = task.get_future();
    try {
        std::thread([task = std::move(task), counted = readers]() mutable { task(); }).detach();
    } catch (const std::system_error& error) {
        fail("pleatd cannot start a thread to read it: {}", error.what());
    }
    const std::chrono::nanoseconds pause(in_fiber() ? 0 : patience);
    for (const Nanos deadline = now() + patience; result.wait_for(pause) != std::future_status::ready;) {
        if (now() >= deadline) fail("its file system has not answered for {} seconds", patience / second);
        sleep_for(millisecond / 4);
    }
    return result.get();
}

FileAccess anybody_in_our_root() {
    struct stat status {};
    stat("/", &status);
    return {.has_our_root = true, .root_device = status.st_dev, .root_inode = status.st_ino};
}

} // namespace

std::optional<FileAccess> FileAccess::of(int tid) {
    const std::string folder = fmt::format("/proc/{}/", tid), status = proc_text(tid, "status");
    const std::vector users = numbers_in(status_field(status, "Uid")), groups = numbers_in(status_field(status, "Gid"));
    struct stat root {};
    if (users.size() != 4 || groups.size() != 4 || stat((folder + "root").c_str(), &root) != 0) return std::nullopt;

    // The real id comes first and that for files last. A set-user-ID program gets those of the user who is not root.
    const std::size_t id = users.back() != 0 ? 3 : 0;
    FileAccess access{tid, users[id], groups[id], numbers_in(status_field(status, "Groups"))};
    const auto shares = [&](const std::string& name) {
        return link_text(folder + "ns/" + name) == link_text("/proc/self/ns/" + name);
    };
    if (access.user == 0 && shares("user"))
        access.capabilities =
            overriding_capabilities & std::strtoull(status_field(status, "CapEff").c_str(), nullptr, 16);
    const std::string root_path = link_text(folder + "root");
    access.has_our_root = root_path == "/" && shares("mnt");
    access.root_device = root.st_dev;
    access.root_inode = root.st_ino;
    access.directory = link_text(folder + "cwd");
    if (root_path != "/" && access.directory.starts_with(root_path)) access.directory.erase(0, root_path.size());
    access.started = start_of(tid);
    return access;
}

FileContents FileAccess::read(const std::vector<std::string>& paths, std::size_t most_bytes) const {
    if (auto found = read_on_thread(*this, paths, most_bytes)) return std::move(*found);
    // A program that runs in a container has often been built outside it.
    if (auto found = has_our_root ? std::nullopt : read_on_thread(anybody_in_our_root(), paths, most_bytes)) {
        found->from_our_root = true;
        return std::move(*found);
    }
    fail("there is no such file{}", has_our_root || root_of(*this) ? "" : ", and its process's root has gone");
}

} // namespace pleat

#include "common/files.hpp"

#include "common/descriptor.hpp"
#include "common/error.hpp"

#include <climits>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <tuple>

namespace pleat {

std::string read_whole_file(const std::string& path, std::size_t largest) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) fail_errno("cannot read {}", path);
    std::string text;
    char block[1 << 16];
    while (const ssize_t got = read(file.get(), block, sizeof block)) {
        if (got < 0) fail_errno("cannot read {}", path);
        text.append(block, got);
        if (text.size() > largest) fail("{} is larger than the limit of {} bytes", path, largest);
    }
    return text;
}

bool write_all(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = write(descriptor, bytes.data(), bytes.size());
        pollfd room{descriptor, POLLOUT, 0};
        if (written >= 0)
            bytes.remove_prefix(written);
        else if (errno == EAGAIN)
            poll(&room, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

void replace_file(const std::string& path, std::string_view text) {
    const std::string target = real_path(path);
    struct stat old {};
    const bool exists = stat(target.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) fail("cannot replace {}: it is not a regular file", path);
    if (exists && access(target.c_str(), W_OK) != 0) fail_errno("cannot write {}", path);

    const std::string draft = fmt::format("{}.{}.new", target, getpid());
    const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file) fail_errno("cannot write {}", path);
    // Only root can keep another user's ownership; for the rest the new file is theirs, as with any editor.
    if (exists) std::ignore = fchown(file.get(), old.st_uid, old.st_gid);
    const bool good = (!exists || fchmod(file.get(), old.st_mode & 0777) == 0) && write_all(file.get(), text);
    if (good && fsync(file.get()) == 0 && rename(draft.c_str(), target.c_str()) == 0) return;
    const int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    fail_errno("cannot write {}", path);
}

std::string real_path(const std::string& path) {
    char resolved[PATH_MAX];
    return realpath(path.c_str(), resolved) ? resolved : path;
}

void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void reserve_standard_descriptors() {
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        if (fcntl(standard, F_GETFD) < 0)
            open("/dev/null", (standard == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

std::string installed_file(std::string_view relative_path) {
    const std::string program = real_path("/proc/self/exe");
    const std::size_t prefix_end = program.rfind('/', program.rfind('/') - 1);
    return fmt::format("{}/{}", program.substr(0, prefix_end), relative_path);
}

} // namespace pleat

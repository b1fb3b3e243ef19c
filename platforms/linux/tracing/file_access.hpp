#pragma once

#include "common/time.hpp"

#include <optional>
#include <string>
#include <sys/types.h>
#include <vector>

// A program names its own source files, and pleatd may have more rights than the program. So such a file is opened
// within the program's root and with its user's rights, and nothing but a regular file is opened.
namespace pleat {

/// The start of a file.
struct FileContents {
    std::string bytes;
    std::size_t size = 0;       ///< of all of it
    Nanos modified = 0;         ///< on the wall clock
    bool from_our_root = false; ///< and not from the process's, which differs
};

/// Which files a process could read when it was looked at. The default is for one that is not known: those in our own
/// root that anybody may read.
struct FileAccess {
    static constexpr uid_t nobody = 65534;

    /// Nothing if the process has ended.
    static std::optional<FileAccess> of(int tid);

    /// Reads the first of the paths that exists, in the process's root or else in ours. Another thread does that, and a
    /// fiber yields meanwhile. Fails with the cause, also if the file system takes more than a few seconds.
    FileContents read(const std::vector<std::string>& paths, std::size_t most_bytes) const;

    int tid = 0;
    uid_t user = nobody;
    gid_t group = nobody;
    std::vector<gid_t> groups;
    std::uint32_t capabilities = 0; ///< of those that override permissions
    bool has_our_root = false;
    dev_t root_device = 0;
    ino_t root_inode = 0;
    std::string directory; ///< its working directory, within its root
    Nanos started = 0;     ///< on the wall clock, at the latest
};

} // namespace pleat

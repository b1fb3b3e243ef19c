#pragma once

#include "common/descriptor.hpp"
#include "common/time.hpp"

#include <string>
#include <sys/stat.h>
#include <vector>

namespace pleat::jit {

/// Where a process's perf map and jitdump file are, as it sees them in its own namespaces. Any call may block.
class ProcessFiles {
public:
    /// Fails if the process is gone.
    explicit ProcessFiles(int pid);

    /// In its own pid namespace.
    int own_pid() const { return own_pid_; }
    std::string perf_map() const;
    /// A compiler maps its jitdump file, so that profilers can find it. Empty if there is none.
    std::string jitdump() const;

    /// Nothing if there is no such file. Fails, saying why, unless it is a regular file of the process's owner.
    Descriptor open(const std::string& path) const;
    /// Whether a file was last written before the process began, and so by an earlier one with its pid.
    bool is_stale(const struct stat& status) const;

private:
    int pid_;
    int own_pid_;
    std::vector<long> owners_; ///< its real, effective, saved and file-system user ids
    Nanos began_ = 0;          ///< on the wall clock
};

} // namespace pleat::jit

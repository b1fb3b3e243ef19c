#pragma once

#include "platforms/runtimes/jit/followed_file.hpp"

namespace pleat::jit {

/// Keeps up with one process's two files, on a thread of its own, since a file system can take any time to answer.
class FileReader {
public:
    /// `streams` is as for StreamBuffer, or 0.
    FileReader(int pid, Address streams);
    /// It does not wait for the thread.
    ~FileReader();
    FileReader(const FileReader&) = delete;

    /// Has what was added to the files read, and waits for that a fraction of a millisecond at most. Returns whether
    /// the files' entries can be relied on: not until the first reading is over, nor while the thread is far behind.
    bool refresh();
    FollowedFile& perf_map();
    FollowedFile& jitdump();

private:
    struct Shared;

    std::shared_ptr<Shared> shared_;
    bool has_thread_ = false;
    Nanos asked_at_ = 0;
};

} // namespace pleat::jit

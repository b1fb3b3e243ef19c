#pragma once

#include "platforms/runtimes/jit/code_map.hpp"
#include "platforms/runtimes/jit/process_files.hpp"
#include "platforms/runtimes/jit/stream_buffer.hpp"

#include <atomic>
#include <mutex>

namespace pleat::jit {

/// A perf map or a jitdump file, read as it grows, and the code that it has named so far. One thread reads the file,
/// which may block. Any other may ask for names and complaints, which does not.
class FollowedFile {
public:
    using MakeParser = std::unique_ptr<Parser> (*)(int own_pid);

    /// More that is unread would take too long.
    static constexpr std::int64_t largest_backlog = std::int64_t{1} << 30;

    explicit FollowedFile(MakeParser make_parser) : make_parser_(make_parser) {}

    /// Takes the file that now has this path, unless it is the one that it has. One that was removed is kept.
    void open(const ProcessFiles& process, const std::string& path);
    /// From now on, also reads what the process has not yet flushed, if it writes through one of these streams.
    void find_buffer(int pid, Address streams);
    /// Reads what has been added, until `cancelled`. A file that has been written anew is dropped, for open() to find.
    void catch_up(const std::atomic<bool>& cancelled);
    bool is_open() const { return static_cast<bool>(file_); }

    /// While it is far behind, its entries may have been replaced by ones not yet read.
    bool is_behind() const { return is_behind_; }
    /// Nothing also if the reading thread does not give way at once.
    std::optional<CodeMap::Found> at(Address address);
    /// Each is given once.
    std::vector<std::string> take_complaints();

private:
    void start_over();
    /// Nothing if that cannot be told just now.
    std::optional<std::string> read_chunk(off_t offset) const;
    void read_to_end(const std::atomic<bool>& cancelled);
    void complain(std::string_view problem);

    MakeParser make_parser_;
    std::string path_;
    Descriptor file_;
    std::optional<StreamBuffer> buffer_;
    std::pair<dev_t, ino_t> identity_;
    std::unique_ptr<Parser> parser_; ///< null once it has failed
    off_t offset_ = 0;
    /// The bytes just before the offset. They are read again each time, and tell whether the file was written anew.
    std::string last_bytes_;
    std::string last_complaint_;
    std::atomic<bool> is_behind_ = false;
    std::atomic<bool> has_complaints_ = false;

    std::timed_mutex mutex_; ///< for these two
    CodeMap map_;
    std::vector<std::string> complaints_;
};

} // namespace pleat::jit

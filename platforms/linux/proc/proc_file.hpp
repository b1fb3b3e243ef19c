#pragma once

#include "common/descriptor.hpp"
#include "platforms/linux/proc/quota.hpp"

#include <cstdint>
#include <optional>
#include <string_view>

// The tracer, the sampler and the accounts read the same few files in /proc, thousands of times a second.
//
// ProcFile keeps such a file open, within a Quota of descriptors, and each format has one parser here.
//
// A task can end at any moment, so a read that fails is no error: it gives empty text, and a parser then gives nothing.
// This folder stops no thread, and uses no other folder of platforms/linux.
namespace pleat {

/// A short file in /proc that is read again and again. Opening costs more than reading, so from its second read
/// on it stays open, as far as the limit on descriptors allows.
class ProcFile {
public:
    /// /proc/ID/NAME, which speaks of the whole process.
    ProcFile(int id, const char* name) : ProcFile(id, 0, name) {}
    /// /proc/PID/task/TID/NAME.
    ProcFile(int pid, int tid, const char* name) : pid_(pid), tid_(tid), name_(name) {}

    /// Empty, with errno set, if it cannot be read. The text is valid until any such file is read again.
    std::string_view read();
    /// Gives up the descriptor, as the file will not be read again soon.
    void rest() { *this = {pid_, tid_, name_}; }

private:
    int pid_;
    int tid_;
    const char* name_;
    Quota::Share share_;
    Descriptor kept_;
    bool read_before_ = false;
};

/// From `schedstat`.
struct SchedulerCounts {
    std::int64_t cpu_time = 0;
    std::int64_t switches = 0;
    std::int64_t queued_time = 0; ///< ready to run, but waiting for a processor
};

/// From `io`.
struct IoCounts {
    std::int64_t operations = 0;
    std::int64_t bytes = 0;
};

/// From `stat`.
struct TaskStatus {
    /// Zeros for those who may not trace it, and once it has ended.
    struct Layout {
        std::uint64_t code_start = 0, code_end = 0, stack_start = 0, heap_start = 0;
        bool operator==(const Layout&) const = default;
    };

    char state = 'X';
    int parent = 0;
    std::uint64_t flags = 0;
    std::int64_t faults = 0;
    /// Of the children that it has waited for, and theirs.
    std::int64_t children_faults = 0;
    std::int64_t children_ticks = 0;
    Layout layout{};
    int processor = -1;  ///< where it last ran
    int exit_status = 0; ///< as from waitpid

    bool has_exited() const { return state == 'Z' || state == 'X'; }
};

/// That of a thread, which may be gone.
TaskStatus task_status(int pid, int tid);

/// From `statm`: the resident pages. The figure in `stat` leaves out what each processor has counted lately.
struct PageCounts {
    std::int64_t anonymous = 0;
    std::int64_t file = 0; ///< with shared memory

    std::int64_t all() const { return anonymous + file; }
};

std::optional<SchedulerCounts> parse_schedstat(std::string_view text);
std::optional<IoCounts> parse_io(std::string_view text);
std::optional<TaskStatus> parse_stat(std::string_view text);
/// Nothing for a thread that has given up its memory.
std::optional<PageCounts> parse_statm(std::string_view text);

} // namespace pleat

#pragma once

#include "common/model/source.hpp"
#include "platforms/linux/proc/proc_file.hpp"

#include <bitset>
#include <map>
#include <stop_token>
#include <unordered_map>

// Finds the resident pages that several processes have in common.
//
// It reads /proc/PID/pagemap, for which the kernel holds the process's mmap lock for 2 MiB at a time. `smaps` would
// hold it for a whole mapping, and its Pss also gives away a part of each page to processes outside the run.
// Only root sees page frames, so a page is known by what it holds: a file and offset, or, for a private page that a
// fork has left shared, the family of forked processes and the address.
namespace pleat {

/// The pages that the processes counted so far have.
class PageRegister {
public:
    /// A mapped file, or with device 0 a family's anonymous memory.
    struct Object {
        std::uint64_t device = 0;
        std::uint64_t number = 0;

        auto operator<=>(const Object&) const = default;
    };

    /// Notes a page of the current process. Returns whether an earlier process has it.
    bool add(Object object, std::uint64_t page);
    /// Goes on to the next process. They are numbered from 0.
    void finish_process();
    /// How many pages only other processes have in the files that this one uses.
    std::int64_t untouched_by(std::size_t process) const;

private:
    using Block = std::bitset<512>;
    struct Blocks {
        Block earlier;
        Block current;
    };
    struct Pages {
        std::unordered_map<std::uint64_t, Blocks> blocks;
        std::int64_t count = 0; ///< that earlier processes have
    };
    using Use = std::vector<Blocks*>;
    struct FileUse {
        std::vector<const Pages*> files;
        std::int64_t pages = 0;
    };

    std::map<Object, Pages> objects_;
    std::map<Object, Use> uses_; ///< by the current process
    std::vector<FileUse> finished_;
    /// Most pages lie beside the last.
    struct {
        Object object;
        std::uint64_t block = 0;
        Blocks* blocks = nullptr;
        Use* use = nullptr;
    } last_;
};

struct CensusSubject {
    TaskId task = 0;
    int tid = 0;              ///< any living thread
    std::uint64_t family = 0; ///< 0 if no other process is a fork of the same program image
};

struct CensusEntry {
    TaskId task = 0;
    PageCounts resident;
    PageCounts repeated;        ///< those that a process earlier in the list has too
    std::int64_t untouched = 0; ///< pages of its files that other processes have, and it has not
    bool complete = true;
};

/// Can take seconds, and may run on any thread. Processes that have ended get no entry.
std::vector<CensusEntry> take_census(std::span<const CensusSubject> subjects, const std::stop_token& stop);

} // namespace pleat

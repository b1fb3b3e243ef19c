#pragma once

#include "common/descriptor.hpp"

#include <sched.h>
#include <span>
#include <unordered_map>
#include <vector>

namespace pleat {

/// A sleeping process that undoes, if we die, what a program cannot undo by itself: its threads' debug registers,
/// and their binding to one processor.
class Guardian {
public:
    Guardian();
    ~Guardian();
    Guardian(const Guardian&) = delete;
    Guardian& operator=(const Guardian&) = delete;

    /// In memory that the guardian shares.
    struct ThreadRecord {
        int tid;
        bool bound;
        cpu_set_t own_processors;
    };

    ThreadRecord& record(int tid);
    void forget(int tid);
    int pid() const { return pid_; }

private:
    std::span<ThreadRecord> records_;
    std::unordered_map<int, ThreadRecord*> by_thread_;
    std::vector<ThreadRecord*> vacant_;
    Descriptor lifeline_;
    int pid_ = 0;
};

} // namespace pleat

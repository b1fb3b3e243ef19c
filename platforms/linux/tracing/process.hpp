#pragma once

#include "common/descriptor.hpp"
#include "common/source.hpp"
#include "platforms/linux/symbols/address_space.hpp"

#include <map>
#include <sys/user.h>

namespace pleat {

using Registers = user_regs_struct;
struct Process;

struct Thread {
    int tid = 0;
    TaskId task = 0;
    Process* process = nullptr;
};

/// One program image of a traced process: exec ends it and starts another with the same pid.
struct Process {
    int pid = 0;
    TaskId task = 0;
    /// It ran before it was traced, so its counters in /proc did not start with the measuring.
    bool attached = false;
    std::map<int, Thread> threads;
    AddressSpace space;
    /// If set, turns a sampled position in probe code into the program's own, and leaves any other alone.
    std::function<void(Address& pc, Address& sp)> leave_probe_code;

    /// Reads without stopping anything. Returns how many bytes could be read.
    std::size_t read(Address address, std::span<std::uint8_t> bytes) const;
};

/// Told of each step in the lives of traced processes. Whatever has started also ends, threads before their process.
class ProcessObserver {
public:
    virtual ~ProcessObserver() = default;

    enum class Ending : std::uint8_t { exit, exec, detach };

    /// `parent` is set after a fork. The threads follow.
    virtual void process_started(Process&, Process* /*parent*/) {}
    virtual void thread_started(Thread&) {}
    /// Its files in /proc can still be read, unless it was killed at an awkward moment.
    virtual void thread_ending(Thread&, Ending) {}
    /// After Ending::exec, process_started follows for the same pid, whose counters in /proc go on.
    virtual void process_ending(Process&, Ending) {}
};

} // namespace pleat

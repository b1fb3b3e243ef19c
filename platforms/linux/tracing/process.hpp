#pragma once

#include "common/descriptor.hpp"
#include "common/model/source.hpp"
#include "platforms/arch/registers.hpp"
#include "platforms/elf/memory_reader.hpp"
#include "platforms/linux/symbols/address_space.hpp"

#include <csignal>
#include <map>
#include <sys/user.h>

namespace pleat {

using arch::Registers;
using arch::SystemCall;
struct Process;

/// How a stopped thread is resumed: by PTRACE_CONT, PTRACE_SYSCALL or PTRACE_SINGLESTEP.
enum class ResumeMode : std::uint8_t { run, to_system_call, step };

/// A thread's wait in a system call, as somebody has seen it in /proc.
struct SeenWait {
    Nanos began = 0;            ///< at the latest
    std::int64_t switches = -1; ///< the voluntary ones so far
};

struct Thread {
    int tid = 0;
    TaskId task = 0;
    Process* process = nullptr;
    /// If not, it is followed through /proc alone, and its brief threads and children are missed.
    bool traced = true;
    /// It was created while tracing was paused, and ran before we found it.
    bool found_late = false;
    SeenWait last_wait{};
};

/// One program image of a traced process: exec ends it and starts another with the same pid.
struct Process {
    int pid = 0;
    TaskId task = 0;
    /// How many execs it has been followed through.
    std::uint64_t generation = 0;
    /// It ran before it was traced, so its counters in /proc did not start with the measuring.
    bool attached = false;
    /// It was attached, but began during the measuring, so its counters in /proc did start then.
    bool found_late = false;
    /// It began with the same seccomp filters as we have.
    bool inherits_our_filters = false;
    /// It is the first program of a process that was adopted.
    bool adopted = false;
    /// It was made by vfork or the like, and runs in its parent's memory.
    bool shares_memory = false;
    /// As after vfork: the thread that made it cannot run there, or be stopped, until it has called exec or ended.
    bool suspends_parent = false;
    std::map<int, Thread> threads;
    AddressSpace space;
    /// Where a CallChain's code has been put, if it has.
    Address chain_code = 0;
    /// If set, turns a sampled position in probe code into the program's own, and leaves any other alone.
    std::function<void(Address& pc, Address& sp)> leave_probe_code;

    /// Reads without stopping anything. Returns how many bytes could be read.
    std::size_t read(Address address, std::span<std::uint8_t> bytes) const;
    template <class Value>
    std::optional<Value> read_value(Address address) const {
        Value value{};
        if (read(address, {reinterpret_cast<std::uint8_t*>(&value), sizeof value}) != sizeof value) return std::nullopt;
        return value;
    }
    std::optional<std::uint64_t> read_word(Address address) const { return read_value<std::uint64_t>(address); }
    MemoryReader reader() const { return std::bind_front(&Process::read, this); }
    /// Writes, also into code. Fails unless all is written.
    void write(Address address, std::span<const std::uint8_t> bytes) const;
    /// Once the first thread has ended, /proc answers only under the others' ids.
    int any_thread() const { return threads.empty() ? pid : threads.begin()->first; }

    /// Kept open, since a process that turns undumpable can no longer be opened.
    mutable Descriptor memory;
};

/// The bytes of a plain value, for Process::write.
template <class Value>
std::span<const std::uint8_t> bytes_of(const Value& value) {
    return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

/// A file under /proc, or under /proc/ID; empty if it cannot be read.
std::string proc_text(std::string_view file);
std::string proc_text(int id, std::string_view file);
/// What follows `name:` in the text of a `status` file.
std::string status_field(std::string_view status, std::string_view name);
/// As the kernel has it: signal N is bit N - 1.
using SignalSet = std::uint64_t;
constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }

/// As the kernel has it.
struct SignalAction {
    Address handler = 0;
    std::uint64_t flags = 0;
    Address restorer = 0;
    SignalSet mask = 0;

    bool operator==(const SignalAction&) const = default;
};

/// The set that follows `name:` in a `status` file.
SignalSet signal_set(std::string_view status, std::string_view name);
bool in_signal_set(std::string_view status, std::string_view name, int signal);
/// Whether we have it.
bool has_capability(int capability);
/// The entries of a folder in /proc that are named by a number above 0.
std::vector<int> numbered_entries(const std::string& folder);
std::vector<int> thread_ids(int pid);
/// Whether the thread is gone, or has been killed and is on its way out.
bool has_ended(int tid);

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
    /// A thread or process that has ended is about to be reaped. Its clock now holds the time that its exit took.
    virtual void process_gone(int /*pid*/) {}
    /// The observer must now remove whatever it has put into the process. The threads' and the process's endings
    /// follow.
    virtual void detaching(Process&) {}
    /// The thread is stopped and about to take this signal. Returning true withholds it.
    virtual bool signalled(Thread&, int /*signal*/) { return false; }
    /// A thread that has just been made, or has called exec, is about to start, and may be given a CallChain.
    virtual void thread_created(Thread&) {}
    /// The thread is stopped where its CPU timer has expired.
    virtual void timer_expired(Thread&, const Registers&, const siginfo_t&) {}
    /// Whether the observer has to hear of each thread, fork and signal of this process as it happens.
    virtual bool needs_tracing(const Process&) const { return false; }
    /// Whether detaching() will have to stop all threads.
    virtual bool has_changed_code(const Process&) const { return false; }
    /// The thread is in a trap, and will not be traced for a while after it.
    virtual void tracing_pauses(Thread&) {}
    /// Comes often for a process with a thread that is not traced, since it can end at any time without notice.
    virtual void polled(Process&) {}
    /// A thread whose resume mode is to_system_call is stopped on its way into or out of one.
    virtual void at_system_call(Thread&, const Registers&) {}
};

} // namespace pleat

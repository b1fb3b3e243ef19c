#include "platforms/linux/stepping/guardian.hpp"

#include "common/error.hpp"
#include "platforms/arch/stepping.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/system_call.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

namespace pleat {
namespace {

constexpr std::size_t most_records = 1 << 16;
constexpr Nanos patience = second;
constexpr int vacant = -1; ///< 0 marks the end of those ever used

void seize_thread(const Guardian::ThreadRecord& record, Nanos deadline) {
    if (record.bound) sched_setaffinity(record.tid, sizeof(cpu_set_t), &record.own_processors);
    // A dying process closes its files before it lets go of its tracees.
    while (ptrace(PTRACE_SEIZE, record.tid, nullptr, nullptr) != 0) {
        if (errno != EPERM || now() > deadline) return;
        usleep(200);
    }
    request_trap(record.tid);
}

/// Clears each thread's debug registers and detaches it. They are taken as they stop, since one may wait for another,
/// as after vfork.
void release_threads() {
    int status = 0;
    for (int tid = 0; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) continue;
        arch::DebugRegisters::clear(tid);
        if (auto registers = get_registers(tid); registers && restart_after_eintr(*registers))
            set_registers(tid, *registers);
        const bool takes_signal = status >> 16 == 0;
        ptrace(PTRACE_DETACH, tid, nullptr, static_cast<long>(takes_signal ? WSTOPSIG(status) : 0));
    }
}

[[noreturn]] void run_guardian(int lifeline, std::span<const Guardian::ThreadRecord> records) {
    // It must survive `pkill pleat`, and a signal to our process group.
    prctl(PR_SET_NAME, "trap-guardian");
    setsid();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    char nothing = 0;
    std::ignore = read(STDIN_FILENO, &nothing, 1);

    const Nanos deadline = now() + patience;
    for (std::size_t i = 0; i < records.size() && records[i].tid != 0; ++i)
        if (records[i].tid != vacant) seize_thread(records[i], deadline);
    release_threads();
    _exit(0);
}

} // namespace

Guardian::Guardian() {
    void* const shared = mmap(nullptr, most_records * sizeof(ThreadRecord), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int ends[2];
    if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC) != 0) fail_errno("cannot start a process");
    pid_ = fork();
    if (pid_ < 0) fail_errno("cannot start a process");
    records_ = {static_cast<ThreadRecord*>(shared), most_records};
    if (pid_ == 0) run_guardian(ends[0], records_);
    close(ends[0]);
    lifeline_ = Descriptor(ends[1]);
}

Guardian::~Guardian() {
    close(lifeline_.release());
    if (by_thread_.empty()) waitpid(pid_, nullptr, 0); // otherwise it has work to do once we are gone
    munmap(records_.data(), records_.size_bytes());
}

Guardian::ThreadRecord& Guardian::record(int tid) {
    if (const auto known = by_thread_.find(tid); known != by_thread_.end()) return *known->second;
    if (by_thread_.size() == records_.size()) fail("it has more than {} threads", most_records);
    if (vacant_.empty()) vacant_.push_back(&records_[by_thread_.size()]);
    ThreadRecord& record = *vacant_.back();
    vacant_.pop_back();
    by_thread_[tid] = &record;
    record = {tid, false, {}};
    return record;
}

void Guardian::forget(int tid) {
    const auto entry = by_thread_.extract(tid);
    if (!entry) return;
    entry.mapped()->tid = vacant;
    vacant_.push_back(entry.mapped());
}

} // namespace pleat

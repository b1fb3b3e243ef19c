#include "platforms/linux/tracing/leak_checks.hpp"

#include "platforms/elf/elf_file.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/runtimes/sanitizers/leak_sanitizer.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

bool has_leak_sanitizer(int pid) {
    if (lsan::is_named_in(variable_in(proc_text(pid, "environ"), "LD_PRELOAD").value_or(""))) return true;
    const auto file = ElfFile::open(fmt::format("/proc/{}/exe", pid));
    return file && lsan::is_used_by(*file);
}

} // namespace

LeakChecks::LeakChecks(EventLoop& loop, Tracer& tracer, WatchClones watch_clones)
    : tracer_(tracer), watch_clones_(std::move(watch_clones)), timer_(loop), fibers_(loop) {
    tracer.observe(*this);
}

void LeakChecks::process_started(Process& process, Process* parent) {
    if (parent ? !sanitized_.contains(parent->pid) : !has_leak_sanitizer(process.pid)) return;
    sanitized_.insert(process.pid);
    if (!parent) watch_clones_(process);
}

void LeakChecks::process_ending(Process& process, Ending) { sanitized_.erase(process.pid); }

void LeakChecks::at_system_call(Thread& thread, const Registers& registers) {
    // The tracer task that this call creates waits for its parent's go-ahead.
    const SystemCall call = registers.system_call();
    if (call.number != SYS_clone || !(call.arguments[0] & CLONE_UNTRACED)) return;
    checking_[thread.process->pid] = tracer_.hold(thread);
    timer_.at(0, [this] { detach_now(); });
}

void LeakChecks::detach_now() {
    for (const auto& check : std::exchange(checking_, {}))
        fibers_.spawn([this, check] {
            const Yielding yielding(false);
            if (tracer_.find(check.first)) tracer_.detach(check.first);
        });
}

} // namespace pleat

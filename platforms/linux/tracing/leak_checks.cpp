#include "platforms/linux/tracing/leak_checks.hpp"

#include "platforms/linux/symbols/elf_file.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

/// The runtime is either a library that the program needs, or a part of it that it exports.
bool has_leak_sanitizer(int pid) {
    const auto file = ElfFile::open(fmt::format("/proc/{}/exe", pid));
    const Section* const section = file ? file->section(".dynstr") : nullptr;
    if (!section) return false;
    const Bytes bytes = section->bytes;
    const std::string_view names(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return std::ranges::any_of(std::array{"libasan.so", "liblsan.so", "libclang_rt.asan", "__lsan_do_leak_check"},
                               [&](const char* name) { return names.find(name) != names.npos; });
}

} // namespace

LeakChecks::LeakChecks(EventLoop& loop, Tracer& tracer) : tracer_(tracer), timer_(loop) { tracer.observe(*this); }

void LeakChecks::process_started(Process& process, Process* parent) {
    if (parent ? sanitized_.contains(parent->pid) : has_leak_sanitizer(process.pid)) sanitized_.insert(process.pid);
}

void LeakChecks::thread_started(Thread& thread) {
    if (!sanitized_.contains(thread.process->pid)) return;
    tracer_.set_gait(thread, Gait::to_system_call);
    // One that is running takes up its gait only after a stop.
    if (thread.process->attached) tracer_.interrupt(thread, [](Thread&, const Registers&) {});
}

void LeakChecks::process_ending(Process& process, Ending) { sanitized_.erase(process.pid); }

void LeakChecks::at_system_call(Thread& thread, const Registers& registers) {
    // The tracer that this makes waits for a word from its maker.
    if (registers.orig_rax != SYS_clone || !(registers.rdi & CLONE_UNTRACED)) return;
    checking_[thread.process->pid] = tracer_.hold(thread);
    timer_.at(0, [this] { let_go(); });
}

void LeakChecks::let_go() {
    for (const auto& [pid, hold] : std::exchange(checking_, {}))
        if (tracer_.find(pid)) tracer_.detach(pid);
}

} // namespace pleat

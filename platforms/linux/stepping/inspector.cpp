#include "platforms/linux/stepping/inspector.hpp"

#include "common/error.hpp"
#include "common/exit_status.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/runtimes/libc/libc.hpp"

namespace pleat {

Inspector::Inspector(EventLoop& loop, Tracer& tracer, Sink& sink)
    : tracer_(tracer), sink_(sink), traps_(loop, tracer, *this), unwinder_(tracer), timer_(loop) {
    tracer.observe(*this);
}

void Inspector::start_on(int pid) {
    attaching_ = pid;
    traps_.ready_new_processes();
    run_deferred();
    attaching_ = 0;
    if (attach_problem_.empty()) return;
    if (tracer_.find(pid)) tracer_.detach(pid);
    fail("{}", std::exchange(attach_problem_, {}));
}

void Inspector::failed(Process& process, const std::string& reason) {
    const std::string problem = fmt::format("{} ({}): {}", process_name(process.pid), process.pid, reason);
    if (process.pid == attaching_) {
        attach_problem_ = problem;
    } else if (process.adopted) {
        refuse(problem);
        kill(process.pid, SIGKILL);
    } else {
        sink_.notice(problem);
        soon(process, nullptr, [this](const Process& given_up) { tracer_.detach(given_up.pid); });
    }
}

void Inspector::refuse(const std::string& reason) {
    sink_.notice(reason);
    sink_.tasks().program_ended(own_failure);
}

void Inspector::soon(Process& process, Thread* waiting, std::function<void(Process&)> work) {
    deferred_.push_back({process.pid, waiting ? tracer_.hold(*waiting) : nullptr, std::move(work)});
    timer_.at(0, [this] { run_deferred(); });
}

void Inspector::run_deferred() {
    for (DeferredWork& deferred : std::exchange(deferred_, {})) {
        const Tracer::Hold held = std::move(deferred.hold);
        try {
            if (Process* const process = tracer_.find(deferred.pid)) deferred.work(*process);
        } catch (const Error& error) {
            if (Process* const process = tracer_.find(deferred.pid)) failed(*process, error.what());
        }
    }
}

std::optional<Breakpoint> loader_breakpoint(const Process& process) {
    for (const LoadedModule& loaded : process.space.modules())
        if (libc::is_loader(*loaded.module))
            if (const auto hook = libc::loader_notice(*loaded.module)) return Breakpoint{loaded.bias + *hook};
    return std::nullopt;
}

} // namespace pleat

#include "platforms/linux/linux_machine.hpp"

#include "common/error.hpp"
#include "platforms/linux/accounts/memory_source.hpp"
#include "platforms/linux/accounts/proc_source.hpp"
#include "platforms/linux/accounts/title_source.hpp"
#include "platforms/linux/accounts/uncounted_io.hpp"
#include "platforms/linux/host_caches.hpp"
#include "platforms/linux/probes/probe_source.hpp"
#include "platforms/linux/sampling/event_counters.hpp"
#include "platforms/linux/sampling/sampler.hpp"
#include "platforms/linux/sampling/source_reader.hpp"
#include "platforms/linux/stepping/instruction_trace.hpp"
#include "platforms/linux/tracing/descendants.hpp"
#include "platforms/linux/tracing/discovery.hpp"
#include "platforms/linux/tracing/leak_checks.hpp"
#include "platforms/linux/tracing/seccomp.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/linux/tracing/task_names.hpp"
#include "platforms/linux/watching/watch.hpp"
#include "platforms/runtimes/names/code_kinds.hpp"
#include "platforms/runtimes/names/launchers.hpp"

#include <sys/utsname.h>

namespace pleat {
namespace {

utsname system_names() {
    utsname names{};
    uname(&names);
    return names;
}

class LinuxMachine final : public Machine {
public:
    LinuxMachine(EventLoop& loop, Sink& sink, const Inspection& inspection)
        : sink_(sink), modules_(sink), tracer_(loop, sink, modules_), discovery_(tracer_), names_(tracer_, sink),
          proc_(tracer_, sink), memory_(tracer_, sink), titles_(tracer_, sink), uncounted_io_(tracer_, sink),
          counters_(tracer_, sink), inspector_(make_inspector(loop, inspection)), probes_(loop, tracer_, sink),
          descendants_(loop, tracer_, sink) {
        declare_opcodes(sink, std::holds_alternative<TraceSettings>(inspection));
        // Stepping makes nonsense of sampled times, and would count the probes' instructions as the program's.
        if (!inspector_ || !inspector_->steps()) {
            sampler_.emplace(loop, tracer_, sink);
            // The sampler comes last, since it may wait for debug information.
            sources_.insert(sources_.end(), {&counters_, &probes_, &*sampler_});
        }
        if (inspector_)
            sources_.push_back(inspector_.get());
        else // an inspector sets the threads' resume modes itself
            leak_checks_.emplace(loop, tracer_, std::bind_front(&ProbeSource::watch_untraced_clones, &probes_));
    }

    std::string name() const override { return system_names().nodename; }
    std::string architecture() const override { return system_names().machine; }
    CacheSystem caches() const override { return host_caches(); }
    std::vector<Source*> sources() override { return sources_; }

    CodeKind code_kind(const CodeName& name) const override { return code_kind_of(name); }
    ProgramRole role(std::string_view program) const override { return role_of_program(program); }
    std::optional<ProcedureFacts> describe(ProcedureId procedure, ProcedureId callee) override {
        return sampler_ ? sampler_->describe(procedure, callee) : std::nullopt;
    }
    void read_source(const SourceQuestion& question, SourceFile& answer) override {
        if (sampler_) read_from_origins(question, sampler_->source_origins(question.file), answer);
    }
    std::string why_missing(const std::string& function) override { return modules_.why_missing(function); }
    void preload(const std::string& file) override { modules_.preload(file); }

    void attach(const std::string& target, bool with_descendants) override {
        std::vector<std::string> refusals;
        const std::vector<int> pids = find_processes(target);
        if (with_descendants) descendants_.survey();
        for (const int pid : pids) {
            try {
                tracer_.attach(pid);
                if (inspector_) inspector_->start_on(pid);
            } catch (const Error& error) {
                refusals.emplace_back(error.what());
            }
        }
        if (refusals.size() == pids.size()) fail("{}", refusals.front());
        for (const std::string& refusal : refusals) sink_.tasks().process_missed(refusal);
        if (with_descendants) descendants_.attach_below(pids);
        probes_.catch_up();
    }

    void trust_sandboxes() override { Seccomp::trust_unknown_filters(); }
    void adopt(int pid) override { tracer_.adopt(pid); }
    void pause(int pid) override { tracer_.pause(pid); }
    void resume(int pid) override { tracer_.resume(pid); }
    void detach(int pid) override {
        if (pid == 0) descendants_.stop_searching();
        tracer_.detach(pid);
    }
    void release() override { tracer_.release_by_exit(); }

private:
    std::unique_ptr<Inspector> make_inspector(EventLoop& loop, const Inspection& inspection) {
        if (const auto* const trace = std::get_if<TraceSettings>(&inspection))
            return std::make_unique<InstructionTrace>(loop, tracer_, sink_, *trace);
        if (const auto* const watch = std::get_if<WatchSettings>(&inspection))
            return std::make_unique<Watch>(loop, tracer_, sink_, std::bind_front(&ProbeSource::run_at_calls, &probes_),
                                           *watch);
        return nullptr;
    }

    Sink& sink_;
    ModuleCache modules_;
    Tracer tracer_;
    Discovery discovery_;
    TaskNames names_;
    ProcSource proc_;
    MemorySource memory_;
    TitleSource titles_;
    UncountedIo uncounted_io_;
    EventCounters counters_;
    std::unique_ptr<Inspector> inspector_; ///< before the probes, so that its traps are gone when they are taken out
    ProbeSource probes_;
    Descendants descendants_;
    std::optional<Sampler> sampler_;
    std::optional<LeakChecks> leak_checks_;
    std::vector<Source*> sources_{&discovery_, &names_, &proc_, &memory_, &titles_, &uncounted_io_, &modules_};
};

} // namespace

std::unique_ptr<Machine> make_linux_machine(EventLoop& loop, Sink& sink, const Inspection& inspection) {
    return std::make_unique<LinuxMachine>(loop, sink, inspection);
}

} // namespace pleat

#include "platforms/linux/linux_machine.hpp"

#include "common/error.hpp"
#include "platforms/linux/host_caches.hpp"
#include "platforms/linux/probes/probe_source.hpp"
#include "platforms/linux/proc/proc_source.hpp"
#include "platforms/linux/sampling/event_counters.hpp"
#include "platforms/linux/sampling/sampler.hpp"
#include "platforms/linux/tracing/discovery.hpp"
#include "platforms/linux/tracing/targets.hpp"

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
    LinuxMachine(EventLoop& loop, Sink& sink)
        : sink_(sink), modules_(sink), tracer_(loop, sink, modules_), discovery_(tracer_, sink), proc_(tracer_, sink),
          sampler_(loop, tracer_, sink), counters_(tracer_, sink), probes_(loop, tracer_, sink) {}

    std::string name() const override { return system_names().nodename; }
    std::string architecture() const override { return system_names().machine; }
    CacheSystem caches() const override { return host_caches(); }
    std::vector<Source*> sources() override { return {&discovery_, &proc_, &sampler_, &counters_, &probes_}; }

    std::optional<ProcedureFacts> describe(ProcedureId procedure, ProcedureId callee) override {
        return sampler_.describe(procedure, callee);
    }
    void preload(const std::string& file) override { modules_.preload(file); }

    void attach(const std::string& target) override {
        std::vector<std::string> refusals;
        const std::vector<int> pids = find_processes(target);
        for (const int pid : pids) {
            try {
                tracer_.attach(pid);
            } catch (const Error& error) {
                refusals.emplace_back(error.what());
            }
        }
        if (refusals.size() == pids.size()) fail("{}", refusals.front());
        for (const std::string& refusal : refusals) sink_.notice(refusal);
        probes_.catch_up();
    }

    void adopt(int pid) override { tracer_.adopt(pid); }
    void pause(int pid) override { tracer_.pause(pid); }
    void resume(int pid) override { tracer_.resume(pid); }
    void detach(int pid) override { tracer_.detach(pid); }

private:
    Sink& sink_;
    ModuleCache modules_;
    Tracer tracer_;
    Discovery discovery_;
    ProcSource proc_;
    Sampler sampler_;
    EventCounters counters_;
    ProbeSource probes_;
};

} // namespace

std::unique_ptr<Machine> make_linux_machine(EventLoop& loop, Sink& sink) {
    return std::make_unique<LinuxMachine>(loop, sink);
}

} // namespace pleat

#pragma once

#include "platforms/linux/accounts/uncounted_calls.hpp"
#include "platforms/linux/proc/process_clock.hpp"
#include "platforms/linux/symbols/module_memo.hpp"
#include "platforms/linux/tracing/tracer.hpp"

#include <set>

namespace pleat {

/// The kernel's account of a process's I/O leaves out `send`, `recv` and some other calls. This withholds the
/// figures of a process that may have made one, unless probes count it.
///
/// Two kinds of evidence are used, since each misses something. A process's files show which calls it can make, and
/// lazy binding which it has made, however briefly. Its descriptors and maps show its sockets and rings, however it
/// uses them.
class UncountedIo final : public Source, public ProcessObserver {
public:
    UncountedIo(Tracer& tracer, Sink& sink);

    void enable(const Request& request) override;
    void disable(const Request& request) override;
    void collect() override;

    void process_started(Process& process, Process* parent) override;
    void thread_started(Thread& thread) override;
    void thread_ending(Thread& thread, Ending ending) override;

    void process_ending(Process& process, Ending) override { accounts_.erase(process.pid); }

private:
    struct Account {
        Process* process = nullptr;
        ProcessClock clock;
        IoCounting counting = IoCounting::kernel;
        Nanos next_inspection = 0;
        Nanos like_parent_until = 0;
    };

    /// An exec takes the memory away, and with it the evidence of lazy binding.
    IoCounting counting_by_code(const Process& process, bool memory_readable);
    IoCounting counting_by_descriptors(const Process& process) const;
    void inspect(Account& account);
    void raise(Account& account, IoCounting counting);
    void withhold(const Account& account, TaskId task);
    void withhold_all(const Account& account);

    Tracer& tracer_;
    Sink& sink_;
    std::unordered_map<int, Account> accounts_;
    std::map<RequestId, Request> probed_;
    /// The sockets that programs were started with, which as a rule have merely been left open.
    std::set<std::string> inherited_;
    ModuleMemo<std::vector<UncountedCall>> calls_;
};

} // namespace pleat

#pragma once

#include "platforms/linux/symbols/module_memo.hpp"
#include "platforms/linux/tracing/process.hpp"

namespace pleat {

/// The kernel's account of a process's I/O leaves out `send`, `recv` and some other calls. This marks the I/O of a
/// process as partial unless its files show that it has made none of them, or probes count the ones it can make.
class UncountedIo {
public:
    explicit UncountedIo(Sink& sink) : sink_(sink) {}

    /// Any request for whole tasks.
    void add_request(const Request& request);
    void remove_request(const Request& request) { probed_.erase(request.id); }

    void review(const Process& process) { mark(process, true); }
    /// After an exec, which has taken the memory away.
    void review_replaced(const Process& process);

private:
    /// A way for a module's code to make such a call.
    struct Call {
        bool has_probe = false;           ///< once the user names the metric
        std::optional<Address> lazy_slot; ///< as in Import
    };

    static std::vector<Call> calls_in(const LoadedModule& loaded);
    void mark(const Process& process, bool memory_readable);
    bool is_probed(MetricId metric, const Process& process) const;

    Sink& sink_;
    std::map<RequestId, Request> probed_;
    ModuleMemo<std::vector<Call>> calls_;
};

} // namespace pleat

#include "platforms/linux/proc/uncounted_io.hpp"

#include "platforms/linux/symbols/function_table.hpp"

namespace pleat {
namespace {

using Names = std::vector<std::string>;

/// The metrics' recipes name these, or what they jump to.
const Names probed_calls{"send", "sendto", "sendmsg", "recv", "recvfrom", "recvmsg", "__recv_chk", "__recvfrom_chk"};
const Names other_calls{"sendmmsg",
                        "recvmmsg",
                        "splice",
                        "tee",
                        "vmsplice",
                        "io_submit",
                        "io_uring_queue_init",
                        "io_uring_queue_init_params"};

bool is_static(const LoadedModule& loaded) {
    return loaded.executable &&
           std::ranges::count(loaded.module->elf().program_headers(), PT_INTERP, &Elf64_Phdr::p_type) == 0;
}

/// Before it is relocated, the slot holds an address as linked.
bool is_unbound(const Process& process, const LoadedModule& loaded, Address slot) {
    const auto within = [&](Address address) { return address >= loaded.begin && address < loaded.end; };
    const auto target = process.read_word(loaded.bias + slot);
    return target && (within(*target) || within(*target + loaded.bias));
}

} // namespace

void UncountedIo::add_request(const Request& request) {
    if (!request.optional && (request.metric == metric::io_ops || request.metric == metric::io_bytes))
        probed_[request.id] = request;
}

void UncountedIo::review_replaced(const Process& process) {
    // After a vfork the calls show in the parent.
    if (!process.shares_memory) mark(process, false);
}

std::vector<UncountedIo::Call> UncountedIo::calls_in(const LoadedModule& loaded) {
    const Module& module = *loaded.module;
    // Nearly every tool has it, and like the C library it uses sockets only to ask the system for names.
    if (module.name().starts_with("libselinux.")) return {};
    // Such code can make any system call by itself.
    if (go_function_section(module.elf()) || (is_static(loaded) && module.symbol_tables().back().symbols.empty()))
        return {Call{}};

    std::vector<Call> calls;
    for (const Names* const names : {&probed_calls, &other_calls}) {
        const bool has_probe = names == &probed_calls;
        for (const Import& one : module.elf().imports(*names)) calls.push_back({has_probe, one.lazy_slot});
        const auto is_linked_in = [&](const std::string& name) { return module.symbol(name).has_value(); };
        if (is_static(loaded) && std::ranges::any_of(*names, is_linked_in)) calls.push_back({has_probe, {}});
    }
    return calls;
}

bool UncountedIo::is_probed(MetricId metric, const Process& process) const {
    return std::ranges::any_of(probed_, [&](const auto& entry) {
        return entry.second.metric == metric && sink_.covers(entry.second.focus, process.task);
    });
}

void UncountedIo::mark(const Process& process, bool memory_readable) {
    bool needs_probes = false, beyond_probes = false;
    for (const LoadedModule& loaded : process.space.modules()) {
        for (const Call& call : calls_.at(loaded, loaded.bias, [&](Address) { return calls_in(loaded); })) {
            bool& found = call.has_probe ? needs_probes : beyond_probes;
            found = found || !memory_readable || !call.lazy_slot || !is_unbound(process, loaded, *call.lazy_slot);
        }
    }
    for (const MetricId metric : {metric::io_ops, metric::io_bytes})
        if (beyond_probes || (needs_probes && !is_probed(metric, process)))
            sink_.add(metric, {process.task}, 0, partial);
}

} // namespace pleat

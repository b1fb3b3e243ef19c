#include "platforms/linux/probes/socket_calls.hpp"

#include "platforms/linux/symbols/elf_file.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr Nanos longest_interval = 5 * second;

/// Beyond the standard streams, which are often a socket that is only read and written.
bool has_socket(const Process& process) {
    for (const int descriptor : numbered_entries(fmt::format("/proc/{}/fd", process.any_thread()))) {
        char start[7];
        const std::string link = fmt::format("/proc/{}/fd/{}", process.any_thread(), descriptor);
        if (descriptor > STDERR_FILENO && readlink(link.c_str(), start, sizeof start) == sizeof start &&
            std::string_view(start, sizeof start) == "socket:")
            return true;
    }
    return false;
}

} // namespace

bool SocketCalls::concerns(const Request& request) {
    return (request.metric == metric::io_ops || request.metric == metric::io_bytes) && request.function.empty() &&
           request.focus.procedure.empty();
}

bool SocketCalls::imports_them(const Module& module) const {
    const std::vector<std::string>& names = sink_.metrics()[metric::io_ops].recipes[accounted_recipe + 1].functions;
    const SymbolTable table = module.elf().dynamic_symbols();
    return std::ranges::any_of(table.symbols, [&](const Elf64_Sym& symbol) {
        return symbol.st_shndx == SHN_UNDEF && std::ranges::find(names, table.name(symbol)) != names.end();
    });
}

void SocketCalls::mark(const std::map<RequestId, Request>& probed) {
    if (now() < next_look_) return;
    next_look_ = now() + std::exchange(interval_, std::min(2 * interval_, longest_interval));
    for (const Process* const process : tracer_.processes()) {
        if (!has_socket(*process) ||
            std::ranges::none_of(process->space.modules(), [&](const auto& one) { return imports_them(*one.module); }))
            continue;
        for (const MetricId id : {metric::io_ops, metric::io_bytes}) {
            const auto counts_them = [&](const auto& entry) {
                return entry.second.metric == id && concerns(entry.second) &&
                       sink_.covers(entry.second.focus, process->task);
            };
            if (std::ranges::none_of(probed, counts_them)) sink_.add(id, {process->task}, 0, partial);
        }
    }
}

} // namespace pleat

#include "platforms/linux/accounts/uncounted_calls.hpp"

#include "platforms/arch/code_shapes.hpp"
#include "platforms/elf/elf_file.hpp"
#include "platforms/runtimes/go/function_table.hpp"

#include <sys/syscall.h>

// The kernel counts the calls of fs/read_write.c. These are the others that move a program's data: those of
// net/socket.c, fs/splice.c, fs/aio.c and io_uring/.
namespace pleat {
namespace {

using Names = std::vector<std::string>;

/// The metrics' recipes name these, or what they jump to.
const Names probed_functions{"send",     "sendto",     "sendmsg",        "sendmmsg", "recv", "recvfrom", "recvmsg",
                             "recvmmsg", "__recv_chk", "__recvfrom_chk", "splice",   "tee",  "vmsplice"};
/// Of libaio and liburing.
const Names ring_functions{"io_submit", "io_uring_queue_init", "io_uring_queue_init_params", "io_uring_queue_init_mem",
                           "io_uring_setup"};
/// io_submit is not among them, as servers that seldom use it have the call, and its ring shows in the maps.
constexpr int call_numbers[] = {SYS_sendto,   SYS_sendmsg, SYS_sendmmsg, SYS_recvfrom, SYS_recvmsg,
                                SYS_recvmmsg, SYS_splice,  SYS_tee,      SYS_vmsplice, SYS_io_uring_enter};
/// musl passes the numbers of the calls that can block to one function, but not those of these.
constexpr int socket_numbers[] = {SYS_socket, SYS_socketpair};
/// Searching this much code takes about a millisecond, for which traced threads may have to wait.
constexpr std::size_t most_code_searched = std::size_t{1} << 20;

bool is_static(const LoadedModule& loaded) {
    return loaded.executable &&
           std::ranges::count(loaded.module->elf().program_headers(), PT_INTERP, &Elf64_Phdr::p_type) == 0;
}

/// Nothing if there is too much code to search.
std::optional<bool> calls_by_number(const Module& module, std::span<const int> numbers) {
    const Names generic{"syscall"};
    const std::vector<Import> imports = module.elf().imports(generic);
    const std::optional<LinkAddress> slot = imports.empty() ? std::nullopt : imports.front().lazy_slot;
    for (const Segment& segment : module.segments()) {
        if (!segment.executable) continue;
        if (segment.bytes.size() > most_code_searched) return std::nullopt;
        if (arch::makes_system_call(segment, numbers, slot)) return true;
    }
    return false;
}

std::vector<UncountedCall> calls_of_static(const LoadedModule& loaded) {
    const Module& module = *loaded.module;
    const auto has_any = [&](const Names& names) {
        return std::ranges::any_of(names, [&](const std::string& name) { return module.symbol(name).has_value(); });
    };
    if (is_static_and_stripped(loaded)) {
        const bool may_call = calls_by_number(module, call_numbers).value_or(true) ||
                              calls_by_number(module, socket_numbers).value_or(true);
        return may_call ? std::vector{UncountedCall{}} : std::vector<UncountedCall>{};
    }
    if (has_any(ring_functions)) return {UncountedCall{}};
    if (has_any(probed_functions)) return {{IoCounting::probes, {}}};
    if (calls_by_number(module, call_numbers).value_or(false)) return {UncountedCall{}};
    return {};
}

} // namespace

bool is_static_and_stripped(const LoadedModule& loaded) {
    return is_static(loaded) && loaded.module->symbol_tables().back().symbols.empty();
}

std::vector<UncountedCall> uncounted_calls(const LoadedModule& loaded) {
    const Module& module = *loaded.module;
    // Nearly every tool has it, and like the C library it uses sockets only to ask the system for names.
    if (module.name().starts_with("libselinux.")) return {};
    // Go makes every system call by itself, through one function.
    if (go::function_table_of(module.elf())) return {UncountedCall{}};
    if (is_static(loaded)) return calls_of_static(loaded);

    std::vector<UncountedCall> calls;
    for (const Import& one : module.elf().imports(probed_functions))
        calls.push_back({IoCounting::probes, one.lazy_slot});
    for (const Import& one : module.elf().imports(ring_functions))
        calls.push_back({IoCounting::impossible, one.lazy_slot});
    if (loaded.executable && calls_by_number(module, call_numbers).value_or(false)) calls.emplace_back();
    return calls;
}

} // namespace pleat

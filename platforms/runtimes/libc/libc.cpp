#include "platforms/runtimes/libc/libc.hpp"

#include <link.h>

namespace pleat::libc {
namespace {

std::optional<LinkAddress> first_of(const Module& module, std::string_view name, std::string_view other) {
    const auto address = module.symbol(name);
    return address ? address : module.symbol(other);
}

} // namespace

bool is_glibc(const Module& module) { return module.name() == "libc.so.6"; }
bool is_loader(const Module& module) { return module.name().starts_with("ld-"); }

/// Before glibc 2.34, libpthread has its own copies of the calls.
bool holds_system_calls(const Module& module) {
    return module.symbol("__libc_start_main") || module.name().starts_with("libpthread");
}

bool is_c_library(const Module& module) { return module.name().starts_with("libc.so"); }

bool holds_signal_functions(const LoadedModule& loaded) {
    const std::string& name = loaded.module->name();
    return is_c_library(*loaded.module) || name.starts_with("libc-") || name.starts_with("ld-musl") ||
           (loaded.executable && !loaded.module->has_section(".interp"));
}

std::optional<LinkAddress> loader_notice(const Module& loader) { return loader.symbol("_dl_debug_state"); }

std::optional<LinkAddress> loader_state(const Module& loader) {
    static_assert(r_debug::RT_CONSISTENT == 0);
    const auto record = loader.symbol("_r_debug");
    return record ? std::optional(*record + offsetof(r_debug, r_state)) : std::nullopt;
}

/// Only the modules that may hold it are searched.
std::optional<LinkAddress> unwind_entry_finder(const LoadedModule& loaded) {
    if (!loaded.executable && !loaded.module->name().starts_with("libgcc_s")) return std::nullopt;
    return loaded.module->symbol("_Unwind_Find_FDE");
}

std::optional<LinkAddress> signal_mask_function(const Module& library) {
    return first_of(library, "pthread_sigmask", "sigprocmask");
}
std::optional<LinkAddress> signal_action_function(const Module& library) {
    return first_of(library, "__libc_sigaction", "sigaction");
}

} // namespace pleat::libc

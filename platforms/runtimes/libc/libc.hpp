#pragma once

#include "platforms/elf/loaded_module.hpp"

// Probes and traps must know a few places in the C library, the dynamic loader and libgcc: where libraries are
// announced, where signals are set up, and where exceptions are unwound.
//
// They are known here by the names that glibc and musl give them. A name that a module lacks gives nothing, and the
// caller then does without, or marks what it may miss. Only symbols are read, so no call takes long.
namespace pleat::libc {

bool is_glibc(const Module& module);
/// glibc or musl, by its name.
bool is_c_library(const Module& module);
/// glibc's or musl's dynamic loader, by its name.
bool is_loader(const Module& module);
/// Whether it is a part of the C library, or a program that has the C library linked in.
bool holds_system_calls(const Module& module);
/// Whether the module's `sigaction` and `sigprocmask` are the ones that the process uses.
bool holds_signal_functions(const LoadedModule& loaded);

/// The empty function that a loader calls around each change to its list of libraries, for debuggers.
std::optional<LinkAddress> loader_notice(const Module& loader);
/// A 32-bit word that is 0 when that list is complete.
std::optional<LinkAddress> loader_state(const Module& loader);

/// The function by which libgcc finds an address's unwind entry, if the module has it.
std::optional<LinkAddress> unwind_entry_finder(const LoadedModule& loaded);

/// The functions through which all changes of a thread's signal mask go, and all those of a signal's action.
std::optional<LinkAddress> signal_mask_function(const Module& library);
std::optional<LinkAddress> signal_action_function(const Module& library);
/// The signals that glibc keeps for itself, and blocks as it starts a thread.
constexpr int own_signals[] = {32, 33};

/// musl builds send, recv and sendmmsg on these.
constexpr const char* basic_socket_functions[] = {"sendto", "recvfrom", "sendmsg"};

/// The variable of the environment that has glibc's settings.
constexpr std::string_view tunables_variable = "GLIBC_TUNABLES";

} // namespace pleat::libc

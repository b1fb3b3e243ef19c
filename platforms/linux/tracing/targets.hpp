#pragma once

#include "platforms/linux/tracing/ranks.hpp"

#include <optional>
#include <string>
#include <vector>

// Which processes a user means, what they are called, and why one cannot be traced.
namespace pleat {

/// The processes that an id or a name stands for. Fails with the nearest names.
std::vector<int> find_processes(const std::string& target);

std::string thread_name(int tid);
/// The kernel's name for it, in full where the kernel has cut it short.
std::string process_name(int pid);
/// A variable's value in the text of an `environ` file.
std::optional<std::string_view> variable_in(std::string_view environment, std::string_view name);
/// The `int` that is all of the text, or -1.
int number_in(std::string_view text);

/// As a child of vfork or posix_spawn does until it calls exec.
bool runs_in_parents_memory(int pid);

/// Fails with the cause of a refused attach and the remedy.
[[noreturn]] void explain_refusal(int pid, int cause);

} // namespace pleat

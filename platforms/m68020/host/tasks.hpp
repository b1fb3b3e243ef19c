#pragma once

#include "platforms/m68020/host/agent.hpp"

namespace pleat::m68020 {

/// One line for each task, under a heading.
std::string task_table(std::span<const AmigaTask> tasks);
/// The one task with this name, command, process number, or address after `$` or `0x`. Fails with the candidates.
AmigaTask find_task(std::span<const AmigaTask> tasks, const std::string& wanted);
/// What a user calls it: its command, if it is a shell that runs one.
std::string short_name(const AmigaTask& task);
/// The words after a command's name, as an Amiga shell would pass them on.
std::string argument_line(std::span<const std::string> arguments);

} // namespace pleat::m68020

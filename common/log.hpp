#pragma once

#include <atomic>
#include <fmt/core.h>
#include <functional>

/// Adds a line to the log that `--log` asks for, from any thread of pleat or pleatd, but not from a forked child.
/// The arguments are those of fmt::format, and are evaluated only if there is a log. Never pass it a secret.
#define PLEAT_LOG(...) (::pleat::is_logging() ? ::pleat::write_log(::fmt::format(__VA_ARGS__)) : void())

namespace pleat {

/// Takes one line at a time, on the thread that logs it. What it logs itself is ignored.
using LogWriter = std::function<void(const std::string& text)>;

/// Starts the log, or with an empty writer ends it.
void set_log_writer(LogWriter writer);
void write_log(const std::string& text);

extern std::atomic<bool> has_log_writer;
inline bool is_logging() { return has_log_writer.load(std::memory_order_relaxed); }

} // namespace pleat

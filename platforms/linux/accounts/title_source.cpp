#include "platforms/linux/accounts/title_source.hpp"

#include "platforms/linux/proc/proc_file.hpp"

#include <filesystem>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr Nanos longest_interval = 10 * second;

/// A title is one argument of several words, with padding after it. Empty if the process has none.
std::string title_of(const Process& process) {
    const std::string_view padding("\0 ", 2);
    std::string_view text = ProcFile(process.any_thread(), "cmdline").read();
    text = text.substr(0, text.find_last_not_of(padding) + 1);
    if (text.find('\0') != std::string_view::npos || text.find(' ') == std::string_view::npos) return {};
    std::error_code error;
    const auto program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process.any_thread()), error);
    const bool is_its_path = program.string().ends_with(std::filesystem::path(text).lexically_normal().string());
    return is_its_path ? std::string() : std::string(text);
}

} // namespace

void TitleSource::collect() {
    const Nanos time = now();
    for (auto& [pid, watched] : watched_) {
        if (time < watched.next_look) continue;
        watched.next_look = time + std::min((time - watched.started) / 2, longest_interval);
        std::string title = title_of(*watched.process);
        if (title.empty() || title == watched.title) continue;
        watched.title = std::move(title);
        sink_.tasks().title_changed(watched.process->task, watched.title);
    }
}

} // namespace pleat

#include "platforms/linux/proc/proc_file.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <fcntl.h>
#include <fmt/core.h>

namespace pleat {

namespace {

/// Each open file also holds a page of the kernel's memory.
constexpr long most_kept = 2048;

/// The first `count` words of the text as numbers, with 0 for any other word. Nothing if there are fewer.
template <std::size_t count>
std::optional<std::array<std::int64_t, count>> numbers(std::string_view text) {
    std::array<std::int64_t, count> values{};
    const char* word = text.data();
    const char* const end = word + text.size();
    for (std::int64_t& value : values) {
        if (word == end) return std::nullopt;
        word = std::from_chars(word, end, value).ptr;
        word = std::find_if(word, end, [](char letter) { return letter == ' ' || letter == '\n'; });
        if (word != end) ++word;
    }
    return values;
}

} // namespace

std::string_view ProcFile::read() {
    static Quota descriptors(std::min(descriptors_for_one_use(), most_kept));
    static std::array<char, 2048> text;
    Descriptor opened;
    if (!kept_) {
        const std::string path =
            tid_ == 0 ? fmt::format("/proc/{}/{}", pid_, name_) : fmt::format("/proc/{}/task/{}/{}", pid_, tid_, name_);
        opened = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
        if (!opened) return {};
        if (read_before_) {
            share_ = descriptors.take();
            if (share_) std::swap(kept_, opened);
        }
        read_before_ = true;
    }
    const ssize_t size = pread(kept_ ? kept_.get() : opened.get(), text.data(), text.size(), 0);
    return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

std::optional<SchedulerCounts> parse_schedstat(std::string_view text) {
    const auto words = numbers<3>(text);
    if (!words) return std::nullopt;
    const auto [running, waiting, time_slices] = *words;
    return SchedulerCounts{running, time_slices, waiting};
}

std::optional<IoCounts> parse_io(std::string_view text) {
    enum Word { rchar = 1, wchar = 3, syscr = 5, syscw = 7 };
    const auto words = numbers<syscw + 1>(text);
    if (!words) return std::nullopt;
    return IoCounts{(*words)[syscr] + (*words)[syscw], (*words)[rchar] + (*words)[wchar]};
}

std::optional<TaskStatus> parse_stat(std::string_view text) {
    // The first two fields are the id and a name that may hold any character.
    constexpr std::size_t first_field = 3, last_field = 52;
    const std::size_t name_end = text.rfind(") ");
    if (name_end == std::string_view::npos) return std::nullopt;
    text.remove_prefix(name_end + 2);
    const auto words = numbers<last_field - first_field + 1>(text);
    if (!words) return std::nullopt;
    // By its number in proc(5).
    const auto field = [&](std::size_t number) { return (*words)[number - first_field]; };
    const auto bits = [&](std::size_t number) { return static_cast<std::uint64_t>(field(number)); };
    return TaskStatus{.state = text.front(),
                      .parent = static_cast<int>(field(4)),
                      .flags = bits(9),
                      .faults = field(10) + field(12),
                      .children_faults = field(11) + field(13),
                      .children_ticks = field(16) + field(17),
                      .layout = {bits(26), bits(27), bits(28), bits(47)},
                      .processor = static_cast<int>(field(39)),
                      .exit_status = static_cast<int>(field(52))};
}

TaskStatus task_status(int pid, int tid) {
    return parse_stat(ProcFile(pid, tid, "stat").read()).value_or(TaskStatus{});
}

std::optional<PageCounts> parse_statm(std::string_view text) {
    const auto words = numbers<3>(text);
    if (!words) return std::nullopt;
    const auto [size, resident, shared] = *words;
    return resident > 0 ? std::optional(PageCounts{resident - shared, shared}) : std::nullopt;
}

} // namespace pleat

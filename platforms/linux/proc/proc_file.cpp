#include "platforms/linux/proc/proc_file.hpp"

#include <algorithm>
#include <charconv>
#include <fcntl.h>

namespace pleat {

namespace {

long& spare_descriptors() {
    // Each open file also holds a page of the kernel's memory.
    constexpr long most = 8192;
    static long spare = std::min(sysconf(_SC_OPEN_MAX) / 4, most);
    return spare;
}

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

ProcFile::~ProcFile() {
    if (kept_) ++spare_descriptors();
}

std::string_view ProcFile::read(Buffer& buffer) {
    Descriptor opened(kept_ ? -1 : open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    const int file = kept_ ? kept_.get() : opened.get();
    if (opened && std::exchange(read_before_, true) && spare_descriptors() > 0) {
        --spare_descriptors();
        kept_ = std::move(opened);
    }
    const ssize_t size = pread(file, buffer.data(), buffer.size(), 0);
    return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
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

std::optional<MemoryCounts> parse_stat(std::string_view text) {
    // Counted from the state, which follows a name that may hold any character.
    enum Word { minflt = 7, majflt = 9, rss = 21 };
    const std::size_t name_end = text.rfind(") ");
    if (name_end == std::string_view::npos) return std::nullopt;
    const auto words = numbers<rss + 1>(text.substr(name_end + 2));
    if (!words) return std::nullopt;
    return MemoryCounts{(*words)[minflt] + (*words)[majflt], (*words)[rss]};
}

} // namespace pleat

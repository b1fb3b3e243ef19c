#include "frontend/store/notice_table.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

/// What an entry takes besides its text.
constexpr std::size_t entry_size = 128;

/// The text with `#` for each number, decimal or hexadecimal. It is never empty.
std::string pattern_of(const std::string& text) {
    std::string pattern = "#";
    for (std::size_t at = 0; at < text.size();) {
        const std::size_t number = text.find_first_of("0123456789", at);
        pattern += text.substr(at, number - at) + '#';
        at = text.find_first_not_of("0123456789abcdefx", number);
    }
    return pattern;
}

} // namespace

NoticeTable::Entry& NoticeTable::count(Entries& entries, const std::string& key, std::uint64_t times) {
    const auto [entry, is_new] = entries.try_emplace(key, Entry{lines_.size()});
    if (is_new) {
        lines_.emplace_back();
        bytes_ += entry_size + key.size();
    }
    entry->second.times += times;
    return entry->second;
}

void NoticeTable::add(const std::string& text, std::uint64_t times) {
    const bool has_room = bytes_ < most_bytes;
    if (by_text_.contains(text) || (has_room && by_text_.size() < most_exact_lines)) {
        const Entry& entry = count(by_text_, text, times);
        lines_[entry.line] = entry.times == 1 ? text : fmt::format("{} ({} times)", text, entry.times);
    } else if (const std::string pattern = pattern_of(text); has_room || by_pattern_.contains(pattern)) {
        const Entry& entry = count(by_pattern_, pattern, times);
        lines_[entry.line] = entry.times == 1 ? text : fmt::format("{} (and {} more like it)", text, entry.times - 1);
    } else {
        const Entry& entry = count(by_pattern_, "", times);
        lines_[entry.line] =
            fmt::format("{} more notices were printed, for which the recording has no room", entry.times);
    }
}

} // namespace pleat

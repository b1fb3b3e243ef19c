#include "platforms/runtimes/jit/perf_map.hpp"

#include "common/text/text.hpp"

#include <charconv>

namespace pleat::jit {
namespace {

constexpr std::size_t longest_line = 4096;

/// Takes a number and the blanks after it off the front.
std::optional<std::uint64_t> take_number(std::string_view& text) {
    if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
    std::uint64_t number = 0;
    const char* const end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data(), end, number, 16);
    if (error != std::errc() || rest == end || (*rest != ' ' && *rest != '\t')) return std::nullopt;
    text = trimmed({rest, end});
    return number;
}

std::optional<Entry> entry_of(std::string_view line) {
    line = trimmed(line);
    const auto begin = take_number(line);
    const auto size = begin ? take_number(line) : std::nullopt;
    if (!begin || !size) return std::nullopt;
    return Entry{*begin, *size, {std::string(line)}};
}

} // namespace

void PerfMapParser::feed(std::string_view bytes, std::vector<Entry>& entries) {
    for (;;) {
        const std::size_t end = bytes.find('\n');
        line_ += bytes.substr(0, std::min(end, longest_line - line_.size()));
        if (end == bytes.npos) return;
        if (auto entry = entry_of(line_)) entries.push_back(std::move(*entry));
        line_.clear();
        bytes.remove_prefix(end + 1);
    }
}

} // namespace pleat::jit

#include "platforms/m68020/host/templates.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/model/focus.hpp"
#include "common/text/text.hpp"
#include "platforms/m68020/protocol.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <unistd.h>

namespace pleat::m68020 {
namespace {

constexpr std::size_t largest_file = 16 << 20;
constexpr std::size_t longest_label = 200;
constexpr std::string_view example = R"($7000,$0EFF,"MOVEQ")";

struct ParsedLine {
    std::vector<Templates::Word> words;
    std::string label;
};

/// Takes `$HEX,` off the front.
u16 take_number(std::string_view& rest) {
    const std::size_t comma = rest.find(',');
    const std::string_view field = trimmed(rest.substr(0, comma));
    u16 number = 0;
    const auto read = std::from_chars(field.data() + 1, field.data() + field.size(), number, 16);
    if (read.ec != std::errc() || read.ptr != field.data() + field.size())
        fail("{} is not a word from $0000 to $FFFF with a comma after it", field.substr(0, longest_label));
    rest = comma == rest.npos ? "" : trimmed(rest.substr(comma + 1));
    return number;
}

ParsedLine parse_line(std::string_view rest) {
    ParsedLine line;
    while (rest.starts_with('$')) {
        const u16 pattern = take_number(rest);
        if (!rest.starts_with('$')) fail("the pattern ${:04X} has no mask", pattern);
        line.words.push_back({pattern, take_number(rest)});
        if (line.words.size() > max_instruction_words) fail("no instruction has over {} words", max_instruction_words);
    }
    if (rest.starts_with('"')) {
        const std::size_t end = rest.find('"', 1);
        if (end == rest.npos) fail("the label has no closing quote");
        rest = trimmed(rest.substr(1, end - 1));
    }
    if (rest.empty() || rest == each_child) fail("the template has no label");
    if (rest.size() > longest_label) fail("the label has over {} characters", longest_label);
    line.label = rest;
    return line;
}

/// Takes one line off the front, whichever system ended it.
std::string_view take_line(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    return line;
}

} // namespace

Templates Templates::find(const std::string& file) {
    std::string path = file;
    for (const char* const here : {"ISAN.config", "isan.config"})
        if (path.empty() && access(here, F_OK) == 0) path = here;
    if (path.empty()) path = installed_file("share/pleat/ISAN.config");
    return {path, read_whole_file(path, largest_file)};
}

Templates::Templates(const std::string& file, std::string_view text) : file_(file) {
    if (text.find('\0') != text.npos) fail("{} is not plain text; if it is UTF-16, save it as UTF-8", file);
    if (constexpr std::string_view order_mark = "\xef\xbb\xbf"; text.starts_with(order_mark))
        text.remove_prefix(order_mark.size());
    std::map<std::string, std::size_t> places;
    for (int number = 1; !text.empty(); ++number) {
        const std::string_view line = trimmed(take_line(text));
        if (!line.starts_with('$')) continue;
        try {
            if (templates_.size() == opcode_count) fail("there are more than {} templates", opcode_count);
            ParsedLine parsed = parse_line(line);
            const auto [place, is_new] = places.try_emplace(parsed.label, labels_.size());
            if (is_new) labels_.push_back({parsed.label});
            labels_[place->second].needs_code |= parsed.words.size() > 1;
            templates_.push_back({std::move(parsed.words), place->second});
        } catch (const Error& error) {
            fail("{}:{}: {}; a template looks like {}", file, number, error.what(), example);
        }
    }
    if (templates_.empty()) fail("{} holds no template; each is a line like {}", file, example);
}

bool Templates::need_code() const { return std::ranges::any_of(labels_, &Label::needs_code); }

std::vector<std::size_t> Templates::match(std::span<const u16> code) const {
    const auto fits = [](Word word, u16 actual) { return ((word.pattern ^ actual) & ~word.ignored) == 0; };
    std::vector<std::size_t> found;
    for (const auto& [words, label] : templates_)
        if (words.size() <= code.size() && std::equal(words.begin(), words.end(), code.begin(), fits))
            found.push_back(label);
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
}

} // namespace pleat::m68020

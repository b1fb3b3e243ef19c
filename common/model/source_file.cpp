#include "common/model/source_file.hpp"

#include "common/leb128.hpp"
#include "common/text/text.hpp"

#include <boost/locale/utf.hpp>

namespace pleat {
namespace {

namespace utf = boost::locale::utf;

constexpr std::size_t tab_width = 8;

void append_number(std::string& data, std::uint64_t number) {
    char bytes[leb128::longest];
    char* end = bytes;
    leb128::put(end, number);
    data.append(bytes, end);
}

std::size_t take_at_most(std::string_view& data, std::size_t most) {
    const std::uint64_t number = leb128::take(data);
    if (number > most) fail("{} is out of range", number);
    return number;
}

std::uint32_t take_line(std::string_view& data) { return static_cast<std::uint32_t>(take_at_most(data, UINT32_MAX)); }

SourceFile take_file(std::string_view& data) {
    SourceFile file;
    for (std::string* const text : {&file.name, &file.host, &file.note, &file.text}) *text = leb128::take_bytes(data);
    file.state = static_cast<SourceFile::State>(take_at_most(data, SourceFile::state_names.size() - 1));
    if (take_at_most(data, 1) == 1) {
        for (SourceFile::Loop& loop : file.loops.emplace(take_at_most(data, SourceFile::most_loops))) {
            loop.node.resize(take_at_most(data, SourceFile::deepest_loop));
            for (std::string& name : loop.node) name = leb128::take_bytes(data);
            loop.first_line = take_line(data);
            loop.last_line = take_line(data);
        }
    }
    while (!data.empty()) {
        auto& instructions = file.instructions[take_line(data)];
        instructions.resize(take_at_most(data, SourceFile::most_instructions));
        for (SourceFile::Instruction& instruction : instructions) {
            instruction.address = leb128::take(data);
            instruction.procedure = leb128::take_bytes(data);
            instruction.text = leb128::take_bytes(data);
        }
    }
    return file;
}

/// Unicode's embeddings, overrides and isolates, and its two separators of lines.
bool reorders_text(utf::code_point code) {
    return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::string shown_line(std::string_view line) {
    std::string shown;
    std::size_t column = 0;
    for (auto at = line.begin(); at != line.end();) {
        if (column >= longest_shown_line) return shown + "…";
        auto next = at;
        const utf::code_point code = utf::utf_traits<char>::decode(next, line.end());
        if (code == utf::illegal || code == utf::incomplete) next = at + 1;
        const std::string_view character(at, next);
        std::string form = code == '\t' ? std::string(tab_width - column % tab_width, ' ') : printable(character);
        if (reorders_text(code)) {
            form.clear();
            for (const char byte : character) form += printable({&byte, 1});
        }
        column += form == character ? 1 : form.size();
        shown += form;
        at = next;
    }
    return shown;
}

} // namespace

std::string SourceFile::warning() const {
    if (state == State::current) return {};
    if (state == State::unchecked) return fmt::format("Whether this text is what ran is not known: {}.", note);
    const std::string remedy = "PLEAT_SOURCE_PATH can name a folder that has";
    if (state == State::changed)
        return fmt::format("This file has changed, so its lines may not fit the figures: {}. {} the old one.", note,
                           remedy);
    return fmt::format("The text cannot be had{}: {}. {} it.", host.empty() ? "" : " from " + host, note, remedy);
}

std::string SourceFile::pack() const {
    std::string data;
    for (const std::string* const one : {&name, &host, &note, &text}) leb128::append_bytes(data, *one);
    append_number(data, static_cast<std::uint64_t>(state));
    append_number(data, loops ? 1 : 0);
    if (loops) {
        append_number(data, loops->size());
        for (const Loop& loop : *loops) {
            append_number(data, loop.node.size());
            for (const std::string& node : loop.node) leb128::append_bytes(data, node);
            append_number(data, loop.first_line);
            append_number(data, loop.last_line);
        }
    }
    for (const auto& [line, of_line] : instructions) {
        append_number(data, line);
        append_number(data, of_line.size());
        for (const Instruction& instruction : of_line) {
            append_number(data, instruction.address);
            leb128::append_bytes(data, instruction.procedure);
            leb128::append_bytes(data, instruction.text);
        }
    }
    return data;
}

SourceFile SourceFile::unpack(std::string_view data) {
    try {
        return take_file(data);
    } catch (const Error&) {
        fail("a source file is damaged");
    }
}

std::vector<MarkedLoop> marked_loops(std::vector<SourceFile::Loop> loops) {
    std::ranges::stable_sort(loops, {}, &SourceFile::Loop::first_line);
    std::vector<MarkedLoop> marked;
    for (const SourceFile::Loop& loop : loops) {
        if (marked.empty() || marked.back().first_line != loop.first_line) marked.push_back({loop.first_line});
        marked.back().last_line = std::max({marked.back().last_line, loop.first_line, loop.last_line});
        if (std::ranges::count(marked.back().nodes, loop.node) == 0) marked.back().nodes.push_back(loop.node);
    }
    std::vector<std::uint32_t> open; // the last line at each depth
    for (MarkedLoop& loop : marked) {
        while (!open.empty() && open.back() < loop.first_line) open.pop_back();
        loop.depth = open.size();
        open.push_back(loop.last_line);
    }
    return marked;
}

std::vector<std::string> shown_lines(std::string_view text) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    std::vector<std::string> lines;
    while (!text.empty() && lines.size() < most_shown_lines) {
        const auto end = std::ranges::find_if(text, [](char one) { return one == '\n' || one == '\r'; });
        lines.push_back(shown_line({text.begin(), end}));
        text = {end, text.end()};
        text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    }
    return lines;
}

} // namespace pleat

#include "common/focus.hpp"

#include "common/error.hpp"
#include "common/text.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <strings.h>
#include <utility>

// Names are read as a person would read them: a comma or slash inside brackets, or in `operator/`, belongs to the
// name. Where that reading would be wrong, a backslash makes the next character plain, and `\xHH` is a byte.
namespace pleat {
namespace {

constexpr std::size_t machine_index = 0;
constexpr std::size_t procedure_index = 2;
constexpr std::size_t opcode_index = 3;
constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view blanks = " \t\r\n";
constexpr std::string_view escapable = "\\,/<>()@* ";
constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// A piece of a name, beside a copy in which each character that cannot be punctuation is an underscore.
struct Piece {
    std::string_view text;
    std::string_view shape;

    Piece part(std::size_t from, std::size_t length = nowhere) const {
        return {text.substr(from, length), shape.substr(from, length)};
    }
    Piece trimmed() const {
        const std::size_t from = shape.find_first_not_of(blanks);
        return from == nowhere ? Piece{} : part(from, shape.find_last_not_of(blanks) + 1 - from);
    }
};

void unescape(std::string_view typed, std::string& text, std::string& shape) {
    while (!typed.empty()) {
        std::size_t length = 1;
        char character = typed[0];
        unsigned char byte = 0;
        if (typed.size() >= 4 && typed.starts_with("\\x") &&
            std::from_chars(&typed[2], &typed[2] + 2, byte, 16).ptr == &typed[2] + 2 && byte != 0) {
            length = 4;
            character = static_cast<char>(byte);
        } else if (typed.size() >= 2 && typed[0] == '\\' && escapable.find(typed[1]) != nowhere) {
            length = 2;
            character = typed[1];
        }
        text += character;
        shape += length == 1 ? character : '_';
        typed.remove_prefix(length);
    }
}

bool after_operator(std::string_view shape, std::size_t at) { return shape.substr(0, at).ends_with("operator"); }

/// Blots out whatever stands between matching brackets.
void hide_bracketed(std::string& shape, std::size_t from, std::size_t to) {
    std::vector<std::size_t> open;
    std::vector<std::pair<std::size_t, std::size_t>> outermost;
    for (std::size_t at = from; at < to; ++at) {
        const char character = shape[at];
        if (character == '(' || (character == '<' && !after_operator(shape, at))) {
            open.push_back(at);
        } else if (!open.empty() && character == (shape[open.back()] == '(' ? ')' : '>')) {
            while (!outermost.empty() && outermost.back().first > open.back()) outermost.pop_back();
            outermost.emplace_back(open.back(), at);
            open.pop_back();
        }
    }
    for (const auto& [opening, closing] : outermost) std::fill(&shape[opening + 1], &shape[closing], '_');
}

std::optional<std::size_t> find_hierarchy(std::string_view word) {
    for (std::size_t index = 0; const std::string_view name : hierarchy_names) {
        if (word.size() == name.size() && strncasecmp(word.data(), name.data(), name.size()) == 0) return index;
        ++index;
    }
    return std::nullopt;
}

Piece first_word(Piece piece) { return piece.part(0, piece.shape.find_first_of("/,")).trimmed(); }

/// The comma that ends a hierarchy's nodes. One before a misspelt hierarchy counts, so that it gets a clear error.
std::size_t end_of_nodes(Piece nodes, std::size_t hierarchy) {
    for (std::size_t comma = nodes.shape.find(','); comma != nowhere; comma = nodes.shape.find(',', comma + 1)) {
        const Piece rest = nodes.part(comma + 1);
        const std::string_view word = first_word(rest).shape;
        const bool misspelt = !word.empty() && word.find_first_not_of(letters) == nowhere &&
                              rest.trimmed().shape.substr(word.size()).starts_with('/');
        if (find_hierarchy(word) || (misspelt && hierarchy != opcode_index)) return comma;
    }
    return nowhere;
}

/// The slash between a process and its thread, or a library and its procedure.
std::size_t level_separator(std::string_view shape, std::size_t hierarchy) {
    if (hierarchy == machine_index || hierarchy == opcode_index) return nowhere;
    const std::size_t slash = shape.find('/');
    if (slash == nowhere || shape.starts_with("*/")) return slash;
    if (hierarchy == procedure_index) return after_operator(shape, slash) ? nowhere : slash;
    const std::size_t host = shape.find('@');
    return host == nowhere ? slash : shape.find('/', host);
}

Path read_nodes(Piece nodes, std::size_t hierarchy) {
    const std::size_t slash = level_separator(nodes.shape, hierarchy);
    Path path;
    for (const Piece node : {nodes.part(0, slash), slash == nowhere ? Piece{} : nodes.part(slash + 1)})
        if (const std::string_view text = node.trimmed().text; !text.empty()) path.emplace_back(text);
    return path;
}

std::string escaped(const Path& path, std::size_t level) {
    const std::string& node = path[level];
    std::string marked;
    for (std::size_t at = 0; at < node.size(); ++at) {
        const bool outer_blank = node[at] == ' ' && (at == 0 || at + 1 == node.size());
        if (std::string_view("\\,/<>()").find(node[at]) != nowhere || outer_blank || (node[at] == '@' && level > 0))
            marked += '\\';
        marked += node[at];
    }
    if (level + 1 < path.size() && marked.ends_with("operator")) marked.replace(marked.size() - 1, 1, "\\x72");
    return printable(marked);
}

bool reads_as(const std::string& name, const Focus& focus) {
    try {
        return Focus::parse(name) == focus;
    } catch (const Error&) {
        return false;
    }
}

/// Shows the refined hierarchies and the first `always_shown`, plainly unless that would be misread.
std::string write(const Focus& focus, std::size_t always_shown) {
    const auto join = [&](auto&& write_node) {
        std::string name;
        for (std::size_t hierarchy = 0; hierarchy < hierarchy_names.size(); ++hierarchy) {
            const Path& path = focus[hierarchy];
            if (path.empty() && hierarchy >= always_shown) continue;
            name.append(name.empty() ? "" : ",").append(hierarchy_names[hierarchy]);
            for (std::size_t level = 0; level < path.size(); ++level) name.append("/").append(write_node(path, level));
        }
        return always_shown > 0 ? "<" + name + ">" : name;
    };
    bool doubtful = false;
    std::string plain = join([&](const Path& path, std::size_t level) {
        const std::string& node = path[level];
        doubtful |= node.find_first_of(level == 0 ? "\\,/<( " : "\\,/<( @") != nowhere || node.ends_with("operator");
        return printable(node);
    });
    return !doubtful || reads_as(plain, focus) ? plain : join(escaped);
}

} // namespace

Focus Focus::parse(std::string_view typed) {
    std::string text;
    std::string shape;
    unescape(typed, text, shape);
    Piece rest = Piece{text, shape}.trimmed();
    if (rest.shape.starts_with('<')) {
        if (!rest.shape.ends_with('>')) fail("the focus \"{}\" lacks its closing >", printable(typed));
        rest = rest.part(1, rest.shape.size() - 2).trimmed();
    }
    Focus focus;
    if (rest.text.empty()) return focus;
    const auto offset = static_cast<std::size_t>(rest.shape.data() - shape.data());
    hide_bracketed(shape, offset, offset + rest.shape.size());

    std::array<bool, hierarchy_names.size()> seen{};
    while (!rest.text.empty()) {
        const Piece word = first_word(rest);
        const std::optional<std::size_t> hierarchy = find_hierarchy(word.shape);
        if (!hierarchy)
            fail("\"{}\" is not a hierarchy: a focus is made of Machine, Process, Procedure and Opcode, as in "
                 "Machine/HOST,Procedure/main",
                 printable(word.text));
        if (std::exchange(seen[*hierarchy], true))
            fail("the focus \"{}\" names {} twice: give one node of each hierarchy", printable(typed),
                 hierarchy_names[*hierarchy]);
        std::size_t end = rest.shape.find_first_of("/,");
        if (end != nowhere && rest.shape[end] == '/') {
            rest = rest.part(end + 1);
            end = end_of_nodes(rest, *hierarchy);
            focus[*hierarchy] = read_nodes(rest.part(0, end), *hierarchy);
        }
        rest = end == nowhere ? Piece{} : rest.part(end + 1).trimmed();
    }
    return focus;
}

std::string Focus::name(bool with_opcode) const { return write(*this, with_opcode ? opcode_index + 1 : opcode_index); }

std::string Focus::brief_name() const { return write(*this, 0); }

bool Focus::has_wildcard() const {
    for (const Path* path : {&machine, &process, &procedure, &opcode})
        if (std::find(path->begin(), path->end(), each_child) != path->end()) return true;
    return false;
}

bool matches(const Path& pattern, const Path& path) {
    return std::equal(
        pattern.begin(), pattern.end(), path.begin(), path.end(),
        [](const std::string& wanted, const std::string& node) { return wanted == each_child || wanted == node; });
}

bool matches(const Focus& pattern, const Focus& focus) {
    return matches(pattern.procedure, focus.procedure) && matches(pattern.process, focus.process) &&
           matches(pattern.machine, focus.machine) && matches(pattern.opcode, focus.opcode);
}

} // namespace pleat

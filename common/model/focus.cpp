#include "common/model/focus.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>

// Names are read as a person would read them: a comma or slash inside brackets, or in `operator/`, belongs to the
// name. Where that reading would be wrong, a backslash makes the next character plain, and `\xHH` is a byte.
namespace pleat {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view blanks = " \t\r\n";
constexpr std::string_view escapable = "\\,/<>()@* ";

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

/// A focus as typed, without its escapes and its outer brackets.
class TypedFocus {
public:
    explicit TypedFocus(std::string_view typed) {
        unescape(typed, text_, shape_);
        body_ = Piece{text_, shape_}.trimmed();
        if (body_.shape.starts_with('<')) {
            if (!body_.shape.ends_with('>')) fail("the focus \"{}\" lacks its closing >", printable(typed));
            body_ = body_.part(1, body_.shape.size() - 2).trimmed();
        }
        if (body_.text.empty()) return;
        const auto offset = static_cast<std::size_t>(body_.shape.data() - shape_.data());
        hide_bracketed(shape_, offset, offset + body_.shape.size());
    }
    TypedFocus(const TypedFocus&) = delete;

    Piece body() const { return body_; }

private:
    std::string text_;
    std::string shape_;
    Piece body_;
};

/// Where slashes separate a hierarchy's levels.
enum class Levels : std::uint8_t { machine, process, procedure, one, file, any };

struct Syntax {
    std::string_view hierarchy;
    Levels levels;
};

std::optional<Syntax> find_hierarchy(std::string_view word, const Hierarchies& declared) {
    for (std::size_t index = 0; index < basic_hierarchies.size(); ++index)
        if (equal_in_any_case(word, basic_hierarchies[index]))
            return Syntax{basic_hierarchies[index], static_cast<Levels>(index)};
    if (const Hierarchy* const further = declared.find(word))
        return Syntax{further->name, further->flat ? Levels::one : further->of_files ? Levels::file : Levels::any};
    return std::nullopt;
}

Piece first_word(Piece piece) { return piece.part(0, piece.shape.find_first_of("/,")).trimmed(); }

/// The comma that ends a hierarchy's nodes. One before a misspelt hierarchy counts, so that it gets a clear error.
std::size_t end_of_nodes(Piece nodes, Levels levels, const Hierarchies& declared) {
    for (std::size_t comma = nodes.shape.find(','); comma != nowhere; comma = nodes.shape.find(',', comma + 1)) {
        const Piece rest = nodes.part(comma + 1);
        const std::string_view word = first_word(rest).shape;
        const bool misspelt = is_hierarchy_name(word) && rest.trimmed().shape.substr(word.size()).starts_with('/');
        if (find_hierarchy(word, declared) || (misspelt && levels != Levels::one && levels != Levels::file))
            return comma;
    }
    return nowhere;
}

/// The last slash, if a number or `*` follows it.
std::size_t end_of_file(std::string_view shape) {
    const std::size_t slash = shape.rfind('/');
    const std::string_view last = trimmed(shape.substr(slash + 1));
    return last == each_child || last.find_first_not_of("0123456789") == nowhere ? slash : nowhere;
}

/// The slash that ends the first of these nodes.
std::size_t level_separator(std::string_view shape, Levels levels) {
    if (levels == Levels::machine || levels == Levels::one) return nowhere;
    if (levels == Levels::file) return end_of_file(shape);
    const std::size_t slash = shape.find('/');
    if (slash == nowhere || shape.starts_with("*/")) return slash;
    if (levels == Levels::procedure) return after_operator(shape, slash) ? nowhere : slash;
    if (levels == Levels::any) return after_operator(shape, slash) ? shape.find('/', slash + 1) : slash;
    const std::size_t host = shape.find('@');
    return host == nowhere ? slash : shape.find('/', host);
}

Path read_nodes(Piece nodes, Levels levels) {
    Path path;
    while (true) {
        const std::size_t slash = level_separator(nodes.shape, levels);
        if (const std::string_view text = nodes.part(0, slash).trimmed().text; !text.empty()) path.emplace_back(text);
        if (slash == nowhere) return path;
        nodes = nodes.part(slash + 1);
        if (levels != Levels::any) levels = Levels::one;
    }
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

bool reads_as(const std::string& name, const Focus& focus, const Hierarchies& declared) {
    try {
        if (focus.further.empty()) return Focus::parse(name, declared) == focus;
        // Of a hierarchy that the caller has not declared, only the name is known.
        Hierarchies known = declared;
        for (const auto& [hierarchy, path] : focus.further)
            if (!known.find(hierarchy)) known.declare({hierarchy});
        return Focus::parse(name, known) == focus;
    } catch (const Error&) {
        return false;
    }
}

/// Writes nodes plainly, unless that would be misread.
std::string write(const Focus& focus, const Hierarchies& declared, bool in_full) {
    const std::vector<std::string_view> hierarchies = focus.named_hierarchies(declared);
    const auto join = [&](auto&& write_node) {
        std::string name;
        for (const std::string_view hierarchy : hierarchies) {
            const Path& path = focus.path(hierarchy);
            if (path.empty() && !in_full) continue;
            name.append(name.empty() ? "" : ",").append(hierarchy);
            for (std::size_t level = 0; level < path.size(); ++level) name.append("/").append(write_node(path, level));
        }
        return in_full ? "<" + name + ">" : name;
    };
    bool doubtful = false;
    std::string plain = join([&](const Path& path, std::size_t level) {
        const std::string& node = path[level];
        doubtful |= node.find_first_of(level == 0 ? "\\,/<( " : "\\,/<( @") != nowhere || node.ends_with("operator");
        return printable(node);
    });
    return !doubtful || reads_as(plain, focus, declared) ? plain : join(escaped);
}

bool has_wildcard_node(const Path& path) { return std::ranges::any_of(path, is_wildcard); }

std::size_t basic_place(std::string_view hierarchy) {
    return std::ranges::find(basic_hierarchies, hierarchy) - basic_hierarchies.begin();
}

} // namespace

Focus Focus::parse(std::string_view text, const Hierarchies& declared) {
    const TypedFocus typed(text);
    Focus focus;
    std::set<std::string_view> seen;
    for (Piece rest = typed.body(); !rest.text.empty();) {
        const Piece word = first_word(rest);
        const std::optional<Syntax> syntax = find_hierarchy(word.shape, declared);
        if (!syntax)
            fail("\"{}\" is not a hierarchy: a focus is made of {}, as in Machine/HOST,Procedure/main",
                 printable(word.text), listed(declared.measured_names()));
        if (seen.contains(syntax->hierarchy))
            fail("the focus \"{}\" names {} twice: give one node of each hierarchy", printable(text),
                 syntax->hierarchy);
        seen.insert(syntax->hierarchy);
        std::size_t end = rest.shape.find_first_of("/,");
        if (end != nowhere && rest.shape[end] == '/') {
            rest = rest.part(end + 1);
            end = end_of_nodes(rest, syntax->levels, declared);
            focus.set_path(syntax->hierarchy, read_nodes(rest.part(0, end), syntax->levels));
        }
        rest = end == nowhere ? Piece{} : rest.part(end + 1).trimmed();
    }
    return focus;
}

bool Focus::may_name_further_hierarchy(std::string_view text) {
    const TypedFocus typed(text);
    for (Piece rest = typed.body();;) {
        const std::string_view word = first_word(rest).shape;
        if (can_name_further_hierarchy(word)) return true;
        const std::size_t comma = rest.shape.find(',');
        if (comma == nowhere) return false;
        rest = rest.part(comma + 1);
    }
}

Focus Focus::of(std::string_view hierarchy, Path path) {
    Focus focus;
    focus.set_path(hierarchy, std::move(path));
    return focus;
}

std::string Focus::name(const Hierarchies& declared) const { return write(*this, declared, true); }

std::string Focus::brief_name(const Hierarchies& declared) const { return write(*this, declared, false); }

std::vector<std::string_view> Focus::named_hierarchies(const Hierarchies& declared) const {
    std::vector<std::string_view> names(basic_hierarchies.begin(), basic_hierarchies.end());
    for (const auto& [hierarchy, nodes] : further) names.emplace_back(hierarchy);
    for (const Hierarchy& hierarchy : declared.all())
        if (hierarchy.always_named && !further.contains(hierarchy.name)) names.emplace_back(hierarchy.name);
    std::sort(names.begin() + basic_hierarchies.size(), names.end());
    return names;
}

bool Focus::has_wildcard() const {
    return has_wildcard_node(machine) || has_wildcard_node(process) || has_wildcard_node(procedure) ||
           std::ranges::any_of(further, has_wildcard_node, &Refinement::value_type::second);
}

const Path& Focus::path(std::string_view hierarchy) const {
    static const Path root;
    if (const std::size_t place = basic_place(hierarchy); place < basic_hierarchies.size()) return (*this)[place];
    const auto found = further.find(hierarchy);
    return found == further.end() ? root : found->second;
}

void Focus::set_path(std::string_view hierarchy, Path path) {
    if (const std::size_t place = basic_place(hierarchy); place < basic_hierarchies.size())
        (*this)[place] = std::move(path);
    else if (path.empty())
        further.erase(std::string(hierarchy));
    else
        further.insert_or_assign(std::string(hierarchy), std::move(path));
}

Focus with_tails(Focus focus, const Hierarchies& declared) {
    for (auto& [name, path] : focus.further) {
        const Hierarchy* const hierarchy = declared.find(name);
        std::string& file = path.front();
        if (!hierarchy || !hierarchy->of_files || file.starts_with('/') || is_wildcard(file)) continue;
        file = "*/" + file.substr(file.starts_with("./") ? 2 : 0);
    }
    return focus;
}

bool node_matches(std::string_view pattern, std::string_view node) {
    if (pattern == each_child || pattern == node) return true;
    return is_wildcard(pattern) && (node.ends_with(pattern.substr(1)) || node == pattern.substr(2));
}

bool matches(const Path& pattern, const Path& path) { return std::ranges::equal(pattern, path, node_matches); }

bool matches(const Refinement& pattern, const Refinement& refinement) {
    return std::ranges::equal(pattern, refinement, [](const auto& wanted, const auto& node) {
        return wanted.first == node.first && matches(wanted.second, node.second);
    });
}

bool matches(const Focus& pattern, const Focus& focus) {
    return matches(pattern.procedure, focus.procedure) && matches(pattern.process, focus.process) &&
           matches(pattern.machine, focus.machine) && matches(pattern.further, focus.further);
}

} // namespace pleat

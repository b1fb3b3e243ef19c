#include "platforms/elf/names.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#define HAVE_DECL_BASENAME 1 // or libiberty declares it against glibc's own
#include <libiberty/demangle.h>

namespace pleat {
namespace {

constexpr std::size_t longest_name = 8192; // the demangler's stack grows with the name; the wire has a bound too
constexpr std::string_view fortran_module = "_MOD_";
constexpr auto none = std::string_view::npos;

constexpr std::string_view split_suffixes[] = {".part.", "._omp_", ".omp_outlined", "._loopfn"};
/// What runs when a coroutine is resumed or destroyed. GCC has the first two, LLVM all but the first.
constexpr std::string_view coroutine_suffixes[] = {".actor", ".destroy", ".resume", ".cleanup", ".__await_suspend"};

constexpr std::string_view digits = "0123456789";
constexpr std::string_view ocaml_prefix = "caml";

/// A module's name follows the prefix. The runtime's own functions go on with an underscore.
bool is_ocaml(std::string_view name) {
    return name.starts_with(ocaml_prefix) && name.size() > ocaml_prefix.size() &&
           std::isupper(static_cast<unsigned char>(name[ocaml_prefix.size()])) &&
           (name.find("__") != none || name.find_first_of(".$") != none);
}

/// Without the number that OCaml adds to each function's name.
std::string_view without_stamp(std::string_view name) {
    const std::size_t last = name.find_last_not_of(digits);
    return last + 1 < name.size() && name[last] == '_' ? name.substr(0, last) : name;
}

/// `Series.fib` for `camlSeries__fib_267`, and for `camlSeries.fib_267` and `camlSeries$fib_267` of later releases.
std::string ocaml_name(std::string_view name) {
    name = without_stamp(name).substr(ocaml_prefix.size());
    std::string text;
    bool in_module = true; // the names of modules start with a capital
    while (!name.empty()) {
        unsigned code = 0;
        const std::string_view escape = name.substr(name.starts_with("$$") ? 2 : 1, 2);
        const bool is_escaped = name[0] == '$' && escape.size() == 2 &&
                                std::from_chars(escape.begin(), escape.end(), code, 16).ptr == escape.end() &&
                                code < 0x80 && std::ispunct(static_cast<int>(code));
        if (is_escaped) {
            text += static_cast<char>(code);
            name.remove_prefix(static_cast<std::size_t>(escape.end() - name.begin()));
        } else if (name[0] == '$' || name[0] == '.' || (in_module && name.starts_with("__"))) {
            text += '.';
            name.remove_prefix(name[0] == '_' ? 2 : 1);
            // dune puts a program's modules into Dune__exe.
            in_module = !name.empty() && (std::isupper(static_cast<unsigned char>(name[0])) || text == "Dune.");
        } else {
            text += name[0];
            name.remove_prefix(1);
        }
    }
    constexpr std::string_view dune = "Dune.exe.";
    return text.starts_with(dune) ? text.substr(dune.size()) : text;
}

/// Where the hash of a name in Rust's older mangling begins.
std::size_t rust_hash_start(std::string_view name) {
    constexpr std::size_t length = 19; // "17h" and sixteen digits, before the closing E
    const std::size_t hash = name.rfind("17h");
    const bool fits = name.starts_with("_ZN") && hash != none && hash + length < name.size();
    return fits && name[hash + length] == 'E' ? hash : none;
}

/// Where suffixes such as `.constprop.0` begin. Rust, OCaml, Fortran's submodules and GCC's unnamed types have dots of
/// their own.
std::size_t suffix_start(std::string_view name) {
    if (name.find('.') == none || is_ocaml(name)) return name.size();
    std::size_t stem = 1;
    if (const auto hash = rust_hash_start(name); hash != none)
        stem = hash;
    else if (const auto unnamed = name.rfind("._anon_"); name.starts_with("_Z") && unnamed != none)
        stem = unnamed + 1;
    else if (const auto separator = name.find(fortran_module); name.starts_with("__") && separator != none)
        stem = separator;
    return std::min(name.find('.', stem), name.size());
}

bool is_mangled(std::string_view name) { return name.starts_with("_Z") || name.starts_with("_R"); }

std::optional<std::string> demangled(const std::string& name) {
    if (!is_mangled(name)) return std::nullopt;
    char* text = rust_demangle(name.c_str(), DMGL_NO_OPTS);
    if (!text) text = cplus_demangle_v3(name.c_str(), DMGL_NO_RECURSE_LIMIT);
    if (!text) return std::nullopt;
    std::string result = text;
    std::free(text);
    for (std::size_t tag = 0; (tag = result.find("[abi:", tag)) != none && result.find(']', tag) != none;)
        result.erase(tag, result.find(']', tag) + 1 - tag);
    result.resize(std::min(result.size(), longest_name));
    return result;
}

bool in_identifier(char letter) {
    const auto code = static_cast<unsigned char>(letter);
    return std::isalnum(code) || letter == '_' || code >= 0x80;
}

} // namespace

std::string source_name(std::string_view linker_name, Dialect dialect) {
    linker_name = linker_name.substr(0, longest_name);
    if (dialect == Dialect::go) return std::string(linker_name);
    linker_name = linker_name.substr(0, linker_name.find('@', 1));
    if (is_ocaml(linker_name)) return ocaml_name(linker_name);
    std::string name(stem_of(linker_name));
    if (auto text = demangled(name)) return std::move(*text);
    if (const auto separator = name.find(fortran_module, 2); name.starts_with("__") && separator != none)
        return name.substr(2, std::min(separator, name.find('.')) - 2) +
               "::" + name.substr(separator + fortran_module.size());
    if (dialect == Dialect::fortran && name.ends_with('_') && !name.starts_with('_') &&
        std::ranges::none_of(name, [](unsigned char letter) { return std::isupper(letter); }))
        name.pop_back();
    return name;
}

Function::Role role_of(std::string_view linker_name, Dialect dialect) {
    if (dialect == Dialect::go) return Function::Role::entry;
    const std::string_view suffixes = linker_name.substr(suffix_start(linker_name));
    if (suffixes.empty()) return Function::Role::entry;
    if (suffixes.find(".cold") != none) return Function::Role::cold;
    const auto is_in = [&](std::string_view piece) { return suffixes.find(piece) != none; };
    const bool outlined = std::ranges::any_of(split_suffixes, is_in) || std::ranges::any_of(coroutine_suffixes, is_in);
    return outlined ? Function::Role::outlined : Function::Role::entry;
}

std::string_view stem_of(std::string_view linker_name) { return linker_name.substr(0, suffix_start(linker_name)); }

std::string_view closure_family(std::string_view linker_name) {
    if (is_ocaml(linker_name)) return without_stamp(linker_name);
    if (!linker_name.starts_with("_ZN") || linker_name.find("$u7b$$u7b$") == none) return {}; // {{
    return linker_name.substr(0, rust_hash_start(linker_name));
}

int obscurity(std::string_view linker_name) {
    if (linker_name.starts_with("_Z")) return 0;
    for (const std::string_view twin : {"PMPI_", "pmpi_", "ompi_"}) // MPI's own names are the weak aliases
        if (linker_name.starts_with(twin)) return 1;
    return static_cast<int>(std::min(linker_name.find_first_not_of('_'), linker_name.size()));
}

std::string_view literal_part(std::string_view name) {
    // The C++ ABI abbreviates these, and spells operators and template arguments in codes.
    constexpr std::array<std::string_view, 10> abbreviated{"std",      "allocator",     "string",  "basic_string",
                                                           "istream",  "basic_istream", "ostream", "basic_ostream",
                                                           "iostream", "basic_iostream"};
    if (const auto last = name.find_last_not_of(digits); last != none && name[last] == '#') // a closure's number
        name = name.substr(0, last);
    std::string_view part;
    int depth = 0;
    for (std::size_t at = 0; at < name.size();) {
        if (!in_identifier(name[at])) {
            if (name[at] == ' ' && depth == 0) return {}; // "virtual thunk to ...", "TLS init function for ..."
            depth += std::string_view("<({[").find(name[at]) != none;
            depth -= std::string_view(">)}]").find(name[at]) != none && (at == 0 || name[at - 1] != '-');
            ++at;
            continue;
        }
        const std::size_t begin = at;
        while (at < name.size() && in_identifier(name[at])) ++at;
        const std::string_view word = name.substr(begin, at - begin);
        if (word == "operator" && word.size() < name.size()) break;
        const bool ascii = std::ranges::all_of(word, [](unsigned char letter) { return letter < 0x80; });
        const bool coded = name.starts_with("std::") && std::ranges::count(abbreviated, word) > 0;
        if (depth == 0 && ascii && !coded) part = word;
    }
    return part;
}

bool holds_part(std::string_view linker_name, std::string_view part) {
    if (part.empty()) return true;
    if (is_ocaml(linker_name)) return linker_name.find(part) != none;
    const auto letter_at = [&](std::size_t at) -> unsigned char {
        return at < linker_name.size() ? linker_name[at] : 0;
    };
    // In a mangled name a word follows its length, and anything may follow the word.
    const bool mangled = is_mangled(linker_name);
    for (std::size_t at = 0; (at = linker_name.find(part, at)) != none; ++at)
        if (!std::isalpha(letter_at(at - 1)) && (mangled || !std::isalnum(letter_at(at + part.size())))) return true;
    return false;
}

} // namespace pleat

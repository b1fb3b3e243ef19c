#include "platforms/elf/function_table.hpp"

#include "platforms/elf/machine.hpp"

#include <algorithm>
#include <boost/sort/spreadsort/integer_sort.hpp>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace pleat {
namespace {

using Role = Function::Role;

/// Evidence that a function starts here: a symbol, an unwind entry or a PLT section.
struct Candidate {
    /// The most telling first.
    enum class Kind : std::uint8_t { plt, resolver, symbol, frame, label };

    LinkAddress address{};
    std::string_view name;
    std::uint32_t size = 0;
    Kind kind = Kind::symbol;
    Role role = Role::entry;
    std::uint8_t binding_rank = 0; ///< among aliases; lower is better
};

std::uint32_t narrowed(std::uint64_t size) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(size, UINT32_MAX));
}

void add_symbols(const ElfFile& file, const SymbolTable& table, Dialect dialect, std::vector<Candidate>& candidates) {
    for (const Elf64_Sym& symbol : table.symbols) {
        const int type = ELF64_ST_TYPE(symbol.st_info), binding = ELF64_ST_BIND(symbol.st_info);
        if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
        if (symbol.st_shndx == SHN_UNDEF || !file.is_code(LinkAddress(symbol.st_value))) continue;
        const std::string_view name = table.name(symbol);
        if (name.empty()) continue;
        const auto kind = type == STT_FUNC     ? Candidate::Kind::symbol
                          : type == STT_NOTYPE ? Candidate::Kind::label
                                               : Candidate::Kind::resolver;
        const int binding_rank = table.superseded(symbol) ? 3 : binding == STB_LOCAL ? 2 : binding == STB_WEAK ? 1 : 0;
        candidates.push_back({LinkAddress(symbol.st_value), name.substr(0, name.find('@', 1)), narrowed(symbol.st_size),
                              kind, role_of(name, dialect), static_cast<std::uint8_t>(binding_rank)});
    }
}

std::vector<Candidate> gather_candidates(const ElfFile& file, std::span<const SymbolTable> symbols,
                                         const UnwindTables& unwinding, Dialect dialect, const RuntimeTable* runtime) {
    const std::vector<FrameRange> ranges = unwinding.ranges();
    std::size_t expected = ranges.size() + file.sections().size();
    for (const SymbolTable& table : symbols) expected += table.symbols.size();
    std::vector<Candidate> candidates;
    candidates.reserve(expected);

    for (const SymbolTable& table : symbols) add_symbols(file, table, dialect, candidates);
    if (runtime && file.static_symbols().symbols.empty())
        for (const auto& [address, size, name] : runtime->functions()) candidates.push_back({address, name, size});
    for (const FrameRange& range : ranges) {
        const Role role = range.signal_return ? Role::stub : range.inherits_frame ? Role::cold : Role::entry;
        candidates.push_back({range.begin, {}, narrowed(range.size), Candidate::Kind::frame, role});
    }
    for (const auto& [name, header, bytes] : file.sections())
        if ((name.starts_with(".plt") || name == ".iplt") && file.is_code(LinkAddress(header.sh_addr)))
            candidates.push_back(
                {LinkAddress(header.sh_addr), ".plt", narrowed(header.sh_size), Candidate::Kind::plt, Role::stub});

    // Of candidates with one address, the first decides what is there.
    const auto order = [](const Candidate& candidate) {
        return std::tuple(candidate.address, candidate.kind, candidate.role, ~candidate.size);
    };
    boost::sort::spreadsort::integer_sort(
        candidates.begin(), candidates.end(),
        [](const Candidate& candidate, unsigned bits) { return candidate.address.value() >> bits; },
        [&](const Candidate& a, const Candidate& b) { return order(a) < order(b); });
    return candidates;
}

/// How far code that starts at `address` can reach.
std::uint32_t room_at(const ElfFile& file, LinkAddress address, bool within_section) {
    std::uint64_t room = file.bytes_at(address).size();
    if (within_section)
        for (const Section& section : file.sections())
            if (section.header.sh_flags & SHF_EXECINSTR &&
                address - LinkAddress(section.header.sh_addr) < section.header.sh_size)
                room = std::min(room, LinkAddress(section.header.sh_addr) + section.header.sh_size - address);
    return narrowed(room);
}

bool reads_better(const Candidate& a, const Candidate& b) {
    const auto rank = [](const Candidate& candidate) {
        return std::tuple(obscurity(candidate.name), candidate.kind, candidate.binding_rank, candidate.name.size(),
                          candidate.name);
    };
    return rank(a) < rank(b);
}

std::vector<Function> cut_into_functions(const ElfFile& file, std::span<const Candidate> candidates, bool has_hidden) {
    std::vector<Function> functions;
    functions.reserve(candidates.size()); // what is not used is never touched
    LinkAddress covered{};                // by the stated sizes so far
    for (auto first = candidates.begin(), last = first; first != candidates.end(); first = last) {
        const LinkAddress address = first->address;
        last = std::find_if(first, candidates.end(),
                            [&](const Candidate& candidate) { return candidate.address != address; });
        // A bare label may mark data, and one function may have several unwind entries.
        if (first->kind == Candidate::Kind::label || (first->kind == Candidate::Kind::frame && address < covered))
            continue;

        const auto sized = std::find_if(first, last, [](const Candidate& candidate) { return candidate.size > 0; });
        std::uint32_t size = room_at(file, address, sized == last);
        if (sized != last) covered = std::max(covered, address + std::min(size, sized->size));
        if (covered > address) size = std::min(size, narrowed(covered - address)); // a second entry takes the rest
        // What follows a function of no stated size may be another, without a symbol.
        if (const std::uint32_t own = has_hidden && covered <= address ? size_of_code(file, address, size) : 0)
            size = own;
        if (!functions.empty())
            functions.back().size = std::min(functions.back().size, narrowed(address - functions.back().address));
        functions.push_back({address, size, first->kind == Candidate::Kind::resolver ? Role::stub : first->role});
    }
    return functions;
}

/// Whether the file's hidden functions have neither symbols nor unwind entries, as in musl.
bool hides_functions(const ElfFile& file, std::span<const Candidate> candidates) {
    const auto frames =
        static_cast<std::size_t>(std::ranges::count(candidates, Candidate::Kind::frame, &Candidate::kind));
    return frames * 8 < candidates.size() && file.static_symbols().symbols.empty();
}

/// An ifunc's names go to the functions that its resolver chooses from.
void name_functions(FunctionTable& table, const ElfFile& file, std::span<const Candidate> candidates) {
    std::vector<Function>& functions = table.functions;
    std::vector<const Candidate*> best(functions.size());
    table.best_aliases.resize(functions.size());
    table.aliases.reserve(candidates.size());
    const auto give_name = [&](const Function& function, const Candidate& candidate) {
        const auto index = static_cast<std::uint32_t>(&function - functions.data());
        if (!best[index] || reads_better(candidate, *best[index])) {
            best[index] = &candidate;
            table.best_aliases[index] = narrowed(table.aliases.size());
        }
        functions[index].named = true;
        table.aliases.push_back({candidate.name.data(), narrowed(candidate.name.size()), index});
    };

    auto function = functions.begin();
    const Function* resolver = nullptr;
    std::vector<LinkAddress> choices;
    for (const Candidate& candidate : candidates) {
        while (function != functions.end() && function->address < candidate.address) ++function;
        if (function == functions.end() || function->address != candidate.address || candidate.name.empty()) continue;
        if (candidate.kind != Candidate::Kind::resolver) {
            give_name(*function, candidate);
            continue;
        }
        if (resolver != &*function) {
            resolver = &*function;
            choices = addresses_loaded(file, *resolver);
        }
        for (const LinkAddress choice : choices) {
            const Function* const chosen = table.at(choice);
            if (chosen && chosen->address == choice && chosen->role == Role::entry) give_name(*chosen, candidate);
        }
    }
}

/// `PMPI_Isend.cold` belongs to `MPI_Isend`, if that is the better name of `PMPI_Isend`.
void rename_derived_functions(FunctionTable& table) {
    std::unordered_multimap<std::string_view, std::uint32_t> derived; // by their stems
    for (std::uint32_t index = 0; index < table.functions.size(); ++index) {
        const std::string_view name = table.linker_name(table.functions[index]), stem = stem_of(name);
        if (stem.size() < name.size()) derived.emplace(stem, index);
    }
    if (derived.empty()) return;
    // A static function may have the same name as another's alias.
    for (const Function& function : table.functions) derived.erase(table.linker_name(function));

    for (std::size_t i = 0, count = table.aliases.size(); i < count; ++i) {
        const FunctionTable::Alias alias = table.aliases[i];
        const std::string_view best = table.linker_name(table.functions[alias.function]);
        while (const auto found = derived.extract(alias.name())) {
            table.renamed[&table.functions[found.mapped()]] = best;
            table.aliases.push_back({best.data(), narrowed(best.size()), found.mapped()});
        }
    }
}

void number_closures(FunctionTable& table) {
    using Numbers = std::map<std::string_view, std::size_t>; // by the stem, which a closure's pieces share
    std::unordered_map<std::string_view, Numbers> families;
    for (const Function& function : table.functions) {
        const std::string_view name = table.linker_name(function), family = closure_family(name);
        if (family.empty()) continue;
        Numbers& numbers = families[family];
        table.ordinals[&function] = numbers.emplace(stem_of(name), numbers.size() + 1).first->second;
    }
    std::erase_if(table.ordinals, [&](const auto& entry) {
        return families[closure_family(table.linker_name(*entry.first))].size() == 1;
    });
}

} // namespace

FunctionTable::FunctionTable(const ElfFile& file, std::span<const SymbolTable> symbols, const UnwindTables& unwinding,
                             Dialect dialect, const RuntimeTable* runtime) {
    const std::vector<Candidate> candidates = gather_candidates(file, symbols, unwinding, dialect, runtime);
    const bool has_hidden = !runtime && hides_functions(file, candidates);
    functions = cut_into_functions(file, candidates, has_hidden);
    if (has_hidden) add_tail_called_functions(file, functions);
    name_functions(*this, file, candidates);
    if (dialect != Dialect::go) rename_derived_functions(*this);
    number_closures(*this);
}

std::string_view FunctionTable::procedure_alias(const Function& function) const {
    const auto found = renamed.find(&function);
    return found == renamed.end() ? linker_name(function) : found->second;
}

std::string_view FunctionTable::linker_name(const Function& function) const {
    return function.named ? aliases[best_aliases[static_cast<std::size_t>(&function - functions.data())]].name() : "";
}

const Function* FunctionTable::at(LinkAddress address) const {
    const auto after = std::ranges::upper_bound(functions, address, {}, &Function::address);
    if (after == functions.begin()) return nullptr;
    const Function& function = *std::prev(after);
    return address - function.address < function.size ? &function : nullptr;
}

} // namespace pleat

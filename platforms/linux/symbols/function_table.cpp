#include "platforms/linux/symbols/function_table.hpp"

#include <Zydis/Zydis.h>
#include <algorithm>
#include <tuple>
#include <utility>

namespace pleat {
namespace {

using Role = Function::Role;

/// Somebody's word that a function starts here.
struct Claim {
    /// The most telling first.
    enum class Kind : std::uint8_t { plt, resolver, symbol, frame, label };

    Address address = 0;
    std::uint64_t size = 0;
    std::string_view name;
    Kind kind = Kind::symbol;
    Role role = Role::entry;
    std::uint8_t standing = 0; ///< among aliases; lower is better
};

void claim_symbols(const ElfFile& file, const SymbolTable& table, Dialect dialect, std::vector<Claim>& claims) {
    for (const Elf64_Sym& symbol : table.symbols) {
        const int type = ELF64_ST_TYPE(symbol.st_info), binding = ELF64_ST_BIND(symbol.st_info);
        if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
        if (symbol.st_shndx == SHN_UNDEF || !file.is_code(symbol.st_value)) continue;
        const std::string_view name = table.name(symbol);
        if (name.empty()) continue;
        const auto kind = type == STT_FUNC     ? Claim::Kind::symbol
                          : type == STT_NOTYPE ? Claim::Kind::label
                                               : Claim::Kind::resolver;
        const int standing = table.superseded(symbol) ? 3 : binding == STB_LOCAL ? 2 : binding == STB_WEAK ? 1 : 0;
        claims.push_back({symbol.st_value, symbol.st_size, name.substr(0, name.find('@', 1)), kind,
                          role_of(name, dialect), static_cast<std::uint8_t>(standing)});
    }
}

/// The layout is that of Go 1.18 and later.
void claim_go_functions(const ElfFile& file, const Section& section, std::vector<Claim>& claims) {
    struct Header {
        std::uint32_t magic, sizes;
        std::uint64_t functions, files, text, names, units, file_names, values, entries;
    };
    struct Entry {
        std::uint32_t start, details;
    };
    const auto headers = records<Header>(section.bytes);
    if (headers.empty() || (headers[0].magic | 1) != 0xfffffff1) return;
    const Header& header = headers[0];
    const Bytes table = clipped(section.bytes, header.entries);
    const auto entries = records<Entry>(table);
    for (std::size_t i = 0; i < header.functions && i + 1 < entries.size(); ++i) {
        const auto details = records<std::uint32_t>(clipped(table, entries[i].details));
        const Address address = header.text + entries[i].start;
        if (details.size() >= 2 && file.is_code(address))
            claims.push_back({address, entries[i + 1].start - entries[i].start,
                              string_at(section.bytes, header.names + details[1])});
    }
}

std::vector<Claim> gather_claims(const ElfFile& file, std::span<const SymbolTable> symbols,
                                 const UnwindTables& unwinding, Dialect dialect) {
    std::vector<Claim> claims;
    for (const SymbolTable& table : symbols) claim_symbols(file, table, dialect, claims);
    if (const Section* go = go_function_section(file); go && file.static_symbols().symbols.empty())
        claim_go_functions(file, *go, claims);
    for (const FrameRange& range : unwinding.ranges()) {
        const Role role = range.signal_return ? Role::stub : range.inherits_frame ? Role::cold : Role::entry;
        claims.push_back({range.begin, range.size, {}, Claim::Kind::frame, role});
    }
    for (const Section& section : file.sections())
        if ((section.name.starts_with(".plt") || section.name == ".iplt") && file.is_code(section.header.sh_addr))
            claims.push_back({section.header.sh_addr, section.header.sh_size, ".plt", Claim::Kind::plt, Role::stub});
    std::ranges::stable_sort(claims, [](const Claim& a, const Claim& b) {
        return a.address != b.address ? a.address < b.address : a.kind < b.kind;
    });
    return claims;
}

/// How far code that starts at `address` can reach.
std::uint64_t room_at(const ElfFile& file, Address address, bool within_section) {
    std::uint64_t room = std::min<std::uint64_t>(file.bytes_at(address).size(), UINT32_MAX);
    if (within_section)
        for (const Section& section : file.sections())
            if (section.header.sh_flags & SHF_EXECINSTR && address - section.header.sh_addr < section.header.sh_size)
                room = std::min(room, section.header.sh_addr + section.header.sh_size - address);
    return room;
}

/// The addresses that an ifunc resolver loads, among which are all that it can return.
std::vector<Address> addresses_loaded(const ElfFile& file, const Function& resolver) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    const bool fixed_address = records<Elf64_Ehdr>(file.bytes()).front().e_type == ET_EXEC;
    const Bytes code = clipped(file.bytes_at(resolver.address), 0, resolver.size);
    std::vector<Address> loaded;
    ZydisDecodedInstruction instruction;
    for (std::size_t at = 0; at < code.size() && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
                                                     &decoder, nullptr, &code[at], code.size() - at, &instruction));) {
        at += instruction.length;
        if (instruction.mnemonic == ZYDIS_MNEMONIC_LEA && instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
            loaded.push_back(resolver.address + at + static_cast<Address>(instruction.raw.disp.value));
        if (instruction.mnemonic == ZYDIS_MNEMONIC_MOV && fixed_address && instruction.raw.imm[0].size >= 32)
            loaded.push_back(instruction.raw.imm[0].value.u);
    }
    return loaded;
}

bool reads_better(const Claim& a, const Claim& b) {
    const auto rank = [](const Claim& claim) {
        return std::tuple(obscurity(claim.name), claim.kind, claim.standing, claim.name.size(), claim.name);
    };
    return rank(a) < rank(b);
}

} // namespace

FunctionTable::FunctionTable(const ElfFile& file, std::span<const SymbolTable> symbols, const UnwindTables& unwinding,
                             Dialect dialect) {
    const std::vector<Claim> claims = gather_claims(file, symbols, unwinding, dialect);
    Address covered = 0; // by the stated sizes so far
    for (auto first = claims.begin(), last = first; first != claims.end(); first = last) {
        const Address address = first->address;
        last = std::find_if(first, claims.end(), [&](const Claim& claim) { return claim.address != address; });
        // A bare label may mark data, and one function may have several unwind entries.
        if (first->kind == Claim::Kind::label || (first->kind == Claim::Kind::frame && address < covered)) continue;

        const auto sized = std::find_if(first, last, [](const Claim& claim) { return claim.size > 0; });
        std::uint64_t size = room_at(file, address, sized == last);
        if (sized != last) covered = std::max(covered, address + std::min(size, sized->size));
        if (covered > address) size = std::min(size, covered - address); // a second entry point takes the rest
        if (!functions.empty())
            functions.back().size = static_cast<std::uint32_t>(
                std::min<std::uint64_t>(functions.back().size, address - functions.back().address));
        functions.push_back({address, static_cast<std::uint32_t>(size),
                             first->kind == Claim::Kind::resolver ? Role::stub : first->role});
    }

    std::vector<const Claim*> best(functions.size());
    const auto give_name = [&](const Function& function, const Claim& claim) {
        const auto index = static_cast<std::uint32_t>(&function - functions.data());
        aliases.push_back({claim.name, index});
        if (!best[index] || reads_better(claim, *best[index])) best[index] = &claim;
    };
    auto function = functions.begin();
    const Function* scanned = nullptr;
    std::vector<Address> choices;
    for (const Claim& claim : claims) {
        while (function != functions.end() && function->address < claim.address) ++function;
        if (function == functions.end() || function->address != claim.address || claim.name.empty()) continue;
        if (claim.kind != Claim::Kind::resolver) {
            give_name(*function, claim);
            continue;
        }
        if (std::exchange(scanned, &*function) != &*function) choices = addresses_loaded(file, *function);
        for (const Address choice : choices)
            if (const Function* chosen = at(choice); chosen && chosen->address == choice && chosen->role == Role::entry)
                give_name(*chosen, claim);
    }

    names.resize(functions.size());
    for (std::size_t i = 0; i < functions.size(); ++i) {
        functions[i].named = best[i] != nullptr;
        if (best[i]) names[i] = best[i]->name;
    }
}

const Function* FunctionTable::at(Address address) const {
    const auto after = std::ranges::upper_bound(functions, address, {}, &Function::address);
    if (after == functions.begin()) return nullptr;
    const Function& function = *std::prev(after);
    return address - function.address < function.size ? &function : nullptr;
}

const Section* go_function_section(const ElfFile& file) {
    const Section* const section = file.section(".gopclntab");
    return section ? section : file.section(".data.rel.ro.gopclntab");
}

} // namespace pleat

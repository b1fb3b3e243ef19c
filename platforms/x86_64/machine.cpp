#include "platforms/elf/machine.hpp"

#include "platforms/x86_64/decoding.hpp"

#include <algorithm>
#include <set>

namespace pleat {
namespace {

constexpr std::uint64_t longest_function = 4096;

/// Of a direct jump or branch that ends at `end`.
std::optional<LinkAddress> target_of(const ZydisDecodedInstruction& instruction, LinkAddress end) {
    if (!instruction.raw.imm[0].is_relative || instruction.mnemonic == ZYDIS_MNEMONIC_CALL) return std::nullopt;
    return end + static_cast<std::uint64_t>(instruction.raw.imm[0].value.s);
}

void collect_jumps_out(const ElfFile& file, const Function& function, std::set<LinkAddress>& targets) {
    const Bytes code = clipped(file.bytes_at(function.address), 0, function.size);
    std::size_t at = 0;
    while (const auto instruction = x86::decode_first(clipped(code, at))) {
        at += instruction->length;
        if (instruction->mnemonic != ZYDIS_MNEMONIC_JMP) continue;
        const auto target = target_of(*instruction, function.address + at);
        if (target && *target - function.address >= function.size && file.is_code(*target)) targets.insert(*target);
    }
}

} // namespace

const Elf64_Half machine_type = EM_X86_64;
const Elf64_Word relative_relocation = R_X86_64_RELATIVE;
const Elf64_Word absolute_relocation = R_X86_64_64;
const Elf64_Word jump_slot_relocation = R_X86_64_JUMP_SLOT;

std::vector<LinkAddress> addresses_loaded(const ElfFile& file, const Function& resolver) {
    const bool fixed_address = records<Elf64_Ehdr>(file.bytes()).front().e_type == ET_EXEC;
    const Bytes code = clipped(file.bytes_at(resolver.address), 0, resolver.size);
    std::vector<LinkAddress> loaded;
    std::size_t at = 0;
    while (const auto instruction = x86::decode_first(clipped(code, at))) {
        at += instruction->length;
        if (instruction->mnemonic == ZYDIS_MNEMONIC_LEA && instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
            loaded.push_back(resolver.address + at + static_cast<std::uint64_t>(instruction->raw.disp.value));
        if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV && fixed_address && instruction->raw.imm[0].size >= 32)
            loaded.emplace_back(instruction->raw.imm[0].value.u);
    }
    return loaded;
}

std::uint32_t size_of_code(const ElfFile& file, LinkAddress begin, std::uint64_t room) {
    const Bytes code = clipped(file.bytes_at(begin), 0, room);
    LinkAddress end = begin, furthest = begin;
    while (const auto instruction = x86::decode_first(clipped(code, end - begin))) {
        end += instruction->length;
        const bool jumps = instruction->mnemonic == ZYDIS_MNEMONIC_JMP;
        const bool branches = !jumps && instruction->mnemonic != ZYDIS_MNEMONIC_CALL;
        if (const auto target = target_of(*instruction, end); target && branches && *target - begin < room)
            furthest = std::max(furthest, *target);
        if (end > furthest && (jumps || instruction->mnemonic == ZYDIS_MNEMONIC_RET))
            return static_cast<std::uint32_t>(end - begin);
    }
    return 0;
}

void add_tail_called_functions(const ElfFile& file, std::vector<Function>& functions) {
    std::set<LinkAddress> targets;
    for (const Function& function : functions)
        if (function.role == Function::Role::entry) collect_jumps_out(file, function, targets);
    for (const LinkAddress target : targets) {
        const auto next = std::ranges::upper_bound(functions, target, {}, &Function::address);
        if (next != functions.begin() && target - std::prev(next)->address < std::prev(next)->size) continue;
        const std::uint64_t room = next == functions.end() ? longest_function : next->address - target;
        if (const std::uint32_t size = size_of_code(file, target, std::min(room, longest_function)))
            functions.insert(next, {target, size});
    }
}

} // namespace pleat

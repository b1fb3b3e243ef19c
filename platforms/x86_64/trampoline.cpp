#include "platforms/arch/trampoline.hpp"

#include "platforms/x86_64/instruction.hpp"

#include <cstring>

namespace pleat::arch {

using namespace x86;

namespace {

constexpr char register_field = 0x38;

/// The REX prefix's bits, or none.
char rex_of(const Code& bytes, const Instruction& instruction) {
    const char before_opcode = instruction.operand_at >= 2 ? bytes[instruction.operand_at - 2] : '\0';
    return (before_opcode & 0xf0) == 0x40 ? before_opcode & 0xf : 0;
}

/// `mov rax, OPERAND`, for the operand that the modrm byte's low bits name.
Code load_operand(const Code& bytes, const Instruction& instruction) {
    Code load =
        Code{static_cast<char>(0x48 | (rex_of(bytes, instruction) & 3)), '\x8b'} + bytes.substr(instruction.operand_at);
    load[2] &= ~register_field;
    return load;
}

/// `mov rsp, SOURCE` made to load rax.
Code load_new_stack(Code bytes, const Instruction& cut) {
    if (bytes[1] == '\x8b') return load_operand(bytes, cut);
    bytes[2] &= ~7;
    return bytes;
}

class Writer {
public:
    Writer(const CodeMap& map, Bias bias, const Layout& layout, const Hooks& hooks)
        : map_(map), bias_(bias), layout_(layout), hooks_(hooks) {}

    Trampoline write() &&;

private:
    void add_region(const Region& region);
    void add_instruction(const Instruction& instruction);
    void add_hook(const Code& hook);
    void add_copy(const Instruction& instruction, Code bytes);
    void add_call(const Instruction& call);
    void add_branch(const Instruction& branch);
    void add_taken(const Instruction& jump);
    void add_target(const Instruction& transfer);
    void add_open_exit(const Instruction& jump);
    void add_jump(Offset target);
    void add_reference(Offset target, std::size_t bytes_after = 0);
    void mark(Offset original) { steps_.push_back({static_cast<std::uint32_t>(code_.size()), original}); }
    Code bytes(const Instruction& instruction) const;
    Code load_target(const Instruction& jump) const;

    const CodeMap& map_;
    Bias bias_;
    const Layout& layout_;
    const Hooks& hooks_;
    Code code_;
    std::size_t after_entry_ = 0;
    std::vector<std::size_t> references_;
    std::vector<std::uint32_t> starts_;
    std::vector<Trampoline::Step> steps_;
    std::vector<Trampoline::HookRange> hook_ranges_;
};

Trampoline Writer::write() && {
    code_.reserve(hooks_.entry.size() + layout_.regions.size() * (hooks_.exit.size() + 4 * std::size_t{jump_size}));
    // Loops jump back to the entry, which the planner has therefore placed before them.
    for (const Region& region : layout_.regions) add_region(region);
    return {bias_,
            std::move(code_),
            std::move(references_),
            std::move(starts_),
            std::move(steps_),
            std::move(hook_ranges_)};
}

Code Writer::bytes(const Instruction& instruction) const {
    return {reinterpret_cast<const char*>(map_.module().bytes_at(instruction.address).data()), instruction.size};
}

void Writer::add_region(const Region& region) {
    starts_.push_back(static_cast<std::uint32_t>(code_.size()));
    for (const Instruction& instruction : region.instructions) add_instruction(instruction);
    const Instruction& last = region.instructions.back();
    if (!last.falls_through() || last.is_call()) return;
    mark(last.end());
    add_jump(last.end());
}

void Writer::add_instruction(const Instruction& instruction) {
    const auto has = [&](PointKind kind) { return layout_.has(instruction.address, kind); };
    mark(instruction.address);
    if (has(PointKind::entry)) {
        add_hook(hooks_.entry);
        after_entry_ = code_.size();
    }
    if (has(PointKind::after_system_call)) add_hook(hooks_.after_system_calls.code);
    if (has(PointKind::ret)) add_hook(hooks_.exit);
    if (has(PointKind::stack_cut))
        add_hook(hooks_.stack_cut.before + load_new_stack(bytes(instruction), instruction) + hooks_.stack_cut.after);

    if (instruction.is_call()) {
        add_call(instruction);
    } else if (instruction.flow == Flow::branch) {
        add_branch(instruction);
    } else if (instruction.flow == Flow::jump) {
        add_taken(instruction);
    } else {
        if (has(PointKind::open_exit)) add_open_exit(instruction);
        add_copy(instruction, bytes(instruction));
    }
    if (has(PointKind::fall_to_ret)) {
        mark(instruction.end());
        add_hook(hooks_.exit);
    }
    if (has(PointKind::fall_to_system_call)) {
        mark(instruction.end());
        add_hook(hooks_.system_calls.code);
    }
}

void Writer::add_hook(const Code& hook) {
    if (hook.empty()) return;
    hook_ranges_.push_back({static_cast<std::uint32_t>(code_.size()), static_cast<std::uint32_t>(hook.size())});
    code_ += hook;
}

void Writer::add_copy(const Instruction& instruction, Code bytes) {
    if (!instruction.relative) {
        code_ += bytes;
        return;
    }
    const std::size_t distance_at = instruction.operand_at + std::size_t{1};
    const Code tail = bytes.substr(distance_at + sizeof(Offset));
    code_.append(bytes, 0, distance_at);
    add_reference(instruction.target, tail.size());
    code_ += tail;
}

/// The callee must see the return address that it would have seen.
void Writer::add_call(const Instruction& call) {
    const Address back = bias_ + call.end();
    code_ += '\x68' + little_endian(static_cast<std::uint32_t>(back));                        // push
    code_ += "\xc7\x44\x24\x04"_code + little_endian(static_cast<std::uint32_t>(back >> 32)); // mov [rsp + 4]
    if (call.flow == Flow::call) return add_target(call);
    Code jump = bytes(call);
    jump[call.operand_at] = static_cast<char>((jump[call.operand_at] & ~register_field) | 4 << 3);
    add_copy(call, jump);
}

void Writer::add_branch(const Instruction& branch) {
    const Code own = bytes(branch);
    const bool is_long = branch.size >= 6 && own[branch.size - 6] == '\x0f';
    const auto opcode = static_cast<std::uint8_t>(own[branch.size - (is_long ? 5 : 2)]);
    const bool counts = opcode >= 0xe0; // loop and jrcxz, which have no long form and no opposite
    const auto has = [&](PointKind kind) { return layout_.has(branch.address, kind); };
    if (!counts && !has(PointKind::loop) && !has(PointKind::jump_to_ret) && !has(PointKind::open_exit) &&
        !has(PointKind::way_in) && !has(PointKind::jump_to_system_call)) {
        code_ += {'\x0f', static_cast<char>(0x80 | (opcode & 0xf))};
        return add_reference(branch.target);
    }
    if (counts)
        code_ += own.substr(0, branch.size - 1) + "\x05\xe9"_code;
    else
        code_ += {'\x0f', static_cast<char>(0x80 | ((opcode & 0xf) ^ 1))};
    code_ += little_endian(Offset{});
    const std::size_t taken = code_.size();
    add_taken(branch);
    code_.replace(taken - sizeof(Offset), sizeof(Offset), little_endian(static_cast<Offset>(code_.size() - taken)));
}

void Writer::add_taken(const Instruction& jump) {
    if (layout_.has(jump.address, PointKind::loop)) {
        code_ += '\xe9' + little_endian(static_cast<Offset>(after_entry_ - code_.size() - jump_size));
        return;
    }
    if (layout_.has(jump.address, PointKind::jump_to_ret)) add_hook(hooks_.exit);
    if (layout_.has(jump.address, PointKind::jump_to_system_call)) add_hook(hooks_.system_calls.code);
    if (layout_.has(jump.address, PointKind::open_exit)) add_open_exit(jump);
    add_target(jump);
}

void Writer::add_target(const Instruction& transfer) {
    if (layout_.has(transfer.address, PointKind::way_in)) add_hook(hooks_.entry + hooks_.exit);
    add_jump(transfer.target);
}

void Writer::add_open_exit(const Instruction& jump) {
    const ValueHook& hook = hooks_.open_exit;
    add_hook(hook.before.empty() ? hooks_.exit : hook.before + load_target(jump) + hook.after);
}

/// Loads 0 for a target that the hook's own use of the stack, or a segment, hides.
Code Writer::load_target(const Instruction& jump) const {
    const auto load_word = [&](Offset slot) { return "\x48\xa1"_code + little_endian(bias_ + slot); };
    if (jump.is_direct_jump()) {
        const auto slot = map_.stub_slot(jump.target);
        return slot ? load_word(*slot) : load_constant(0, bias_ + jump.target);
    }
    if (jump.relative) return load_word(jump.target);
    const Code own = bytes(jump);
    const bool in_register = (own[jump.operand_at] & 0xc0) == 0xc0;
    if ((!in_register && !jump.may_fault) || own.find_first_of("\x64\x65\x67") < jump.operand_at)
        return "\x31\xc0"_code;
    return load_operand(own, jump);
}

void Writer::add_jump(Offset target) {
    code_ += '\xe9';
    add_reference(target);
}

void Writer::add_reference(Offset target, std::size_t bytes_after) {
    references_.push_back(code_.size());
    code_ += little_endian(static_cast<Offset>(target - (code_.size() + sizeof(Offset) + bytes_after)));
}

} // namespace

Trampoline Trampoline::of(const CodeMap& map, Bias bias, const Layout& layout, const Hooks& hooks) {
    return Writer(map, bias, layout, hooks).write();
}

Code Trampoline::placed_at(Address address) const {
    Code placed = code;
    for (const std::size_t at : relocations) {
        Offset distance = 0;
        std::memcpy(&distance, &placed[at], sizeof distance);
        placed.replace(at, sizeof distance, little_endian(static_cast<Offset>(bias + distance - address)));
    }
    return placed;
}

Address stack_depth(std::span<const std::uint8_t> code) {
    Address depth = 0;
    for (; !code.empty(); code = code.subspan(decode(code, 0).size)) {
        const std::uint8_t opcode = code[0];
        if (opcode >> 3 == 0x50 >> 3 || opcode == 0x9c || opcode == 0x68) depth += 8;
        if (opcode >> 3 == 0x58 >> 3 || opcode == 0x9d) depth -= 8;
        if (code.size() < 5 || opcode != 0x48 || code[1] != 0x8d || (code[2] & 0x3f) != 0x24 || code[3] != 0x24)
            continue;
        std::int32_t distance = static_cast<std::int8_t>(code[4]); // lea rsp, [rsp + distance]
        if (code[2] >> 6 == 2 && code.size() >= 8) std::memcpy(&distance, &code[4], sizeof distance);
        depth -= static_cast<Address>(distance);
    }
    return depth;
}

} // namespace pleat::arch

#include "platforms/x86_64/instruction.hpp"

#include "platforms/x86_64/decoding.hpp"

#include <array>
#include <cstring>
#include <memory>
#include <optional>

namespace pleat::x86 {
namespace {

const ZydisDecoder decoder = [] {
    ZydisDecoder made;
    ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return made;
}();

/// The six arithmetic flags, side by side.
std::uint8_t packed(ZydisAccessedFlagsMask flags) {
    return static_cast<std::uint8_t>((flags & 1) | (flags >> 1 & 2) | (flags >> 2 & 4) | (flags >> 3 & 24) |
                                     (flags >> 6 & 32));
}

/// A thread waits in a system call, and is cancelled, cloned and restarted there; traps report their address.
bool is_fixed(const ZydisDecodedInstruction& decoded, Flow flow) {
    return flow == Flow::stop || decoded.meta.category == ZYDIS_CATEGORY_SYSCALL ||
           decoded.meta.category == ZYDIS_CATEGORY_INTERRUPT || decoded.mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
           decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

/// Where an instruction's bytes hold its target.
struct TargetField {
    std::uint8_t at = 0;
    std::uint8_t size = 0; ///< 0 if it has none
    bool is_relative = false;

    Offset read(std::span<const std::uint8_t> bytes, Offset end) const {
        if (size == 0) return 0;
        std::int32_t value = 0;
        if (size == 1) value = static_cast<std::int8_t>(bytes[at]);
        if (size == 2) value = static_cast<std::int16_t>(bytes[at] | bytes[at + 1] << 8);
        if (size >= 4) std::memcpy(&value, &bytes[at], sizeof value);
        return static_cast<Offset>(value) + (is_relative ? end : 0);
    }
};

/// An instruction at no address, and with any numbers as its operands.
struct Shape {
    Instruction instruction;
    TargetField target;

    Instruction placed(std::span<const std::uint8_t> bytes, Offset address) const {
        Instruction result = instruction;
        result.address = address;
        result.target = target.read(bytes, result.end());
        return result;
    }
};

TargetField read_operand(const ZydisDecodedInstruction& decoded, Instruction& instruction) {
    const auto& raw = decoded.raw;
    if (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) instruction.operand_at = raw.modrm.offset;
    const auto immediate_size = static_cast<std::uint8_t>(raw.imm[0].size / 8);
    if (raw.imm[0].is_relative) return {raw.imm[0].offset, immediate_size, true};
    if (instruction.operand_at != 0 && raw.modrm.mod != 3) {
        const bool has_index_byte = raw.modrm.rm == 4;
        instruction.relative = raw.modrm.mod == 0 && raw.modrm.rm == 5;
        instruction.takes_address = decoded.mnemonic == ZYDIS_MNEMONIC_LEA;
        instruction.may_fault = !instruction.relative && !instruction.takes_address && !instruction.padding &&
                                !(has_index_byte && raw.sib.base == 4 && raw.rex.B == 0);
        if (instruction.relative || (has_index_byte && raw.modrm.mod == 0 && raw.sib.base == 5))
            return {raw.disp.offset, sizeof(Offset), instruction.relative};
    } else if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && immediate_size >= sizeof(Offset)) {
        instruction.takes_address = true;
        return {raw.imm[0].offset, immediate_size, false};
    }
    return {};
}

std::optional<ZydisDecodedInstruction> decode_fully(std::span<const std::uint8_t> bytes) {
    std::optional<ZydisDecodedInstruction> decoded(std::in_place);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(), &*decoded)))
        decoded.reset();
    return decoded;
}

Shape shape_of(const ZydisDecodedInstruction& decoded) {
    Instruction instruction{.size = decoded.length, .flow = flow_of(decoded)};
    instruction.padding = decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
    instruction.fixed = is_fixed(decoded, instruction.flow);
    instruction.uses_slot_register = (decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS && !instruction.padding) ||
                                     decoded.mnemonic == ZYDIS_MNEMONIC_WRGSBASE;
    const TargetField target = read_operand(decoded, instruction);
    if (const ZydisAccessedFlags* const flags = decoded.cpu_flags; flags && !instruction.fixed) {
        instruction.flags_read = packed(flags->tested);
        // A shift by 0 and a repeat of 0 change nothing.
        if (decoded.meta.category != ZYDIS_CATEGORY_SHIFT && decoded.meta.category != ZYDIS_CATEGORY_ROTATE &&
            decoded.meta.category != ZYDIS_CATEGORY_STRINGOP)
            instruction.flags_written = packed(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
    }
    return {instruction, target};
}

/// A program has millions of instructions but few shapes, and Zydis takes many times longer than finding one again.
/// A shape is known by the bytes before the displacement and the immediate.
class ShapeCache {
public:
    /// Nothing for the rarer encodings. `bytes` must be long enough for any instruction.
    const Shape* find(std::span<const std::uint8_t> bytes) {
        std::size_t size = bytes[0] == 0x66 || bytes[0] == 0xf2 || bytes[0] == 0xf3;
        size += bytes[size] >> 4 == 4; // REX
        const std::size_t prefixes = size;
        const bool is_escaped = bytes[size] == 0x0f;
        size += is_escaped;
        Opcode& opcode = opcodes_[is_escaped][bytes[size]];
        ++size;
        if (opcode == Opcode::unseen) opcode = kind_of(bytes, prefixes, is_escaped);
        if (opcode != Opcode::alone && opcode != Opcode::with_modrm) return nullptr;
        if (opcode == Opcode::with_modrm) size += bytes[size] >> 6 != 3 && (bytes[size] & 7) == 4 ? 2 : 1;

        std::uint64_t key = 0;
        std::memcpy(&key, bytes.data(), sizeof key);
        key = key << (64 - 8 * size) | size;
        Entry& entry = entries_[(key ^ key >> 32) * 0x9e37'79b9'7f4a'7c15 >> (64 - index_bits)];
        if (entry.key == key) return &entry.shape;
        const auto decoded = decode_fully(bytes);
        if (!decoded) return nullptr;
        entry = {key, shape_of(*decoded)};
        return &entry.shape;
    }

private:
    static constexpr int index_bits = 12;

    enum class Opcode : std::uint8_t { unseen, alone, with_modrm, other };

    struct Entry {
        std::uint64_t key = 0;
        Shape shape;
    };

    /// `other` is a further prefix or escape.
    static Opcode kind_of(std::span<const std::uint8_t> bytes, std::size_t prefixes, bool is_escaped) {
        const auto decoded = decode_fully(bytes);
        if (!decoded) return Opcode::unseen;
        constexpr std::uint8_t pop_or_xop = 0x8f;
        if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || decoded->raw.prefix_count != prefixes ||
            decoded->opcode_map != (is_escaped ? ZYDIS_OPCODE_MAP_0F : ZYDIS_OPCODE_MAP_DEFAULT) ||
            (!is_escaped && decoded->opcode == pop_or_xop))
            return Opcode::other;
        return decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM ? Opcode::with_modrm : Opcode::alone;
    }

    std::array<std::array<Opcode, 256>, 2> opcodes_{};
    std::array<Entry, std::size_t{1} << index_bits> entries_{};
};

} // namespace

Instruction decode_afresh(std::span<const std::uint8_t> bytes, Offset address) {
    const auto decoded = decode_fully(bytes);
    return decoded ? shape_of(*decoded).placed(bytes, address)
                   : Instruction{.address = address, .size = 1, .fixed = true};
}

Instruction decode(std::span<const std::uint8_t> bytes, Offset address) {
    thread_local const auto cache = std::make_unique<ShapeCache>();
    const Shape* const shape = bytes.size() >= ZYDIS_MAX_INSTRUCTION_LENGTH ? cache->find(bytes) : nullptr;
    return shape ? shape->placed(bytes, address) : decode_afresh(bytes, address);
}

} // namespace pleat::x86

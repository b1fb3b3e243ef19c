#pragma once

#include "platforms/x86_64/decoded.hpp"

#include <optional>

namespace pleat::x86 {

struct JumpTable {
    Offset address = 0;
    Offset base = 0;         ///< what its entries of four bytes are added to; 0 if they are whole addresses
    std::uint32_t count = 0; ///< 0 if the code does not check the index

    auto operator<=>(const JumpTable&) const = default;
};

/// Follows the registers along one path through a function, to learn which table an indirect jump goes through. One
/// path is enough, since a compiler gives the jump the same table on all of them.
class TableTracker {
public:
    /// Returns the table if the instruction jumps through one. After a branch it goes on as if that was not taken.
    std::optional<JumpTable> step(const Decoded& decoded, Offset end);
    /// What holds at the target of the branch that was the last step.
    TableTracker taken() const;

private:
    struct Value {
        enum class Kind : std::uint8_t { unknown, index, address, distance, target };

        Kind kind = Kind::unknown;
        JumpTable table; ///< of an index, only the count; of an address, only that
    };

    /// A register, or a place in memory.
    struct Location {
        ZydisRegister base = ZYDIS_REGISTER_NONE;
        std::optional<Offset> displacement;

        bool operator==(const Location&) const = default;
    };

    struct Limit {
        Location location;
        std::uint32_t count = 0;
    };

    static Location location_of(const ZydisDecodedOperand& operand, Offset end);
    static Value sum(const Value& first, const Value& second);
    Value in(ZydisRegister which) const;
    Value read(const ZydisDecodedOperand& operand, Offset end) const;
    Value result(const Decoded& decoded, Offset end) const;
    void apply(const Limit& limit);

    std::array<Value, 16> registers_;
    Limit compared_;  ///< by the last `cmp`, with `count` as its constant
    Limit if_taken_;  ///< of the last step
    Limit in_memory_; ///< an index that was checked before it is loaded
};

} // namespace pleat::x86

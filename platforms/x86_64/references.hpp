#pragma once

#include "platforms/elf/module.hpp"
#include "platforms/x86_64/instruction.hpp"

namespace pleat::x86 {

/// Where a pattern of at least two bytes occurs. memmem is slow for such short ones. It may yield.
std::vector<std::size_t> occurrences(std::span<const std::uint8_t> code, std::string_view pattern);
/// Any of them, in one pass over the memory and in no order.
std::vector<std::size_t> occurrences(std::span<const std::uint8_t> code, std::span<const std::string_view> patterns);

/// Whatever may lead into a stretch of code from afar. It is found without decoding, so some of it is chance.
class References {
public:
    struct Transfer {
        Offset target;
        Offset source; ///< of the opcode, which prefixes may precede
    };

    explicit References(const Module& module);

    /// The calls and jumps, short ones too, that seem to lead into the range from outside it.
    std::vector<Transfer> transfers_into(Offset begin, Offset end) const;
    /// The addresses in the range that the module's data holds.
    std::span<const Offset> pointers_into(Offset begin, Offset end) const;
    /// Whether any code, data or exported symbol seems to hold the address. This reads the whole module.
    bool is_taken(Offset address) const;

private:
    void index_transfers();
    void index_pointers();

    const Module& module_;
    Offset code_begin_ = UINT32_MAX;
    Offset code_end_ = 0;
    /// Grouped by target, which is quicker than sorting; `groups_` says where each group starts.
    std::vector<Transfer> transfers_;
    std::vector<std::uint32_t> groups_;
    std::vector<Offset> pointers_;
};

} // namespace pleat::x86

#pragma once

#include "platforms/elf/address.hpp"

#include <deque>
#include <elfutils/libdw.h>
#include <map>
#include <string>
#include <vector>

namespace pleat {

/// Visits the first address and the end of each piece of an entry's code.
void each_range(Dwarf_Die& entry, const auto& visit) {
    Dwarf_Addr base = 0, begin = 0, end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &begin, &end)) > 0;)
        if (begin < end) visit(LinkAddress(begin), LinkAddress(end));
}

/// Which functions are inlined where, in one compilation unit. A function's calls are read when it is first asked
/// about.
class InlinedCalls {
public:
    struct Call {
        const Call* caller = nullptr; ///< null in the function that holds the code
        Dwarf_Die entry{};
        /// Of the call. The file has its number in the unit's line table.
        std::uint32_t file = 0;
        std::uint32_t line = 0;
        mutable std::string name{};
    };

    explicit InlinedCalls(Dwarf_Die unit);

    /// The innermost; null if the instruction is its function's own.
    const Call* at(LinkAddress address);
    /// As in the Procedure hierarchy.
    static const std::string& name_of(const Call& call);
    /// Roughly, with the pages of the file that it has read.
    std::size_t bytes_used() const { return bytes_used_; }

private:
    struct Piece {
        LinkAddress end{};
        Dwarf_Die function{};
    };
    /// Each call holds up to the next one's address.
    using CallsByAddress = std::map<LinkAddress, const Call*>;

    void find_functions(Dwarf_Die& scope, int depth);
    void find_calls(Dwarf_Die& scope, const Call* caller, int depth, CallsByAddress& calls);

    std::map<LinkAddress, Piece> functions_;
    std::map<const void*, CallsByAddress> read_; ///< by the function's entry
    std::deque<Call> calls_;
    std::size_t bytes_used_ = 0;
};

} // namespace pleat

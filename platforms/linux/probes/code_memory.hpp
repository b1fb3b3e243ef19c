#pragma once

#include "platforms/linux/probes/all_stop.hpp"

namespace pleat {

/// The start of each arena, which is a mapping that holds probes' code. Any daemon can find the arenas by it.
struct ArenaHead {
    static constexpr std::uint64_t expected_magic = 0x616e'7261'2d74'6c70; // "plt-arna"

    std::uint64_t magic = 0;
    std::uint64_t size = 0; ///< of the whole arena
};

/// The executable memory that probes have in one address space.
class CodeMemory {
public:
    /// Where a piece may begin.
    struct Window {
        Address first;
        Address last;
        Address alignment = sizeof(ArenaHead);
    };

    /// Maps more if need be, as near below `near` as it can. Nothing if there is no room in the window.
    std::optional<Address> allocate(AllStop& all_stop, std::size_t size, Window window, Address near);
    void release(Address begin, std::size_t size);

private:
    std::optional<Address> take(std::size_t size, Window window);
    /// Goes by the maps as they were last read.
    std::optional<Address> map_and_take(AllStop& all_stop, std::size_t size, Window window, Address near);
    std::vector<Mapping> gaps(const Process& process) const;

    std::vector<Mapping> arenas_;
    std::map<Address, Address> free_;
};

} // namespace pleat

#pragma once

#include "platforms/m68020/host/routines.hpp"

namespace pleat::m68020 {

/// A static m68k ELF executable.
struct Program {
    struct Segment {
        u32 address = 0;
        u32 size = 0; ///< in memory, where zeros follow the bytes
        std::string bytes;
    };

    /// Fails, with the remedy, on any other file.
    explicit Program(const std::string& path);

    std::string file;
    u32 entry = 0;
    u32 headers = 0; ///< the address of the program headers, if they are loaded
    u32 header_count = 0;
    u32 code_size = 0;
    Extent extent{0xffffffff, 0};
    std::vector<Segment> segments;
    std::vector<Symbol> symbols;
};

} // namespace pleat::m68020

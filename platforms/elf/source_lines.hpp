#pragma once

#include "platforms/elf/module.hpp"

namespace pleat {

struct SourceLine {
    /// The function that was inlined here; empty for the one that holds the code.
    std::string inlined;
    /// `halo.c:88`; empty if unknown.
    std::string place;
};

/// Where the instruction comes from: the innermost inlined function first, and last the function that holds it.
std::vector<SourceLine> source_lines(const Module& module, LinkAddress address);

} // namespace pleat

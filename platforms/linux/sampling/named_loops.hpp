#pragma once

#include "platforms/arch/loops.hpp"
#include "platforms/elf/source_lines.hpp"

namespace pleat {

/// The loops of one function, as the Loop hierarchy names them. Any one thread may use it, and it may take long.
class NamedLoops {
public:
    struct Name {
        SourceLine first; ///< for a loop of an inlined standard function, the user's line that calls it
        std::string node; ///< `halo.c:88`, or without a line `0x1140`
    };

    NamedLoops(const std::shared_ptr<const Module>& module, const Function& function);

    const arch::LoopNest& nest() const { return nest_; }
    bool is_region() const { return is_region_; }
    const Name& name_of(std::uint32_t loop);
    /// The nodes of the loops around an instruction, the outermost first. An OpenMP region is a loop around all of its
    /// function. A loop that has the name of the one around it is part of that, as when the compiler has split one.
    Path path_at(LinkAddress address, bool is_called_by_openmp);

private:
    std::shared_ptr<SourceLines> lines_;
    arch::LoopNest nest_;
    bool is_region_;
    std::vector<Name> names_; ///< by loop; empty until needed
};

} // namespace pleat

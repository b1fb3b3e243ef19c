#pragma once

#include "common/expression.hpp"
#include "platforms/x86_64/snippet.hpp"

namespace pleat::x86 {

/// How `mpi_type_size` finds a datatype's size.
enum class MpiLibrary : std::uint8_t { open_mpi, mpich };

struct Setting {
    Cell sum = 0;
    Cell calls = 0; ///< where the arguments are kept; 0 if they are still in their registers
    MpiLibrary mpi = MpiLibrary::mpich;
};

/// Leaves the expression's value for add_value or if_true.
Code evaluate(const Expression& expression, Setting setting);

} // namespace pleat::x86

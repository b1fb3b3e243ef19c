#pragma once

#include "common/expression.hpp"
#include "platforms/x86_64/snippet.hpp"

namespace pleat::x86 {

/// How `mpi_type_size` finds a datatype's size.
struct MpiLibrary {
    bool is_open_mpi = false;
    std::uint64_t mpich_datatypes = 0; ///< the address of its allocator of derived datatypes; 0 if unknown
};

struct Setting {
    Cell sum = 0;
    Cell calls = 0; ///< where the arguments are kept; 0 if they are still in their registers
    MpiLibrary mpi{};
};

/// Leaves the expression's value for add_value or if_true.
Code evaluate(const Expression& expression, Setting setting);

/// For a timer whose condition is known only at the call's end. The first follows push_call.
Code note_start_of_call(Cell timer, Cell calls);
Code add_time_of_call(Cell timer, Cell calls);

} // namespace pleat::x86

#pragma once

#include "common/text/expression.hpp"
#include "platforms/arch/probe_code.hpp"

namespace pleat::arch {

struct Setting {
    Cell calls = 0; ///< where the arguments are kept; 0 if they are still in their registers
    Code type_size; ///< turns the current value into its `mpi_type_size`
};

/// Leaves the expression's value for add_value or if_true.
Code evaluate(const Expression& expression, const Setting& setting);

/// Calls injected code with the current value and `order`, as called_code.hpp describes. If `function` is 0, the
/// result is unknown.
Code call_out(std::uint64_t function, std::uint64_t order);
/// Follows it, and sets the 32 bits at `flag` if the result is unknown.
Code note_unknown(Cell flag);
/// Runs `code` unless the function was called from this range of addresses.
Code unless_called_from(std::uint64_t begin, std::uint64_t end, const Code& code);
/// Runs `code` unless the call is one that injected code makes. It changes only the flags.
Code unless_asking(const Code& code);

/// For a timer whose condition is known only at the call's end. The first follows push_call.
Code note_start_of_call(Cell timer, Cell calls);
Code add_time_of_call(Cell timer, Cell calls);

} // namespace pleat::arch

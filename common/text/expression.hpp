#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pleat {

/// A C-like expression over named values. Integers are signed and 64 bits wide unless a cast says otherwise.
struct Expression {
    enum class Kind : std::uint8_t {
        integer,
        real,
        variable, ///< `text` is its name, `integer` its place among the names that parse was given
        call,     ///< `text` is the function's name
        cast,     ///< to an integer of abs(`integer`) bytes, negative if signed
        unary,    ///< `text` is the operator
        binary,
        choice, ///< a ? b : c
    };

    static constexpr std::size_t max_nodes = 200;

    Kind kind = Kind::integer;
    std::string text;
    std::int64_t integer = 0;
    double real = 0;
    std::vector<Expression> operands;

    /// The `functions` take one argument each. Fails with a message that points at the fault.
    static Expression parse(std::string_view source, std::span<const std::string_view> variables,
                            std::span<const std::string_view> functions = {});
    /// Whether it uses the variable or the function.
    bool mentions(std::string_view name) const;
    bool has_real() const;
};

/// Parses the operand or the condition of a Recipe: an integer expression of `arg1` to `arg6` and `result`, in that
/// order, and of `mpi_type_size(datatype)`.
Expression parse_recipe_expression(std::string_view source);
/// Also accepts `mmsghdr_bytes(array)`, the bytes in the first `result` messages. It follows the pointer unchecked, so
/// it is not for users.
Expression parse_built_in_expression(std::string_view source);

} // namespace pleat

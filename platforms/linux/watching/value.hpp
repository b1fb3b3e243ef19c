#pragma once

#include "common/text/expression.hpp"

#include <optional>

namespace pleat {

/// How the bytes of one number are read.
struct ValueType {
    enum class Kind : std::uint8_t { signed_integer, unsigned_integer, address, real };

    Kind kind = Kind::unsigned_integer;
    std::size_t size = 1;
    unsigned first_bit = 0;
    unsigned bits = 0; ///< of a bit field; 0 for any other
    std::vector<std::pair<std::string, std::int64_t>> enumerators;

    /// As C or Fortran spells it, or as `i16`, `u8` or `f64`. Fails with the names that there are.
    static ValueType named(std::string_view name);
    /// Signed, or a row of bytes if no integer has that size.
    static ValueType integer(std::size_t size);
    std::string text(const std::uint8_t* bytes) const;
};

/// What must hold of a change for it to be caught.
class Condition {
public:
    /// An empty text always holds. Fails with a message that points at the fault.
    Condition(std::string_view text, ValueType type);

    /// False if the value is the same.
    bool holds(const std::uint8_t* old_bytes, const std::uint8_t* new_bytes) const;
    /// The same as an expression of two signed 64-bit integers, if it can be one.
    std::optional<Expression> in_integers() const;

private:
    ValueType type_;
    Expression expression_;
};

} // namespace pleat

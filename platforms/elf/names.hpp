#pragma once

#include "platforms/elf/module.hpp"

namespace pleat {

/// The languages whose linker names cannot be told from C's by their look.
enum class Dialect : std::uint8_t { c, fortran, go };

/// What a programmer calls the function or variable: no return type, parameters, hash, version or clone suffix.
std::string source_name(std::string_view linker_name, Dialect dialect);

/// What the compiler's suffixes say of a function.
Function::Role role_of(std::string_view linker_name, Dialect dialect);

/// The name without those suffixes: that of the function from which a clone or a piece was made.
std::string_view stem_of(std::string_view linker_name);

/// Rust's and OCaml's closures differ only in a hash or a number that source_name() drops. This gives what they share,
/// and nothing for any other name.
std::string_view closure_family(std::string_view linker_name);

/// Lower for the alias that a programmer is likelier to write: `malloc` before `__libc_malloc`.
int obscurity(std::string_view linker_name);

/// A piece of `name` that every linker name of that procedure holds as it is. It may be empty.
std::string_view literal_part(std::string_view name);
/// Whether the linker name has such a piece as a word of its own, and not just within a longer one.
bool holds_part(std::string_view linker_name, std::string_view part);

} // namespace pleat

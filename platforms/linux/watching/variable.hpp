#pragma once

#include "common/error.hpp"
#include "platforms/linux/tracing/process.hpp"
#include "platforms/linux/watching/value.hpp"

namespace pleat {

/// Bytes in a process, as a row of numbers of one type. A structure is a row of bytes.
struct Variable {
    static constexpr std::size_t largest = 1 << 20;

    std::string name;
    Address address = 0;
    std::size_t size = 0;
    ValueType element;
    /// For an array of one dimension.
    std::optional<std::int64_t> first_index;
    /// Each thread has its own, and `address` counts from the thread pointer.
    bool per_thread = false;
    bool fortran = false;

    /// Reads what a user types: a name with members and subscripts, or `symbol+offset:type`. Fails with the cause.
    static Variable find(const Process& process, const std::string& text);
    std::string name_of_element(std::size_t offset) const;
};

/// No module of the process has the name, though one that is loaded later may.
class UnknownVariable : public Error {
public:
    UnknownVariable(const std::string& text, bool has_near_names) : Error(text), misspelt(has_near_names) {}

    bool misspelt;
};

/// The way to the variable leads through a pointer that is still null.
class NullPointer : public Error {
public:
    NullPointer(const std::string& name, Address place, bool starts_descriptor)
        : Error(name + (starts_descriptor ? " is not allocated" : " is null")), address(place),
          in_descriptor(starts_descriptor) {}

    Address address;
    bool in_descriptor; ///< of a Fortran array, whose bounds are written after it
};

} // namespace pleat

#pragma once

#include "platforms/linux/stepping/disassembly.hpp"

namespace pleat {

/// A change that met the condition.
struct Catch {
    std::string name;
    std::string old_value;
    std::string new_value;
    /// The instruction that made it, or else in words when it was made.
    std::optional<Operation> writer;
    std::string moment;
    /// Other threads that wrote before the value could be read, so that it may be theirs.
    std::vector<std::pair<int, Operation>> other_writers;
    Registers registers{};
    std::vector<Address> traceback; ///< the innermost first
};

/// `overrun at fill.c:12`.
std::string source_place(const Process& process, Address address);
std::string catch_report(const Thread& thread, const Catch& caught);

} // namespace pleat

#pragma once

#include "platforms/linux/tracing/process.hpp"

namespace pleat {

/// Executable bytes that a process never uses, at the end of a page of its code. They serve where code must run
/// in a process that has no memory of ours.
struct SpareCode {
    static constexpr std::size_t remote_size = 192;
    static constexpr std::size_t chain_size = 72;

    Address remote = 0;
    Address chain = 0;

    /// Looks among the modules known so far.
    static std::optional<SpareCode> find(const Process& process);
};

} // namespace pleat

#pragma once

#include "platforms/linux/symbols/address_space.hpp"

namespace pleat {

/// What it takes to count all of a process's I/O, from least to most.
enum class IoCounting : std::uint8_t { kernel, probes, impossible };

/// A way for a module's code to move data by a call that /proc/PID/io leaves out.
struct UncountedCall {
    IoCounting counting = IoCounting::impossible;
    std::optional<LinkAddress> lazy_slot; ///< as in Import
};

std::vector<UncountedCall> uncounted_calls(const LoadedModule& loaded);

/// Whether probes would find no C library's functions in this program.
bool is_static_and_stripped(const LoadedModule& loaded);

} // namespace pleat

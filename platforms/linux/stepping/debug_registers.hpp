#pragma once

#include "platforms/linux/tracing/process.hpp"

namespace pleat {

struct Breakpoint {
    Address address = 0;
    /// The aligned 1, 2, 4 or 8 bytes after whose writing the thread stops. 0: it stops before running the code there.
    std::uint8_t size = 0;

    bool operator==(const Breakpoint&) const = default;
};

/// The fewest breakpoints that watch exactly these bytes.
std::vector<Breakpoint> breakpoints_covering(Address address, std::size_t size);

/// One thread's hardware breakpoints. It must be stopped.
class DebugRegisters {
public:
    static constexpr std::size_t count = 4;

    /// Fails if the kernel will not have them.
    void set(int tid, const std::vector<Breakpoint>& breakpoints);
    /// Whoever set them.
    static void clear(int tid);
    /// The one that the thread's latest debugging trap was for. `some`: it was for one of them.
    std::optional<Breakpoint> fired(int tid, const Registers& registers, bool some) const;

private:
    std::vector<Breakpoint> breakpoints_;
};

} // namespace pleat

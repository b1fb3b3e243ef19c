#pragma once

namespace pleat::x86 {

/// The nanoseconds that probes add to a call on this host.
struct Costs {
    double count; ///< with the jumps to it and back
    double stamp;

    double untimed_call() const { return 4 * count; }
    /// What a timer saves when it lets a call pass.
    double stamps() const { return 2 * stamp; }
};

/// The first call measures them, in the daemon.
const Costs& costs();

} // namespace pleat::x86

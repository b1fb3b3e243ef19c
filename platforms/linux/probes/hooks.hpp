#pragma once

#include "platforms/arch/trampoline.hpp"
#include "platforms/linux/probes/probe_points.hpp"

namespace pleat {

/// Joins the code of all the probes that have points in one function, with what saves the registers around it.
/// `routines` is where the process has arch::routines().
arch::Hooks hooks_for(FunctionInstance instance, const ProbePoints& points, const ProbeSet& probes, Address routines);

} // namespace pleat

#pragma once

#include "platforms/linux/probes/standstill.hpp"

namespace pleat {

/// Takes all probes out of an address space, going only by what is recorded there. Threads run for a moment to
/// get out of the probes' code. Returns false if one does not; that code and its slot then stay, unused afterwards.
bool clean_up(Tracer& tracer, const Standstill::Members& members);

} // namespace pleat

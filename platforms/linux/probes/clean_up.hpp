#pragma once

#include "platforms/linux/probes/all_stop.hpp"

namespace pleat {

/// Takes all probes out of an address space, in short pauses, going only by what is recorded there. A trampoline to
/// which another's patch may lead stays, but without its hooks.
///
/// Returns false if a thread does not stop or does not get out of the probes' code. The counters' memory then stays.
bool clean_up(Tracer& tracer, const AllStop::Members& members);

} // namespace pleat

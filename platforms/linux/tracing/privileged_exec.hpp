#pragma once

#include "platforms/linux/tracing/process.hpp"

namespace pleat {

/// Whether the thread, stopped just after exec, was denied a set-uid, set-gid or capability by being traced.
bool lost_privilege(int tid);

/// Makes it repeat the exec as soon as it goes on. The caller then detaches.
void repeat_exec(const Process& process);

} // namespace pleat

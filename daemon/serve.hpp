#pragma once

#include "daemon/daemon.hpp"

namespace pleat {

/// Serves the frontend at the other end of standard input until it goes.
void serve(const Daemon::MakeMachine& make_machine, const std::string& host_name);

} // namespace pleat

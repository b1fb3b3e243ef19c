#pragma once

#include "common/descriptor.hpp"

#include <string>
#include <vector>

// Sockets in Linux's abstract namespace, so none is ever left behind. Both ends refuse another user.
namespace pleat::wire {

/// Names the run, by its frontend's process id, in the environment of the visis that it starts.
inline constexpr const char* run_variable = "PLEAT_RUN";

/// Where the frontend with this process id takes visis.
std::string visi_socket_name(int run);
/// Where it takes requests from other pleat commands.
std::string control_socket_name(int run);
/// The process ids of this user's frontends.
std::vector<int> runs_in_progress();

std::pair<Descriptor, Descriptor> socket_pair();
/// A listening socket that does not block.
Descriptor listen_locally(const std::string& name);
bool peer_is_this_user(const Descriptor& socket);
/// Fails if nobody, or another user, listens there.
Descriptor connect_locally(const std::string& name);

} // namespace pleat::wire

#pragma once

#include "common/link/tcp.hpp"
#include "common/time.hpp"

#include <array>
#include <optional>

namespace pleat::link {

/// What a host needs to join a run. It holds the run's secret, so it travels only in the environment.
struct Invitation {
    /// Slurm and MPICH pass the whole environment on; Open MPI only the names that begin with OMPI_.
    static constexpr std::array<const char*, 2> variables{"PLEAT_JOIN", "OMPI_PLEAT_JOIN"};

    std::string run; ///< tells runs apart, and is no secret
    std::string secret;
    Nanos patience = 0;
    std::vector<Endpoint> endpoints;

    /// Nothing outside a run that invites. Fails if the variable has been damaged.
    static std::optional<Invitation> from_environment();
    static void clear_environment();
    void put_in_environment() const;

    /// The local socket at which this host's processes ask to be measured.
    std::string adoption_socket_name() const;
};

std::string own_host_name();

} // namespace pleat::link

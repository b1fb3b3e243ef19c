#pragma once

namespace pleat::mpi {

/// The variables in which launchers tell a process its rank. The first that is set counts.
constexpr const char* rank_variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};

} // namespace pleat::mpi

#pragma once

#include "platforms/runtimes/mpi/injected/interface.hpp"

#include <optional>
#include <string_view>

namespace pleat::mpi {

/// How the C function with this name sends, or nothing if it has no part in sending. The name starts with `MPI_`,
/// `PMPI_`, `MPIX_` or `PMPIX_`.
std::optional<Signature> signature_of(std::string_view name);

} // namespace pleat::mpi

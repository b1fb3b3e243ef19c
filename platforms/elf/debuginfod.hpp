#pragma once

#include "platforms/elf/elf_file.hpp"

#include <stop_token>

// Debug files from the servers in DEBUGINFOD_URLS. Without that variable nothing is asked, and libdebuginfod, which
// brings a network stack with it, is never loaded.
namespace pleat {

bool has_debuginfod_servers();

/// Waits for up to five seconds, so it is not for the daemon's own thread. A download that takes longer goes on into
/// the library's cache, for the next run. Null if there is no such file in time.
std::unique_ptr<ElfFile> fetch_debug_file(const std::string& build_id, const std::stop_token& stop);

/// What has gone wrong since the last call, for the user.
std::vector<std::string> take_debuginfod_problems();

} // namespace pleat

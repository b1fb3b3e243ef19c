#include "frontend/recording/replaced_files.hpp"

#include <fcntl.h>

namespace pleat {
namespace {

/// The most replaced files to keep open. Each takes disk space, and without leases we never learn that it is unused.
constexpr std::size_t most_files = 8;
/// As in SQLite's file format: the second byte of the lock-byte page.
constexpr off_t reserved_byte = (off_t{1} << 30) + 1;

/// The kernel grants a write lease only then.
bool is_open_only_here(const Descriptor& file) { return fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0; }

} // namespace

void ReplacedFiles::add(Descriptor file) {
    if (files_.size() == most_files) files_.pop_front();
    files_.push_back(std::move(file));
}

void ReplacedFiles::shield_journal() {
    std::erase_if(files_, is_open_only_here);
    for (const Descriptor& file : files_) {
        // If this fails, another program has the lock, which does as well.
        flock reserved{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = reserved_byte, .l_len = 1};
        fcntl(file.get(), F_OFD_SETLK, &reserved);
    }
}

} // namespace pleat

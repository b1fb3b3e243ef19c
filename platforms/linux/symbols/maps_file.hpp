#pragma once

#include "platforms/elf/module.hpp"

namespace pleat {

struct Mapping {
    Address begin = 0;
    Address end = 0;
    bool executable = false;
    bool is_io_ring = false; ///< of io_uring or of the older asynchronous I/O
};

/// A line of /proc/PID/maps.
struct MapsLine {
    Mapping range;
    bool accessible = false;
    bool shared = false;
    std::uint64_t offset = 0;
    std::uint64_t device = 0; ///< 0 for private anonymous memory
    std::uint64_t inode = 0;
    std::string_view path;

    bool deleted() const;
    bool is_code_after(const MapsLine& before) const { return range.executable && range.begin == before.range.end; }
};

std::vector<MapsLine> maps_lines(std::string_view text);

/// Code that a process has from a file, or the vDSO.
struct MappedCode {
    Mapping range;
    /// Nothing if it may be a copy that the program has put in place of the file's code.
    std::optional<std::uint64_t> offset;
    std::uint64_t device = 0;
    std::uint64_t inode = 0; ///< 0 for the vDSO
    std::string path;
    bool deleted = false;
    Address header = 0; ///< where the start of the same file is mapped; 0 if nowhere
};

/// What /proc/PID/maps says, by address.
struct MapsFile {
    explicit MapsFile(std::string_view text);

    std::vector<Mapping> mappings;
    std::vector<MappedCode> code;
};

/// The kernel appends a mark to the path of a file that has been removed or replaced.
std::string_view without_deleted_mark(std::string_view path);

} // namespace pleat

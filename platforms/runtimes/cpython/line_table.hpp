#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pleat::cpython {

/// The source line of each instruction of a code object. Versions up to 3.9, 3.10, and those from 3.11 each have an
/// encoding of their own, which CPython's Objects/lnotab_notes.txt and Objects/locations.md describe.
class LineTable {
public:
    LineTable() = default;
    LineTable(int version, std::span<const std::uint8_t> encoded, std::uint32_t first_line);

    /// For an offset in bytes into the bytecode. 0 where there is none.
    std::uint32_t line_at(std::uint64_t offset) const;
    std::size_t size() const { return ranges_.size(); }

private:
    struct Range {
        std::uint32_t end = 0;
        std::uint32_t line = 0;
    };

    void add(std::uint32_t length, std::uint32_t line);
    void read_line_starts(std::span<const std::uint8_t> encoded, std::uint32_t line);
    void read_line_ranges(std::span<const std::uint8_t> encoded, std::uint32_t line);
    void read_locations(std::span<const std::uint8_t> encoded, std::uint32_t line);

    std::vector<Range> ranges_; ///< each starts where the one before it ends
};

} // namespace pleat::cpython

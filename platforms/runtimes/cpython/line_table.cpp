#include "platforms/runtimes/cpython/line_table.hpp"

#include <algorithm>

namespace pleat::cpython {
namespace {

constexpr std::uint32_t no_line = 0;

/// As a number to add, modulo 2^32.
std::uint32_t signed_byte(std::uint8_t byte) { return byte < 0x80 ? byte : byte - 0x100U; }

/// The same for a number in groups of six bits, whose lowest bit is its sign.
std::uint32_t signed_varint(std::span<const std::uint8_t> bytes) {
    constexpr unsigned more_follows = 0x40;
    std::uint32_t value = 0;
    for (unsigned i = 0; i < bytes.size() && i < 6; ++i) {
        value |= (bytes[i] & (more_follows - 1)) << (6 * i);
        if (!(bytes[i] & more_follows)) break;
    }
    return value & 1 ? 0 - (value >> 1) : value >> 1;
}

} // namespace

LineTable::LineTable(int version, std::span<const std::uint8_t> encoded, std::uint32_t first_line) {
    if (version <= 9)
        read_line_starts(encoded, first_line);
    else if (version == 10)
        read_line_ranges(encoded, first_line);
    else
        read_locations(encoded, first_line);
}

std::uint32_t LineTable::line_at(std::uint64_t offset) const {
    const auto range = std::ranges::upper_bound(ranges_, offset, std::less<std::uint64_t>(), &Range::end);
    return range == ranges_.end() || range->line > INT32_MAX ? no_line : range->line;
}

void LineTable::add(std::uint32_t length, std::uint32_t line) {
    if (length == 0) return;
    if (ranges_.empty() || ranges_.back().line != line)
        ranges_.push_back({ranges_.empty() ? 0 : ranges_.back().end, line});
    ranges_.back().end += length;
}

void LineTable::read_line_starts(std::span<const std::uint8_t> encoded, std::uint32_t line) {
    for (std::size_t i = 0; i + 1 < encoded.size(); i += 2) {
        add(encoded[i], line);
        line += signed_byte(encoded[i + 1]);
    }
    add(INT32_MAX, line); // the last line has all the rest
}

void LineTable::read_line_ranges(std::span<const std::uint8_t> encoded, std::uint32_t line) {
    constexpr std::uint8_t without_line = 0x80;
    for (std::size_t i = 0; i + 1 < encoded.size(); i += 2) {
        const bool has_line = encoded[i + 1] != without_line;
        if (has_line) line += signed_byte(encoded[i + 1]);
        add(encoded[i], has_line ? line : no_line);
    }
}

void LineTable::read_locations(std::span<const std::uint8_t> encoded, std::uint32_t line) {
    constexpr unsigned starts_entry = 0x80, one_line = 10, no_columns = 13, long_form = 14, no_location = 15;
    constexpr std::uint32_t unit_size = 2;
    for (std::size_t i = 0; i < encoded.size(); ++i) {
        if (!(encoded[i] & starts_entry)) continue;
        const unsigned form = encoded[i] >> 3 & 15, units = (encoded[i] & 7) + 1;
        if (form == no_columns || form == long_form)
            line += signed_varint(encoded.subspan(i + 1));
        else if (form >= one_line && form != no_location)
            line += form - one_line;
        add(units * unit_size, form == no_location ? no_line : line);
    }
}

} // namespace pleat::cpython

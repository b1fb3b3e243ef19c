#pragma once

#include "platforms/elf/elf_file.hpp"

namespace pleat {

/// The sections in which line tables lie, unpacked.
struct LineSections {
    Bytes lines;        ///< .debug_line
    Bytes line_strings; ///< .debug_line_str
    Bytes strings;      ///< .debug_str
};

/// The line table of one compilation unit, in DWARF 2 to 5. A damaged one ends where the damage begins.
///
/// libdw reads these too, but it keeps every row of every table until the file is closed, and mixes the rows of code
/// that the linker has dropped with the others.
class LineTable {
public:
    /// It holds up to the next row's address.
    struct Row {
        LinkAddress address{};
        std::uint32_t line = 0; ///< 0 for code that belongs to no line
        std::uint32_t file : 31 = no_file;
        bool is_statement : 1 = false; ///< a statement begins in it, so it is not just a piece that was moved here
    };
    /// In a row that stands for a gap.
    static constexpr std::uint32_t no_file = (1U << 31) - 1;

    LineTable() = default;
    /// `folder` is where the unit was compiled. It and the sections must outlast the table. Only code for whose first
    /// address `is_code` holds is kept.
    LineTable(const LineSections& sections, std::uint64_t offset, std::string_view folder,
              const std::function<bool(LinkAddress)>& is_code);

    /// Those that hold any of the addresses from `begin` up to `end`.
    std::span<const Row> rows(LinkAddress begin, LinkAddress end) const;
    Row row_at(LinkAddress address) const;
    /// The file's full path, as far as the table tells. Empty if there is no such file.
    std::string path(std::uint64_t file) const;
    /// Of the file with this full path. Empty if the table has none.
    Bytes md5_of(const std::string& path) const;
    std::size_t bytes_used() const { return rows_.size() * sizeof(Row) + files_.size() * sizeof(File); }

private:
    struct File {
        std::string_view name;
        std::uint64_t folder = 0;
        std::string_view md5{};
    };
    class Reader;

    std::string_view unit_folder_;
    std::vector<File> folders_;
    std::vector<File> files_;
    std::vector<Row> rows_; ///< by address
};

} // namespace pleat

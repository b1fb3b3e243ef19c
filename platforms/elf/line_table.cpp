#include "platforms/elf/line_table.hpp"

#include "common/leb128.hpp"

#include <algorithm>
#include <dwarf.h>
#include <filesystem>

namespace pleat {
namespace {

/// Far above what one source file gives, and a bound on what a damaged table can cost.
constexpr std::size_t most_rows = 8'000'000;
constexpr std::size_t most_files = 1'000'000;

/// Takes numbers and strings from the front of some bytes, and fails at their end.
class Cursor {
public:
    explicit Cursor(Bytes bytes) : rest_(reinterpret_cast<const char*>(bytes.data()), bytes.size()) {}

    bool at_end() const { return rest_.empty(); }

    Cursor take(std::uint64_t size) {
        if (size > rest_.size()) fail("a line table is cut short");
        Cursor part = *this;
        part.rest_ = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return part;
    }

    std::uint64_t fixed(std::size_t size) {
        std::uint64_t number = 0;
        std::memcpy(&number, take(size).rest_.data(), std::min(size, sizeof number));
        return number;
    }

    std::string_view bytes(std::size_t size) { return take(size).rest_; }
    std::uint8_t byte() { return static_cast<std::uint8_t>(fixed(1)); }
    std::uint64_t number() { return leb128::take(rest_); }

    /// In two's complement.
    std::uint64_t signed_number() {
        const std::size_t before = rest_.size();
        const std::uint64_t value = number();
        const std::size_t bits = 7 * (before - rest_.size());
        return bits < 64 && (value >> (bits - 1)) != 0 ? value | ~std::uint64_t{0} << bits : value;
    }

    std::string_view string() {
        const std::string_view text = take(rest_.find('\0')).rest_;
        take(1);
        return text;
    }

private:
    std::string_view rest_;
};

} // namespace

/// Section 6.2 of DWARF 5 describes the header, and the program that makes the rows.
class LineTable::Reader {
public:
    Reader(LineTable& table, const LineSections& sections, const std::function<bool(LinkAddress)>& is_code)
        : table_(table), sections_(sections), is_code_(is_code) {}

    void read(std::uint64_t offset) {
        Cursor section(clipped(sections_.lines, offset));
        std::uint64_t length = section.fixed(4);
        if (length == DWARF3_LENGTH_64_BIT) {
            offset_size_ = 8;
            length = section.fixed(8);
        }
        Cursor unit = section.take(length);
        const std::uint64_t version = unit.fixed(2);
        if (version < 2 || version > 5) fail("a line table has an unknown version");
        if (version >= 5) unit.take(2); // the sizes of an address and a segment
        read_header(unit.take(unit.fixed(offset_size_)), version);
        start_sequence();
        while (!unit.at_end()) step(unit);
    }

private:
    void read_header(Cursor header, std::uint64_t version) {
        instruction_size_ = header.byte();
        if (version >= 4) header.take(1); // the operations in one instruction
        starts_with_statement_ = header.byte() != 0;
        line_base_ = static_cast<std::int8_t>(header.byte()); // NOLINT(bugprone-signed-char-misuse)
        line_range_ = header.byte();
        const std::uint8_t first_special = header.byte();
        if (line_range_ == 0 || first_special == 0) fail("a line table's header is damaged");
        while (operand_counts_.size() < first_special) operand_counts_.push_back(header.byte());
        if (version < 5) return read_old_names(header);
        table_.folders_ = read_names(header);
        table_.files_ = read_names(header);
    }

    /// Both lists count from 1.
    void read_old_names(Cursor& header) {
        table_.folders_.resize(1);
        table_.files_.resize(1);
        for (auto name = header.string(); !name.empty(); name = header.string()) table_.folders_.push_back({name});
        for (auto name = header.string(); !name.empty(); name = header.string()) {
            table_.files_.push_back({name, header.number()});
            header.number(); // its time
            header.number(); // its size
        }
    }

    std::vector<File> read_names(Cursor& header) const {
        std::vector<std::pair<std::uint64_t, std::uint64_t>> fields(header.byte());
        for (auto& [content, form] : fields) {
            content = header.number();
            form = header.number();
        }
        const std::uint64_t count = header.number();
        if (count > most_files) fail("a line table has too many files");
        std::vector<File> names;
        while (names.size() < count) {
            File& entry = names.emplace_back();
            for (const auto& [content, form] : fields) {
                const auto [text, number] = read_field(header, form);
                if (content == DW_LNCT_path) entry.name = text;
                if (content == DW_LNCT_directory_index) entry.folder = number;
                if (content == DW_LNCT_MD5) entry.md5 = text;
            }
        }
        return names;
    }

    std::pair<std::string_view, std::uint64_t> read_field(Cursor& header, std::uint64_t form) const {
        switch (form) {
        case DW_FORM_string: return {header.string(), 0};
        case DW_FORM_line_strp: return {string_at(sections_.line_strings, header.fixed(offset_size_)), 0};
        case DW_FORM_strp: return {string_at(sections_.strings, header.fixed(offset_size_)), 0};
        case DW_FORM_udata: return {{}, header.number()};
        case DW_FORM_data1: return {{}, header.fixed(1)};
        case DW_FORM_data2: return {{}, header.fixed(2)};
        case DW_FORM_data4: return {{}, header.fixed(4)};
        case DW_FORM_data8: return {{}, header.fixed(8)};
        case DW_FORM_data16: return {header.bytes(16), 0};
        case DW_FORM_block: return {{}, header.fixed(header.number())};
        default: fail("a line table has a field of an unknown form");
        }
    }

    void step(Cursor& program) {
        const std::size_t opcode = program.byte();
        const std::size_t first_special = operand_counts_.size();
        if (opcode >= first_special) {
            advance((opcode - first_special) / line_range_);
            line_ += line_base_ + (opcode - first_special) % line_range_;
            return add_row();
        }
        switch (opcode) {
        case 0: return extended_step(program.take(program.number()));
        case DW_LNS_copy: return add_row();
        case DW_LNS_advance_pc: return advance(program.number());
        case DW_LNS_const_add_pc: return advance((UINT8_MAX - first_special) / line_range_);
        case DW_LNS_fixed_advance_pc: address_ += program.fixed(2); break;
        case DW_LNS_advance_line: line_ += program.signed_number(); break;
        case DW_LNS_set_file: file_ = program.number(); break;
        case DW_LNS_negate_stmt: is_statement_ = !is_statement_; break;
        default:
            for (int left = operand_counts_[opcode]; left > 0; --left) program.number();
        }
    }

    void extended_step(Cursor operation) {
        const std::uint8_t opcode = operation.at_end() ? 0 : operation.byte();
        if (opcode == DW_LNE_set_address) address_ = LinkAddress(operation.fixed(sizeof(Address)));
        if (opcode != DW_LNE_end_sequence) return;
        file_ = no_file;
        line_ = 0;
        add_row();
        if (is_code_(sequence_.front().address))
            table_.rows_.insert(table_.rows_.end(), sequence_.begin(), sequence_.end());
        start_sequence();
    }

    void start_sequence() {
        sequence_.clear();
        address_ = {};
        file_ = 1;
        line_ = 1;
        is_statement_ = starts_with_statement_;
    }

    void advance(std::uint64_t instructions) { address_ += instructions * instruction_size_; }

    /// Of several rows at one address, the last describes the instruction. Neighbours with one line become one row.
    void add_row() {
        Row row{address_, static_cast<std::uint32_t>(line_), static_cast<std::uint32_t>(file_) & no_file,
                is_statement_};
        const auto continues = [&](const Row& earlier) { return earlier.file == row.file && earlier.line == row.line; };
        if (!sequence_.empty() && sequence_.back().address == address_ && !continues(sequence_.back()))
            sequence_.pop_back();
        if (!sequence_.empty() && continues(sequence_.back()))
            sequence_.back().is_statement |= row.is_statement;
        else
            sequence_.push_back(row);
        if (table_.rows_.size() + sequence_.size() > most_rows) fail("a line table is too long");
    }

    LineTable& table_;
    const LineSections& sections_;
    const std::function<bool(LinkAddress)>& is_code_;

    std::size_t offset_size_ = 4;
    std::uint64_t instruction_size_ = 1;
    bool starts_with_statement_ = true;
    std::int64_t line_base_ = 0;
    std::uint64_t line_range_ = 1;
    std::vector<std::uint8_t> operand_counts_{0}; ///< by opcode

    std::vector<Row> sequence_;
    LinkAddress address_{};
    std::uint64_t file_ = 1;
    std::uint64_t line_ = 1;
    bool is_statement_ = true;
};

LineTable::LineTable(const LineSections& sections, std::uint64_t offset, std::string_view folder,
                     const std::function<bool(LinkAddress)>& is_code)
    : unit_folder_(folder) {
    try {
        Reader(*this, sections, is_code).read(offset);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the sequences before the damage are whole
    }
    // One sequence may begin where another ends.
    std::ranges::stable_sort(rows_, {}, [](const Row& row) { return std::pair(row.address, row.file != no_file); });
    rows_.shrink_to_fit();
}

std::span<const LineTable::Row> LineTable::rows(LinkAddress begin, LinkAddress end) const {
    auto first = std::ranges::upper_bound(rows_, begin, {}, &Row::address);
    if (first != rows_.begin()) --first;
    return {first, std::ranges::lower_bound(first, rows_.end(), end, {}, &Row::address)};
}

LineTable::Row LineTable::row_at(LinkAddress address) const {
    const std::span<const Row> found = rows(address, address + 1);
    return found.empty() ? Row{} : found.front();
}

std::string LineTable::path(std::uint64_t file) const {
    if (file >= files_.size() || files_[file].name.empty()) return {};
    const auto [name, folder, md5] = files_[file];
    // DWARF 5 lists the unit's own folder too, which is relative in Debian's packages.
    const std::string_view own_folder = folder < folders_.size() ? folders_[folder].name : "";
    const bool repeats_unit = !unit_folder_.starts_with('/') && own_folder == unit_folder_;
    const std::filesystem::path base(repeats_unit ? "" : unit_folder_);
    return (base / own_folder / name).lexically_normal();
}

/// An assembler writes zeros for the files whose sums it was not given.
Bytes LineTable::md5_of(const std::string& wanted) const {
    for (std::size_t file = 0; file < files_.size(); ++file) {
        const std::string_view md5 = files_[file].md5;
        if (md5.find_first_not_of('\0') != md5.npos && path(file) == wanted)
            return {reinterpret_cast<const std::uint8_t*>(md5.data()), md5.size()};
    }
    return {};
}

} // namespace pleat

#include "platforms/elf/source_lines.hpp"

#include "platforms/elf/inlined_calls.hpp"
#include "platforms/elf/line_table.hpp"

#include <algorithm>
#include <dwarf.h>
#include <fmt/format.h>
#include <gelf.h>
#include <mutex>

namespace pleat {
namespace {

using Call = InlinedCalls::Call;
using DwarfHandle = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

constexpr std::size_t most_bytes_kept = 96 << 20;
/// After reading so much of the file, its pages are let go.
constexpr std::size_t most_bytes_mapped = 32 << 20;
/// The kernel maps the pages around each one that is read.
constexpr std::size_t bytes_mapped_for_unit = 128 << 10;

/// A handle of libdw's is for one thread at a time, but two can share a file once the first has unpacked it.
DwarfHandle reopened(Dwarf* dwarf) {
    return {dwarf ? dwarf_begin_elf(dwarf_getelf(dwarf), DWARF_C_READ, nullptr) : nullptr, dwarf_end};
}

/// `.debug_NAME` or `.zdebug_NAME`, as libdw has unpacked it.
Bytes debug_section(Elf* elf, const std::string& name) {
    std::size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) != 0) return {};
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header{};
        const char* const own = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : nullptr;
        if (!own || (own != ".debug_" + name && own != ".zdebug_" + name)) continue;
        const Elf_Data* const data = header.sh_flags & SHF_COMPRESSED ? nullptr : elf_getdata(section, nullptr);
        if (data && data->d_buf) return {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
    }
    return {};
}

/// A line within the function that a call has inlined, or with no call, within the one that holds the code.
struct Position {
    const Call* call = nullptr;
    std::uint32_t file = 0;
    std::uint32_t line = 0;

    Position outer() const { return {call->caller, call->file, call->line}; }
};

bool is_within(const Call* call, const Call* scope) {
    while (call && call != scope) call = call->caller;
    return call == scope;
}

struct Unit {
    LineTable lines;
    InlinedCalls calls;

    std::size_t bytes_used() const { return lines.bytes_used() + calls.bytes_used(); }

    Position position_at(LinkAddress address) {
        const LineTable::Row row = lines.row_at(address);
        return {calls.at(address), row.file, row.line};
    }

    std::vector<SourceLine> with_callers(Position position) const {
        std::vector<SourceLine> chain;
        for (; position.call; position = position.outer())
            chain.push_back({InlinedCalls::name_of(*position.call), lines.path(position.file), position.line});
        chain.push_back({{}, lines.path(position.file), position.line});
        return chain;
    }
};

} // namespace

std::string SourceLine::place() const {
    return file.empty() || line == 0 ? "" : fmt::format("{}:{}", file.substr(file.rfind('/') + 1), line);
}

struct SourceLines::State {
    struct UnitRange {
        LinkAddress begin{};
        LinkAddress end{};
        Dwarf_CU* unit = nullptr;
    };

    const Module& module;
    std::mutex mutex{};
    bool is_open = false;
    DwarfHandle shared_part{nullptr, dwarf_end}; ///< what dwz has moved to another file
    DwarfHandle dwarf{nullptr, dwarf_end};
    LineSections sections{};
    std::vector<UnitRange> ranges{}; ///< by address
    std::map<Dwarf_CU*, Unit> units{};
    std::size_t bytes_mapped = 0;

    /// Linkers give dropped code the address 0 or 1.
    bool is_code(LinkAddress address) const { return address.value() > 1 && module.elf().is_code(address); }

    void note_mapped(std::size_t bytes) {
        bytes_mapped += bytes;
        if (bytes_mapped < most_bytes_mapped) return;
        bytes_mapped = 0;
        module.release_pages();
    }

    /// Not every compiler writes .debug_aranges, and libdw would visit each unit on the way to the last anyway.
    void open() {
        is_open = true;
        dwarf = reopened(module.dwarf());
        if (!dwarf) return;
        shared_part = reopened(dwarf_getalt(module.dwarf()));
        if (shared_part) dwarf_setalt(dwarf.get(), shared_part.get());
        Elf* const elf = dwarf_getelf(dwarf.get());
        sections = {debug_section(elf, "line"), debug_section(elf, "line_str"), debug_section(elf, "str")};
        Dwarf_Die entry;
        for (Dwarf_CU* unit = nullptr;
             dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
            each_range(entry, [&](LinkAddress begin, LinkAddress end) {
                if (is_code(begin)) ranges.push_back({begin, end, unit});
            });
            note_mapped(bytes_mapped_for_unit);
        }
        // Of the units that claim one copy of an inline function, the first gave it.
        std::ranges::stable_sort(ranges, {}, &UnitRange::begin);
        const auto repeated = std::ranges::unique(ranges, {}, &UnitRange::begin);
        ranges.erase(repeated.begin(), repeated.end());
    }

    /// With split debug information, the lines stay in the module and the functions are in a file of their own.
    Unit read_unit(Dwarf_CU* unit) {
        Dwarf_Die entry{}, split{};
        std::uint8_t type = 0;
        dwarf_cu_info(unit, nullptr, &type, &entry, &split, nullptr, nullptr, nullptr);
        Dwarf_Attribute attribute;
        Dwarf_Word offset = UINT64_MAX;
        dwarf_formudata(dwarf_attr(&entry, DW_AT_stmt_list, &attribute), &offset);
        const char* const folder = dwarf_formstring(dwarf_attr(&entry, DW_AT_comp_dir, &attribute));
        return {LineTable(sections, offset, folder ? folder : "", std::bind_front(&State::is_code, this)),
                InlinedCalls(type == DW_UT_skeleton && split.addr ? split : entry)};
    }

    Unit* unit_at(LinkAddress address) {
        if (!is_open) open();
        const auto after = std::ranges::upper_bound(ranges, address, {}, &UnitRange::begin);
        if (after == ranges.begin() || address >= after[-1].end) return nullptr;
        Dwarf_CU* const wanted = after[-1].unit;
        if (const auto known = units.find(wanted); known != units.end()) return &known->second;
        std::size_t bytes_kept = 0;
        for (const auto& [key, unit] : units) bytes_kept += unit.bytes_used();
        if (bytes_kept > most_bytes_kept) units.clear();
        Unit& unit = units.emplace(wanted, read_unit(wanted)).first->second;
        note_mapped(bytes_mapped_for_unit + unit.bytes_used());
        return &unit;
    }
};

std::shared_ptr<SourceLines> SourceLines::of(const std::shared_ptr<const Module>& module) {
    using Table = std::map<std::weak_ptr<const Module>, std::shared_ptr<SourceLines>, std::owner_less<>>;
    static std::mutex mutex;
    static Table& all = *new Table; // a thread may still be reading at the exit
    const std::scoped_lock lock(mutex);
    if (const auto known = all.find(module); known != all.end()) return known->second;
    std::erase_if(all, [](const auto& one) { return one.first.expired(); });
    return all.emplace(module, std::make_shared<SourceLines>(*module)).first->second;
}

SourceLines::SourceLines(const Module& module) : state_(new State{module}) {}

SourceLines::~SourceLines() = default;

std::vector<SourceLine> SourceLines::at(LinkAddress address) {
    const std::scoped_lock lock(state_->mutex);
    Unit* const unit = state_->unit_at(address);
    return unit ? unit->with_callers(unit->position_at(address)) : std::vector<SourceLine>(1);
}

std::vector<SourceLine> SourceLines::first_line(std::span<const LinkRange> code,
                                                std::span<const LinkAddress> branches) {
    const std::scoped_lock lock(state_->mutex);
    Unit* const unit = code.empty() ? nullptr : state_->unit_at(code.front().first);
    if (!unit) return std::vector<SourceLine>(1);
    std::vector<Position> positions;
    for (const LinkAddress branch : branches) positions.push_back(unit->position_at(branch));
    for (const auto& [begin, end] : code)
        for (const LineTable::Row& row : unit->lines.rows(begin, end))
            if (row.is_statement && row.address >= begin) positions.push_back(unit->position_at(row.address));
    std::erase_if(positions, [](const Position& position) { return position.line == 0; });
    if (positions.empty()) return unit->with_callers(unit->position_at(code.front().first));

    Position first = positions.front();
    for (const Position& position : positions)
        while (!is_within(position.call, first.call)) first = first.outer();
    std::uint32_t last_line = 0;
    for (Position position : positions) {
        while (position.call != first.call) position = position.outer();
        if (position.file == first.file) last_line = std::max(last_line, position.line);
        if (position.file == first.file && position.line != 0 && position.line < first.line) first = position;
    }
    std::vector<SourceLine> chain = unit->with_callers(first);
    chain.front().last_line = last_line;
    return chain;
}

std::vector<SourceLines::Stretch> SourceLines::code_of(const std::string& file, const Function& function) {
    const std::scoped_lock lock(state_->mutex);
    const Unit* const unit = state_->unit_at(function.address);
    if (!unit) return {};
    const LinkAddress end = function.address + function.size;
    const std::span<const LineTable::Row> rows = unit->lines.rows(function.address, end);
    std::map<std::uint32_t, bool> is_wanted;
    std::vector<Stretch> stretches;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const LineTable::Row& row = rows[index];
        const auto [wanted, is_new] = is_wanted.try_emplace(row.file);
        if (is_new) wanted->second = unit->lines.path(row.file) == file;
        const LinkAddress next = index + 1 < rows.size() ? rows[index + 1].address : end;
        if (wanted->second) stretches.push_back({{std::max(row.address, function.address), next}, row.line});
    }
    return stretches;
}

std::string SourceLines::md5_of(const std::string& file, LinkAddress address) {
    const std::scoped_lock lock(state_->mutex);
    const Unit* const unit = state_->unit_at(address);
    return unit ? fmt::format("{:02x}", fmt::join(unit->lines.md5_of(file), "")) : "";
}

} // namespace pleat

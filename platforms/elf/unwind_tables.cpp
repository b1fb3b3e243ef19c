#include "platforms/elf/unwind_tables.hpp"

#include <algorithm>
#include <cstring>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <unordered_map>

namespace pleat {
namespace {

/// Reads the encoded numbers of the exception tables, which libdw keeps to itself. Past the end it gives zeros.
class Cursor {
public:
    Cursor(Bytes bytes, LinkAddress address) : bytes_(bytes), address_(address) {}

    bool at_end() const { return bytes_.empty(); }
    std::uint8_t byte() { return fixed<std::uint8_t>(); }

    Cursor take(std::uint64_t size) {
        const Cursor part(clipped(bytes_, 0, size), address_);
        bytes_ = clipped(bytes_, size);
        address_ += size;
        return part;
    }

    std::uint64_t number(std::uint8_t encoding) {
        switch (encoding & 0x0f) {
        case DW_EH_PE_uleb128: return leb128(false);
        case DW_EH_PE_sleb128: return leb128(true);
        case DW_EH_PE_udata2: return fixed<std::uint16_t>();
        case DW_EH_PE_udata4: return fixed<std::uint32_t>();
        case DW_EH_PE_sdata2: return static_cast<std::uint64_t>(fixed<std::int16_t>());
        case DW_EH_PE_sdata4: return static_cast<std::uint64_t>(fixed<std::int32_t>());
        default: return fixed<std::uint64_t>();
        }
    }

    LinkAddress pointer(std::uint8_t encoding) {
        if (encoding == DW_EH_PE_omit) return {};
        const LinkAddress base = (encoding & 0x70) == DW_EH_PE_pcrel ? address_ : LinkAddress();
        const std::uint64_t value = number(encoding);
        return value == 0 ? LinkAddress() : base + value;
    }

private:
    template <class Number>
    Number fixed() {
        Number value = 0;
        if (const Bytes part = take(sizeof value).bytes_; part.size() == sizeof value)
            std::memcpy(&value, part.data(), sizeof value);
        return value;
    }

    std::uint64_t leb128(bool is_signed) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const std::uint64_t part = byte();
            value |= (part & 0x7f) << shift;
            if (part & 0x80) continue;
            if (is_signed && part & 0x40 && shift + 7 < 64) value |= UINT64_MAX << (shift + 7);
            break;
        }
        return value;
    }

    Bytes bytes_;
    LinkAddress address_;
};

/// What a CIE says of the entries that refer to it.
struct Layout {
    std::uint8_t addresses = DW_EH_PE_absptr;
    std::uint8_t handlers = DW_EH_PE_omit;
    bool augmented = false;
    bool signal_return = false;
};

Layout layout_of(const Dwarf_CIE& common) {
    Layout layout;
    Cursor data({common.augmentation_data, common.augmentation_data ? common.augmentation_data_size : 0}, {});
    for (const char letter : std::string_view(common.augmentation)) {
        if (letter == 'z') layout.augmented = true;
        if (letter == 'R') layout.addresses = data.byte();
        if (letter == 'L') layout.handlers = data.byte();
        if (letter == 'P') data.pointer(data.byte());
        if (letter == 'S') layout.signal_return = true;
    }
    return layout;
}

FrameRange range_of(Cursor entry, const Layout& layout) {
    FrameRange range{.signal_return = layout.signal_return};
    range.begin = entry.pointer(layout.addresses);
    range.size = entry.number(layout.addresses);
    if (layout.augmented) range.handlers = entry.take(entry.number(DW_EH_PE_uleb128)).pointer(layout.handlers);
    const std::uint8_t first = entry.byte();
    range.inherits_frame =
        (first >= DW_CFA_def_cfa && first <= DW_CFA_def_cfa_expression) || (first & 0xc0) == DW_CFA_offset;
    return range;
}

std::pair<LinkAddress, Bytes> find_eh_frame(const ElfFile& file) {
    if (const Section* section = file.section(".eh_frame"))
        return {LinkAddress(section->header.sh_addr), section->bytes};
    for (const Elf64_Phdr& part : file.program_headers()) {
        if (part.p_type != PT_GNU_EH_FRAME) continue;
        Cursor index(file.bytes_at(LinkAddress(part.p_vaddr)), LinkAddress(part.p_vaddr));
        Cursor encodings = index.take(4);
        encodings.byte(); // the version
        const LinkAddress start = index.pointer(encodings.byte());
        return {start, file.bytes_at(start)};
    }
    return {};
}

using Value = FrameRule::Value;

/// Reduces a DWARF expression to a Value. The instruction's address is known, which settles the one in PLTs.
Value reduce(std::span<const Dwarf_Op> operations, LinkAddress pc, bool names_a_place) {
    constexpr std::uint8_t constant = dwarf_register::none;
    std::vector<Value> stack;
    const auto push = [&](std::uint64_t base, std::uint64_t offset) {
        if (base == dwarf_register::program_counter && !names_a_place)
            stack.push_back({.offset = static_cast<std::int32_t>(pc.value() + offset)});
        else
            stack.push_back({.base = static_cast<std::uint8_t>(base), .offset = static_cast<std::int32_t>(offset)});
    };
    const auto add = [&](std::uint64_t amount) {
        Value& top = stack.back();
        if (top.stored) top.addend = static_cast<std::int16_t>(top.addend + amount);
        if (!top.stored) top.offset = static_cast<std::int32_t>(top.offset + amount);
    };
    for (const Dwarf_Op& operation : operations) {
        const std::uint8_t code = operation.atom;
        if (code >= DW_OP_breg0 && code <= DW_OP_breg31 && code - DW_OP_breg0 < dwarf_register::cfa) {
            push(code - DW_OP_breg0, operation.number);
        } else if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
            push(constant, code - DW_OP_lit0);
        } else if ((code == DW_OP_bregx || code == DW_OP_regx) && operation.number < dwarf_register::cfa) {
            push(operation.number, code == DW_OP_bregx ? operation.number2 : 0);
            names_a_place &= code == DW_OP_bregx;
        } else if (code == DW_OP_call_frame_cfa) {
            push(dwarf_register::cfa, 0);
        } else if (code == DW_OP_stack_value) {
            names_a_place = false;
        } else if (code == DW_OP_plus_uconst && !stack.empty()) {
            add(operation.number);
        } else if (code == DW_OP_deref && !stack.empty() && !stack.back().stored) {
            stack.back().stored = true;
        } else if (stack.size() >= 2 && stack.back().base == constant) {
            const std::int32_t right = stack.back().offset;
            stack.pop_back();
            std::int32_t& left = stack.back().offset;
            if (code == DW_OP_plus)
                add(static_cast<std::uint64_t>(right));
            else if (stack.back().base != constant)
                return {};
            else if (code == DW_OP_and)
                left &= right;
            else if (code == DW_OP_ge)
                left = left >= right;
            else if (code == DW_OP_shl)
                left <<= right & 31;
            else
                return {};
        } else {
            return {};
        }
    }
    if (stack.empty() || (names_a_place && stack.back().stored)) return {};
    stack.back().stored |= names_a_place;
    return stack.back();
}

/// As gold links it. Going by the sections, libdw then misses the index and reads all entries up to the one sought.
bool has_index_last(const ElfFile& file) {
    const Section* const entries = file.section(".eh_frame");
    return entries && std::ranges::count(file.program_headers(), PT_GNU_EH_FRAME, &Elf64_Phdr::p_type) > 0 &&
           file.section(".eh_frame_hdr") > entries;
}

std::optional<FrameRule> rule_in(Dwarf_CFI* rules, LinkAddress address) {
    Dwarf_Frame* frame = nullptr;
    if (!rules || dwarf_cfi_addrframe(rules, address.value(), &frame) != 0) return std::nullopt;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, std::free);

    FrameRule rule;
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_info(frame, nullptr, nullptr, &rule.signal_frame) < 0 ||
        dwarf_frame_cfa(frame, &operations, &count) != 0)
        return std::nullopt;
    rule.cfa = reduce({operations, count}, address, false);
    for (std::size_t i = 0; i < FrameRule::restored.size(); ++i) {
        const std::uint8_t number = FrameRule::restored[i];
        Dwarf_Op room[3];
        if (dwarf_frame_register(frame, number, room, &operations, &count) != 0) continue;
        if (count > 0)
            rule.registers[i] = reduce({operations, count}, address, true);
        else if (number != dwarf_register::program_counter)
            rule.registers[i].base = number; // callee-saved and untouched
        else
            rule.outermost = true;
    }
    return rule;
}

} // namespace

UnwindTables::UnwindTables(const ElfFile& file)
    : file_(file), without_sections_(has_index_last(file) ? file.open_without_sections() : nullptr),
      rules_(dwarf_getcfi_elf(without_sections_ ? without_sections_ : file.elf())) {}

UnwindTables::~UnwindTables() {
    if (rules_) dwarf_cfi_end(rules_);
    elf_end(without_sections_);
}

std::vector<FrameRange> UnwindTables::ranges() const {
    const auto [address, bytes] = find_eh_frame(file_);
    Elf_Data data{.d_buf = const_cast<std::uint8_t*>(bytes.data()), .d_type = ELF_T_BYTE, .d_size = bytes.size()};
    std::unordered_map<Dwarf_Off, Layout> layouts;
    std::vector<FrameRange> ranges;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;
         !bytes.empty() && dwarf_next_cfi(file_.bytes().data(), &data, true, offset, &next, &entry) == 0 &&
         next > offset;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            layouts[offset] = layout_of(entry.cie);
        } else if (const auto layout = layouts.find(entry.fde.CIE_pointer); layout != layouts.end()) {
            const Cursor fields({entry.fde.start, entry.fde.end},
                                address + static_cast<std::uint64_t>(entry.fde.start - bytes.data()));
            const FrameRange range = range_of(fields, layout->second);
            if (range.size > 0 && file_.is_code(range.begin)) ranges.push_back(range);
        }
    }
    return ranges;
}

std::vector<LinkAddress> UnwindTables::landing_pads() const {
    std::vector<LinkAddress> pads;
    for (const FrameRange& range : ranges()) {
        if (range.handlers == LinkAddress()) continue;
        Cursor table(file_.bytes_at(range.handlers), range.handlers);
        const std::uint8_t base_encoding = table.byte();
        const LinkAddress base = base_encoding == DW_EH_PE_omit ? range.begin : table.pointer(base_encoding);
        if (table.byte() != DW_EH_PE_omit) table.number(DW_EH_PE_uleb128); // where the types are
        const std::uint8_t encoding = table.byte();
        Cursor sites = table.take(table.number(DW_EH_PE_uleb128));
        for (std::uint64_t seen = 0; !sites.at_end() && seen < range.size; ++seen) {
            sites.number(encoding); // the calls' start
            sites.number(encoding); // and length
            if (const std::uint64_t pad = sites.number(encoding)) pads.push_back(base + pad);
            sites.number(DW_EH_PE_uleb128); // the action
        }
    }
    return pads;
}

std::optional<FrameRule> UnwindTables::rule_at(LinkAddress address) const { return rule_in(rules_, address); }

DebugFrames::DebugFrames(const ElfFile* file)
    : file_(file ? unpack_sections(*file, [](std::string_view name) { return name == section; }) : nullptr),
      dwarf_(file_.get()) {
    if (dwarf_.get()) rules_ = dwarf_getcfi(dwarf_.get());
    // libdw keeps the entries that it passes in a search.
    rule_at(LinkAddress(UINT64_MAX));
}

std::optional<FrameRule> DebugFrames::rule_at(LinkAddress address) const { return rule_in(rules_, address); }

} // namespace pleat

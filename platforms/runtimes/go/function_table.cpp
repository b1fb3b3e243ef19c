#include "platforms/runtimes/go/function_table.hpp"

#include "common/fiber.hpp"
#include "platforms/elf/machine.hpp"

#include <algorithm>

namespace pleat::go {
namespace {

using Kind = RuntimeTable::Frame::Kind;

// The runtime calls these pcHeader, functab and _func.
struct Header {
    std::uint32_t magic, sizes;
    std::uint64_t functions, files, text, names, units, file_names, values, entries;
};
struct IndexEntry {
    std::uint32_t start, details;
};
enum Detail : std::uint8_t { name_field = 1, frame_sizes_field = 4, flags_field_1_18 = 9, flags_field_1_20 = 10 };

constexpr std::uint32_t magic_1_18 = 0xfffffff0, magic_1_20 = 0xfffffff1;
constexpr std::uint32_t top_frame = 1 << 8, writes_stack_pointer = 2 << 8;
/// The runtime's moduledata starts with the addresses of the table and of its names, and has the text's in this word.
constexpr std::size_t text_word = 22;

const Section* table_section(const ElfFile& file) {
    const Section* const section = file.section(".gopclntab");
    return section ? section : file.section(".data.rel.ro.gopclntab");
}

/// From Go 1.26 the header no longer has it.
std::uint64_t text_in_module_data(const ElfFile& file, std::uint64_t table, std::uint64_t names) {
    const Section* const own = file.section(".go.module");
    for (const Segment& segment : file.segments()) {
        if (!segment.writable) continue;
        const auto words = records<std::uint64_t>(own ? own->bytes : segment.bytes);
        for (std::size_t i = 0; i + text_word < words.size(); ++i)
            if (words[i] == table && words[i + 1] == table + names) return words[i + text_word];
    }
    // Some linkers leave the words that the loader will write at 0.
    const auto relocations = file.relocations();
    for (const Elf64_Rela& first : relocations) {
        if (first.r_info != relative_relocation || static_cast<std::uint64_t>(first.r_addend) != table) continue;
        const auto text =
            std::ranges::find(relocations, first.r_offset + text_word * sizeof(Address), &Elf64_Rela::r_offset);
        return text == relocations.end() ? 0 : static_cast<std::uint64_t>(text->r_addend);
    }
    return 0;
}

/// 0 past the end.
std::uint32_t take_varint(Bytes& bytes) {
    std::uint32_t value = 0;
    for (unsigned shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
        const std::uint32_t part = bytes.front();
        bytes = bytes.subspan(1);
        value |= (part & 0x7f) << shift;
        if (part < 0x80) break;
    }
    return value;
}

/// Pairs of a change in the value, with its sign lowest, and the number of bytes of code for which it then holds.
std::optional<std::uint32_t> value_at(Bytes changes, std::uint64_t offset) {
    std::uint32_t value = UINT32_MAX;
    for (std::uint64_t end = 0; end <= offset;) {
        const std::uint32_t change = take_varint(changes);
        const std::uint32_t length = take_varint(changes);
        if (length == 0 || (change == 0 && end != 0)) return std::nullopt;
        value += change >> 1 ^ -(change & 1);
        end += length;
    }
    return value;
}

Kind kind_of(std::string_view name, std::uint32_t flags) {
    // These two start the scheduler afresh on the system stack, and never return.
    if (name == "runtime.mcall" || name == "runtime.morestack") return Kind::outermost;
    if (name == "runtime.asyncPreempt" || name.starts_with("runtime.sigpanic")) return Kind::injected;
    // The runtime's tracebacks stop at its signal handler, but the kernel's frame lies above that.
    if (flags & top_frame && name != "runtime.sigtramp") return Kind::outermost;
    return flags & writes_stack_pointer ? Kind::switches_stack : Kind::ordinary;
}

class Table final : public RuntimeTable {
public:
    Table(const ElfFile& file, const Section& section) : file_(file), section_(section) {
        const auto headers = records<Header>(section.bytes);
        if (headers.empty() || (headers[0].magic != magic_1_18 && headers[0].magic != magic_1_20)) return;
        header_ = headers[0];
        const auto index = records<IndexEntry>(clipped(section.bytes, header_.entries));
        if (header_.functions < index.size()) index_ = index.first(header_.functions + 1);
    }

    Dialect dialect() const override { return Dialect::go; }

    std::vector<Entry> functions() const override {
        std::vector<Entry> found;
        for (std::size_t i = 0; i + 1 < index_.size(); ++i)
            if (const auto function = entry(i)) found.push_back(*function);
        return found;
    }

    std::optional<Frame> frame_at(LinkAddress address) const override {
        const auto after = std::ranges::upper_bound(index_, address - text(), {}, &IndexEntry::start);
        if (after == index_.begin() || after == index_.end()) return std::nullopt;
        const auto number = static_cast<std::size_t>(after - index_.begin()) - 1;
        const auto function = entry(number);
        const auto fields = details(number);
        // C code that Go's own linker has put in has no frame sizes.
        if (!function || fields[frame_sizes_field] == 0) return std::nullopt;
        const auto size = value_at(clipped(clipped(section_.bytes, header_.values), fields[frame_sizes_field]),
                                   address - function->address);
        if (!size || *size > INT32_MAX / 2) return std::nullopt;
        const std::uint32_t flags = fields[header_.magic == magic_1_18 ? flags_field_1_18 : flags_field_1_20];
        return Frame{*function, *size, kind_of(function->name, flags)};
    }

private:
    LinkAddress text() const {
        return text_.get(false, [this] {
            const bool is_stated = header_.text != 0 || index_.empty();
            return LinkAddress(is_stated ? header_.text
                                         : text_in_module_data(file_, section_.header.sh_addr, header_.names));
        });
    }

    std::span<const std::uint32_t> details(std::size_t number) const {
        return records<std::uint32_t>(clipped(clipped(section_.bytes, header_.entries), index_[number].details));
    }

    std::optional<Entry> entry(std::size_t number) const {
        const auto fields = details(number);
        const LinkAddress address = text() + index_[number].start;
        if (fields.size() <= flags_field_1_18 + std::size_t{header_.magic == magic_1_20} || text() == LinkAddress() ||
            !file_.is_code(address))
            return std::nullopt;
        return Entry{address, index_[number + 1].start - index_[number].start,
                     string_at(section_.bytes, header_.names + fields[name_field])};
    }

    const ElfFile& file_;
    const Section& section_;
    Header header_{};
    std::span<const IndexEntry> index_; ///< with one more for the end of the last
    mutable Lazy<LinkAddress> text_;
};

} // namespace

std::unique_ptr<RuntimeTable> function_table_of(const ElfFile& file) {
    const Section* const section = table_section(file);
    return section ? std::make_unique<Table>(file, *section) : nullptr;
}

} // namespace pleat::go

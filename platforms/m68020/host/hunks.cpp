// AmigaOS executables are a list of hunks, made of big-endian longs.
#include "common/error.hpp"
#include "common/files.hpp"
#include "platforms/m68020/host/routines.hpp"

#include <algorithm>
#include <optional>

namespace pleat::m68020 {
namespace {

enum Hunk : u32 {
    name = 0x3e8,
    code = 0x3e9,
    data = 0x3ea,
    bss = 0x3eb,
    reloc32 = 0x3ec,
    symbol = 0x3f0,
    debug = 0x3f1,
    end = 0x3f2,
    header = 0x3f3,
    drel32 = 0x3f7, ///< which LoadSeg takes for reloc32_short
    reloc32_short = 0x3fc,
    relative_reloc32 = 0x3fd, ///< in an executable, laid out as reloc32_short
};

/// The rest of a size or a type says which memory to use.
constexpr u32 without_flags = 0x3fffffff;
/// In a type: a reader that does not know it may skip the hunk.
constexpr u32 advisory = 1 << 29;
constexpr std::size_t largest_file = 256 << 20;

class HunkReader {
public:
    explicit HunkReader(const std::string& file) : file_(file), bytes_(read_whole_file(file, largest_file)) {}

    bool at_end() const { return next_ == bytes_.size(); }
    std::string_view take(std::uint64_t size) {
        if (size > bytes_.size() - next_) fail("{} is cut short, or no AmigaOS executable", file_);
        const std::string_view taken = std::string_view(bytes_).substr(next_, size);
        next_ += size;
        return taken;
    }
    std::string_view longs(std::uint64_t count) { return take(4 * count); }
    u32 number(std::size_t size = 4) {
        u32 value = 0;
        for (const char byte : take(size)) value = value << 8 | static_cast<u8>(byte);
        return value;
    }
    void skip_relocations(std::size_t size) {
        while (const u32 count = number(size)) take((count + std::uint64_t{1}) * size);
        take(next_ % 4);
    }

    /// The size of each hunk in memory.
    std::vector<u32> read_header() {
        if (number() != header || number() != 0) fail("{} is no AmigaOS executable", file_);
        number();
        const u32 first = number();
        std::vector<u32> sizes;
        for (u32 count = number() - first + 1; count > 0; --count) {
            const u32 size = number();
            if ((size | without_flags) == 0xffffffff) number();
            sizes.push_back(4 * (size & without_flags));
        }
        return sizes;
    }

private:
    std::string file_;
    std::string bytes_;
    std::size_t next_ = 0;
};

void require_same_program(const std::string& file, std::span<const u32> sizes, std::span<const Extent> segments) {
    // LoadSeg may round a size up.
    constexpr u32 slack = 8;
    const auto same = [](u32 size, Extent segment) { return segment.end - segment.begin - size <= slack; };
    if (!std::equal(sizes.begin(), sizes.end(), segments.begin(), segments.end(), same))
        fail("{} is not the program that the task runs: their hunks differ in size", file);
}

/// Amiga compilers put `_` before each C name, or `@` if its arguments come in registers.
void add_source_names(std::vector<Symbol>& symbols) {
    const auto is_main = [](const Symbol& symbol) {
        return symbol.linker_name == "_main" || symbol.linker_name == "@main";
    };
    if (std::ranges::none_of(symbols, is_main)) return;
    for (const Symbol& symbol : std::vector(symbols))
        if (const std::string& linked = symbol.linker_name; linked.size() > 1 && (linked[0] == '_' || linked[0] == '@'))
            symbols.push_back({symbol.address, symbol.end, linked.substr(1)});
}

} // namespace

std::vector<Symbol> read_hunk_symbols(const std::string& file, std::span<const Extent> segments) {
    HunkReader reader(file);
    require_same_program(file, reader.read_header(), segments);
    std::vector<Symbol> symbols;
    std::optional<Extent> current_code;
    for (std::size_t seen = 0; !reader.at_end();) {
        const u32 flagged_type = reader.number();
        switch (const u32 type = flagged_type & without_flags & ~advisory) {
        case code:
        case data:
        case bss:
            if (seen == segments.size()) fail("{} has more hunks than its header says", file);
            current_code = type == code ? std::optional(segments[seen]) : std::nullopt;
            ++seen;
            if (const u32 size = reader.number() & without_flags; type != bss) reader.longs(size);
            break;
        case symbol:
            while (const u32 size = reader.number()) {
                const std::string_view text = reader.longs(size);
                const u32 offset = reader.number();
                if (current_code && offset < current_code->end - current_code->begin && text.front() != 0)
                    symbols.push_back({current_code->begin + offset, current_code->end,
                                       std::string(text.substr(0, text.find('\0')))});
            }
            break;
        case name:
        case debug: reader.longs(reader.number()); break;
        case reloc32: reader.skip_relocations(4); break;
        case drel32:
        case relative_reloc32:
        case reloc32_short: reader.skip_relocations(2); break;
        case end: break;
        default:
            if ((flagged_type & advisory) == 0)
                fail("{} has a hunk of type ${:X}, such as an overlay, which pleat cannot read", file, type);
            reader.longs(reader.number());
        }
    }
    if (symbols.empty()) fail("{} has no symbols; link it without stripping them", file);
    add_source_names(symbols);
    return symbols;
}

} // namespace pleat::m68020

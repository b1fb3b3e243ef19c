#include "platforms/runtimes/go/function_table.hpp"

#include "platforms/elf/function_table.hpp"

namespace pleat::go {
namespace {

const Section* table_section(const ElfFile& file) {
    const Section* const section = file.section(".gopclntab");
    return section ? section : file.section(".data.rel.ro.gopclntab");
}

/// The layout is that of Go 1.18 and later.
std::vector<RuntimeTable::Entry> read_functions(const ElfFile& file) {
    struct Header {
        std::uint32_t magic, sizes;
        std::uint64_t functions, files, text, names, units, file_names, values, entries;
    };
    struct Entry {
        std::uint32_t start, details;
    };
    const Section& section = *table_section(file);
    const auto headers = records<Header>(section.bytes);
    if (headers.empty() || (headers[0].magic | 1) != 0xfffffff1) return {};
    const Header& header = headers[0];
    const Bytes table = clipped(section.bytes, header.entries);
    const auto entries = records<Entry>(table);
    std::vector<RuntimeTable::Entry> functions;
    for (std::size_t i = 0; i < header.functions && i + 1 < entries.size(); ++i) {
        const auto details = records<std::uint32_t>(clipped(table, entries[i].details));
        const LinkAddress address = LinkAddress(header.text) + entries[i].start;
        if (details.size() >= 2 && file.is_code(address))
            functions.push_back({address, entries[i + 1].start - entries[i].start,
                                 string_at(section.bytes, header.names + details[1])});
    }
    return functions;
}

} // namespace

const RuntimeTable* function_table_of(const ElfFile& file) {
    static constexpr RuntimeTable table{Dialect::go, read_functions};
    return table_section(file) ? &table : nullptr;
}

} // namespace pleat::go

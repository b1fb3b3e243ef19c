#include "frontend/store/trace_tables.hpp"

#include "common/error.hpp"

#include <algorithm>

namespace pleat {
namespace {

std::size_t place_of(TraceTable table) {
    const auto place = static_cast<std::size_t>(table);
    if (place >= trace_table_names.size()) fail("there is no trace table number {}", place);
    return place;
}

} // namespace

void TraceTables::put(const std::string& machine, TraceRow row) {
    Table& table = tables_[place_of(row.table)];
    const Table::key_type key{machine, row.key};
    if (table.size() >= most_rows && !table.contains(key)) return;
    ++revision_;
    table[key] = {std::move(row), machine, revision_};
}

TraceTables::Entries TraceTables::ranked(TraceTable table, std::size_t limit) const {
    Entries entries;
    for (const auto& [key, entry] : tables_[place_of(table)]) entries.push_back(&entry);
    if (table != TraceTable::registers)
        std::stable_sort(entries.begin(), entries.end(), [](auto* a, auto* b) { return a->value > b->value; });
    entries.resize(std::min(entries.size(), limit));
    return entries;
}

TraceTables::Entries TraceTables::changed_since(std::uint64_t revision) const {
    Entries entries;
    if (revision == revision_) return entries;
    for (const Table& table : tables_)
        for (const auto& [key, entry] : table)
            if (entry.revision > revision) entries.push_back(&entry);
    return entries;
}

} // namespace pleat

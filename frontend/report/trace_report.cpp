#include "frontend/report/trace_report.hpp"

#include "common/text/text.hpp"
#include "frontend/report/presentation.hpp"
#include "frontend/report/summary.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr int bar_columns = 24;
constexpr std::size_t registers_in_line = 4;

class TraceParts {
public:
    TraceParts(const Store& store, std::size_t phase, int columns, std::size_t most, HistogramId whole)
        : store_(store), phase_(phase), columns_(columns), most_(most), all_(total(whole)) {}

    /// The instructions of each node at the top of a further hierarchy.
    std::string nodes_of(const std::string& hierarchy) const {
        std::vector<HistogramId> ids =
            store_.select({metric::instructions, Focus::of(hierarchy, {std::string(each_child)})});
        std::stable_sort(ids.begin(), ids.end(), [&](HistogramId a, HistogramId b) { return total(a) > total(b); });
        // A short list is the user's own, in which a zero is an answer.
        const std::size_t most = 2 * most_;
        if (ids.size() > most) std::erase_if(ids, [&](HistogramId id) { return total(id) == 0; });
        Table table("nrrl");
        for (const HistogramId id : std::span(ids).first(std::min(most, ids.size())))
            table.add({store_.resources[store_.resources.refinement(store_.infos()[id].focus.refinement).front()].name,
                       grouped(total(id)), share(total(id)), bar(total(id), total(ids.front()))});
        if (ids.size() > most) table.add({fmt::format("and {} more", ids.size() - most)});
        return part(hierarchy + "s", ids, table);
    }

    std::string routines() const {
        std::vector<HistogramId> ids = ranked_procedures(store_, metric::instructions, phase_);
        ids.resize(std::min(most_, ids.size()));
        Table table("nrrr");
        table.add({"", "instructions", "calls", "share"});
        for (const HistogramId id : ids) {
            const FocusNodes& focus = store_.infos()[id].focus;
            const auto calls = store_.find({metric::procedure_calls, focus});
            table.add({store_.resources.procedure_label(focus[root::procedure]), grouped(total(id)),
                       calls ? grouped(total(*calls)) : "", share(total(id))});
        }
        return part("Routines", ids, table);
    }

    std::string counts(const std::string& heading, TraceTable which) const {
        const TraceTables::Entries entries = store_.trace.ranked(which, most_);
        Table table("rrrnl");
        for (const TraceTables::Entry* entry : entries) {
            const auto count = static_cast<std::int64_t>(entry->value);
            table.add({grouped(count), share(count), fmt::format("{:#06x}", entry->key), entry->place, entry->text});
        }
        return entries.empty() ? "" : "\n" + heading + "\n" + table.text(columns_);
    }

    std::string registers() const {
        std::string text;
        for (std::size_t shown = 0; const TraceTables::Entry* entry : store_.trace.ranked(TraceTable::registers)) {
            text += shown++ % registers_in_line == 0 ? "\n" : "  ";
            text += printable(fmt::format("  {:<3} {:08x}", entry->text, entry->value));
            if (!entry->place.empty()) text += " in " + shortened(entry->place, bar_columns);
        }
        return text.empty() ? "" : "\nRegisters" + text + "\n";
    }

private:
    std::int64_t total(HistogramId id) const { return store_.data(id, phase_).exact_total(); }

    std::string share(std::int64_t count) const {
        return all_ > 0 ? fmt::format("{:.1f}%", 100 * static_cast<double>(count) / static_cast<double>(all_)) : "";
    }

    static std::string bar(std::int64_t count, std::int64_t largest) {
        std::string text;
        const double length = bar_columns * static_cast<double>(count) / static_cast<double>(std::max(largest, 1L));
        for (int column = 0; column < std::min<double>(length, bar_columns); ++column) text += "█";
        return text;
    }

    std::string part(const std::string& heading, const std::vector<HistogramId>& ids, const Table& table) const {
        Marks marks = 0;
        for (const HistogramId id : ids) marks |= store_.infos()[id].marks;
        const std::string remark = marks == 0 ? "" : " (" + marks_text(marks) + ")";
        return ids.empty() ? "" : "\n" + heading + remark + "\n" + table.text(columns_);
    }

    const Store& store_;
    std::size_t phase_;
    int columns_;
    std::size_t most_;
    std::int64_t all_;
};

} // namespace

std::string trace_summary(const Store& store, std::size_t phase, int columns, std::size_t most) {
    const auto whole = store.find({metric::instructions});
    if (!whole) return {};
    const TraceParts parts(store, phase, columns, most, *whole);
    std::string text;
    for (const Hierarchy& hierarchy : store.hierarchies().all()) text += parts.nodes_of(hierarchy.name);
    text += parts.routines();
    // The tables know nothing of phases.
    if (phase != 0) return text;
    const std::string addresses = parts.counts("Hot addresses", TraceTable::addresses);
    return text + (addresses.empty() ? parts.counts("Hot opcode words", TraceTable::opcodes) : addresses) +
           parts.registers();
}

} // namespace pleat

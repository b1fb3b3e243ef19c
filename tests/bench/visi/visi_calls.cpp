// A visi that times the C++ library's main calls on a recording, and prints `NAME MICROSECONDS` for each.
#include "visi/visi.hpp"

#include <fmt/core.h>

namespace {

using namespace pleat;

template <class Work>
void report(const char* name, int tries, Work work) {
    Nanos best = 3600 * second;
    while (tries-- > 0) {
        const Nanos start = now();
        work();
        best = std::min(best, now() - start);
    }
    fmt::print("{{{}}} {}\n", name, static_cast<double>(best) / microsecond);
}

/// A recording neither grows nor folds, so a copy of its grid does.
void time_changes(const visi::DataGrid& original) {
    visi::DataGrid grid;
    grid.reset(original.bins(), original.width());
    std::vector<std::pair<visi::Entry*, Slice>> newest;
    for (const visi::Entry* entry : original.valid_entries()) {
        visi::Entry& copy = grid.place(original.metrics()[entry->cell.metric], entry->resource);
        copy.histogram = entry->histogram;
        newest.emplace_back(&copy, copy.histogram.slice(original.last_bucket(), original.last_bucket()));
    }
    report("a bucket into each histogram", 3, [&] {
        for (const auto& [entry, slice] : newest) entry->histogram.assign(slice, grid.bins());
    });
    report("fold", 1, [&] { grid.fold(); });
}

} // namespace

int main() {
    visi::Listener deaf;
    std::optional<visi::Visi> visi;
    report("connect", 1, [&] { visi.emplace(deaf); });
    report("run, which takes in all data", 1, [&] { visi->run(); });

    const visi::DataGrid& grid = visi->grid();
    const visi::Entry& last = *grid.valid_entries().back();
    report("valid_entries", 3, [&] { grid.valid_entries(); });
    report("find by name", 100, [&] { grid.find("cpu", last.resource.focus); });
    report("values", 100, [&] { last.histogram.values(0, grid.last_bucket()); });
    report("children", 3, [&] { visi->children("Procedure", {}, 3000); });
    report("search", 3, [&] { visi->search("step12", 100); });
    report("stacks", 3, [&] { visi->stacks("", visi::Activities().set(), 0.001); });
    time_changes(grid);
    report("stop", 1, [&] { visi->stop(last.cell); });
    report("start", 1, [&] { visi->start({"cpu", last.resource.focus.name()}); });
}

// A visi in C++ that counts the folds and prints each total: pleat run --visi ./totals -- COMMAND
#include <cstdio>
#include <exception>
#include <visi/visi.hpp>

struct FoldCounter : pleat::visi::Listener {
    void folded() override { ++folds; }
    int folds = 0;
};

int main() try {
    FoldCounter counter;
    pleat::visi::Visi visi(counter);
    const bool complete = visi.run();

    const pleat::visi::DataGrid& grid = visi.grid();
    for (const pleat::visi::Entry* entry : grid.valid_entries())
        std::printf("%s %s %.15g\n", grid.metrics()[entry->cell.metric].name.c_str(),
                    entry->resource.focus.name().c_str(), entry->histogram.total());
    std::printf("%d folds\n", counter.folds);
    return complete ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "totals: %s\n", error.what());
    return 1;
}

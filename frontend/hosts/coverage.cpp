#include "frontend/hosts/coverage.hpp"

namespace pleat {

void Coverage::set(Missing what, bool is_missing) {
    const bool was_whole = missing_.empty();
    if (is_missing)
        missing_.insert(what);
    else
        missing_.erase(what);
    if (missing_.empty() == was_whole) return;

    if (was_whole) {
        for (HistogramId id = 0; id < store_.infos().size(); ++id) mark_if_sum(id);
    } else {
        for (const HistogramId id : marked_) store_.unmark(id, partial);
        marked_.clear();
    }
}

void Coverage::host_missed(const std::string& name) {
    store_.add_host(name, WIRE_LOST);
    set(Missing::for_good);
}

void Coverage::histogram_opened(HistogramId id) {
    if (!missing_.empty()) mark_if_sum(id);
}

void Coverage::mark(HistogramId id, Marks marks) {
    if (marks & partial) marked_.erase(id);
    store_.mark(id, marks);
}

void Coverage::mark_if_sum(HistogramId id) {
    const HistogramInfo& info = store_.infos()[id];
    if (info.serial == 0 || (info.marks & partial) || info.focus[root::machine] != root::machine ||
        info.focus[root::process] != root::process)
        return;
    marked_.insert(id);
    store_.mark(id, partial);
}

} // namespace pleat

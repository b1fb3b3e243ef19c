#include "frontend/hosts/coverage.hpp"

#include "frontend/store/incomplete_stacks.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

/// Reviews take at most one part in this many of our time.
constexpr int review_spacing = 200;
constexpr double incomplete_share_worth_telling = 0.02;

} // namespace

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
        for (const HistogramId id : marked_)
            if (!lacking_callers_.contains(id)) store_.unmark(id, partial);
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
    if (marks & partial) {
        marked_.erase(id);
        lacking_callers_.erase(id);
    }
    store_.mark(id, marks);
}

void Coverage::review_stacks(bool is_last) {
    const Nanos start = now();
    if (start < next_review_ && !is_last) return;
    std::set<HistogramId> lacking;
    for (const HistogramId id : lacking_callers(store_))
        if (!is_partial_for_good(id)) lacking.insert(id);
    for (const HistogramId id : lacking) store_.mark(id, partial);
    for (const HistogramId id : lacking_callers_)
        if (!lacking.contains(id) && !marked_.contains(id) && store_.infos()[id].serial != 0)
            store_.unmark(id, partial);
    lacking_callers_ = std::move(lacking);
    next_review_ = start + std::max(second / 2, (now() - start) * review_spacing);

    if (is_last && incomplete_share(store_) >= incomplete_share_worth_telling)
        store_.add_notice(fmt::format("{:.0f}% of the processor time has an incomplete stack, so inclusive figures may "
                                      "be too low",
                                      100 * incomplete_share(store_)));
}

bool Coverage::is_partial_for_good(HistogramId id) const {
    return store_.infos()[id].marks & partial && !marked_.contains(id) && !lacking_callers_.contains(id);
}

void Coverage::mark_if_sum(HistogramId id) {
    const HistogramInfo& info = store_.infos()[id];
    if (info.serial == 0 || is_partial_for_good(id) || info.focus[root::machine] != root::machine ||
        info.focus[root::process] != root::process)
        return;
    marked_.insert(id);
    store_.mark(id, partial);
}

} // namespace pleat

#include "frontend/consultant/search_tree.hpp"

namespace pleat {
namespace {

/// A longer chain shows only its two ends.
constexpr std::size_t callers_at_each_end = 3;

/// What a step says when those below it disagree: the first of these that any of them says.
int precedence(SearchStep::Verdict verdict) {
    using enum SearchStep::Verdict;
    return verdict == holds ? 0 : verdict == held ? 1 : verdict == testing ? 2 : 3;
}

} // namespace

void add_search_path(std::vector<SearchStep>& steps, int root_step, const std::vector<Path>& callers,
                     const SearchStep& leaf) {
    std::vector<Focus> foci;
    for (std::size_t index = 0; index < callers.size(); ++index)
        if (index < callers_at_each_end || index + callers_at_each_end >= callers.size())
            foci.push_back({.procedure = callers[index]});
    const auto& [machine, process, procedure, further] = leaf.focus;
    if (!procedure.empty()) foci.push_back({.procedure = procedure});
    if (!machine.empty()) foci.push_back({machine, {}, procedure});
    if (!process.empty()) foci.push_back({machine, {process.front()}, procedure});
    if (process.size() > 1) foci.push_back(leaf.focus);

    int parent = root_step;
    steps[parent].verdict =
        std::min(steps[parent].verdict, leaf.verdict, [](auto a, auto b) { return precedence(a) < precedence(b); });
    for (const Focus& focus : foci) {
        const auto known = std::find_if(steps.begin(), steps.end(), [&](const SearchStep& step) {
            return step.parent == parent && step.focus == focus;
        });
        const auto index = static_cast<int>(known - steps.begin());
        if (known == steps.end()) steps.push_back({{leaf.hypothesis, focus, 0, leaf.evidence}, parent, leaf.verdict});
        parent = index;
        SearchStep& step = steps[index];
        step.share = std::min(step.share + leaf.share, 1.0);
        if (precedence(leaf.verdict) < precedence(step.verdict)) step.verdict = leaf.verdict;
    }
}

} // namespace pleat

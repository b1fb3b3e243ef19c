#include "common/text/nearest.hpp"

#include "common/text/text.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace pleat {
namespace {

constexpr std::size_t most_suggestions = 3;
constexpr std::size_t longest_compared = 256;

/// Insertions, deletions, replacements and swaps of neighbours; any figure above `limit` once it is passed.
std::size_t edit_distance(std::string_view a, std::string_view b, std::size_t limit) {
    if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > limit) return limit + 1;
    std::vector<std::size_t> before(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
    std::iota(last.begin(), last.end(), 0);
    for (std::size_t i = 1; i <= a.size(); ++i) {
        row[0] = i;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = std::min(row[j], before[j - 2] + 1);
        }
        if (*std::min_element(row.begin(), row.end()) > limit) return limit + 1;
        before.swap(last);
        last.swap(row);
    }
    return last[b.size()];
}

} // namespace

std::string did_you_mean(std::string_view wanted, std::span<const std::string> candidates) {
    const std::string typed = lower_case(wanted.substr(0, longest_compared));
    const std::size_t limit = std::min<std::size_t>(1 + typed.size() / 4, 4);

    // Misspellings rank first, then names that contain what was typed, the shortest first.
    std::vector<std::pair<std::size_t, std::string_view>> near;
    for (const std::string& candidate : candidates) {
        const std::string name = lower_case(std::string_view(candidate).substr(0, longest_compared));
        const std::size_t scope = name.rfind("::");
        std::size_t distance = edit_distance(typed, name, limit);
        if (scope != std::string::npos)
            distance = std::min(distance, edit_distance(typed, std::string_view(name).substr(scope + 2), limit));
        if (distance <= limit && distance < typed.size())
            near.emplace_back(distance, candidate);
        else if (typed.size() > 1 && name.find(typed) != std::string::npos)
            near.emplace_back(limit + name.size(), candidate);
    }
    std::sort(near.begin(), near.end());
    near.erase(std::unique(near.begin(), near.end()), near.end());
    if (near.empty()) return {};

    std::vector<std::string> names;
    for (std::size_t i = 0; i < std::min(near.size(), most_suggestions); ++i) names.emplace_back(near[i].second);
    return "Did you mean " + listed(names, "or") + "?";
}

} // namespace pleat

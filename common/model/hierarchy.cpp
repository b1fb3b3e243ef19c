#include "common/model/hierarchy.hpp"

#include "common/error.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"

#include <algorithm>

namespace pleat {
namespace {

void add_metrics(Hierarchy& hierarchy, const std::vector<std::string>& metrics) {
    for (const std::string& metric : metrics) {
        if (std::ranges::count(hierarchy.metrics, metric) > 0) continue;
        if (hierarchy.metrics.size() == Hierarchies::most_metrics) fail("{} has too many metrics", hierarchy.name);
        hierarchy.metrics.push_back(metric);
    }
}

} // namespace

bool is_hierarchy_name(std::string_view word) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return !word.empty() && word.find_first_not_of(letters) == word.npos;
}

bool can_name_further_hierarchy(std::string_view word) {
    // Prometheus gets a label for each hierarchy, beside these.
    for (const std::string_view label : {"resource", "metric", "mark", "quantile"})
        if (equal_in_any_case(word, label)) return false;
    const std::vector<std::string> basic(basic_hierarchies.begin(), basic_hierarchies.end());
    return is_hierarchy_name(word) && did_you_mean(word, basic).empty();
}

bool Hierarchies::declare(const Hierarchy& hierarchy) {
    const std::string& name = hierarchy.name;
    if (!can_name_further_hierarchy(name)) fail("no further hierarchy can be named \"{}\"", printable(name));
    const auto known =
        std::ranges::find_if(all_, [&](const Hierarchy& one) { return equal_in_any_case(one.name, name); });
    if (known == all_.end()) {
        if (all_.size() == most) fail("a run can have at most {} further hierarchies", most);
        Hierarchy added = hierarchy;
        added.metrics.clear();
        add_metrics(added, hierarchy.metrics);
        all_.insert(std::ranges::upper_bound(all_, name, {}, &Hierarchy::name), std::move(added));
        return true;
    }
    if (known->name != name || known->flat != hierarchy.flat || known->of_files != hierarchy.of_files)
        fail("the hierarchy {} is declared in two ways", name);
    const Hierarchy before = *known;
    known->always_named |= hierarchy.always_named;
    known->sampled |= hierarchy.sampled;
    add_metrics(*known, hierarchy.metrics);
    return *known != before;
}

const Hierarchy* Hierarchies::find(std::string_view name) const {
    for (const Hierarchy& hierarchy : all_)
        if (equal_in_any_case(hierarchy.name, name)) return &hierarchy;
    return nullptr;
}

std::vector<std::string> Hierarchies::measured_names() const {
    std::vector<std::string> names(basic_hierarchies.begin(), basic_hierarchies.end());
    for (const Hierarchy& hierarchy : all_)
        if (!hierarchy.metrics.empty()) names.push_back(hierarchy.name);
    return names;
}

} // namespace pleat

#include "common/error.hpp"
#include "common/model/builtin_metrics.hpp"
#include "common/model/metric_section.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"

#include <algorithm>
#include <utility>

namespace pleat {
namespace {

void read_sum(const SectionFile::Attribute& attribute, Recipe& recipe) {
    const std::string word = lower_case(attribute.text());
    if (word.empty()) attribute.fail("sum needs calls, time, result, or an expression such as arg3");
    recipe.sum = word == "calls"    ? Recipe::Sum::calls
                 : word == "time"   ? Recipe::Sum::time
                 : word == "result" ? Recipe::Sum::result
                                    : Recipe::Sum::argument;
    if (recipe.sum == Recipe::Sum::argument) recipe.operand = attribute.text();
}

bool is_metric_name(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

MetricKind read_kind(const SectionFile::Attribute& attribute) {
    const auto found = std::ranges::find(metric_kind_names, lower_case(attribute.text()));
    if (found == metric_kind_names.end()) attribute.fail("kind must be rate, level or distribution");
    return static_cast<MetricKind>(found - metric_kind_names.begin());
}

/// Gathers `functions`, `sum` and `if` lines. A `functions` line that follows another kind starts a new recipe.
class RecipeReader {
public:
    explicit RecipeReader(std::vector<Recipe>& recipes) : recipes_(recipes) {}

    void read(const SectionFile::Attribute& attribute) {
        const bool functions = attribute.key == "functions";
        if (recipes_.empty() || (functions && !after_functions_ && !recipes_.back().functions.empty())) {
            recipes_.emplace_back();
            has_sum_ = false;
        }
        after_functions_ = functions;
        Recipe& recipe = recipes_.back();
        if (functions) {
            for (std::string& name : attribute.names()) recipe.functions.push_back(std::move(name));
        } else if (attribute.key == "sum" ? has_sum_ : !recipe.condition.empty()) {
            attribute.fail(fmt::format("a second {} needs a functions line of its own before it", attribute.key));
        } else if (attribute.key == "sum") {
            has_sum_ = true;
            read_sum(attribute, recipe);
        } else {
            recipe.condition = attribute.text();
        }
    }

private:
    std::vector<Recipe>& recipes_;
    bool after_functions_ = false;
    bool has_sum_ = false;
};

} // namespace

Metric read_metric(const SectionFile::Section& section,
                   const std::function<void(const SectionFile::Attribute&)>& check) {
    if (!is_metric_name(section.name)) section.fail("a metric needs a name made of letters, digits and underscores");

    Metric metric{.name = section.name};
    RecipeReader recipes(metric.recipes);
    for (const SectionFile::Attribute& attribute : section.attributes) {
        const std::string& key = attribute.key;
        if (key == "units") {
            metric.units = attribute.text();
        } else if (key == "help") {
            metric.help = attribute.text();
        } else if (key == "scale") {
            metric.scale = attribute.number(1e-18, 1e18);
        } else if (key == "kind") {
            metric.kind = read_kind(attribute);
        } else if (key == "functions" || key == "sum" || key == "if") {
            recipes.read(attribute);
            if (check && (key == "if" || (key == "sum" && metric.recipes.back().sum == Recipe::Sum::argument)))
                check(attribute);
        } else {
            attribute.reject({"units", "help", "scale", "functions", "sum", "if"});
        }
    }

    const auto is_timed = [](const Recipe& recipe) { return recipe.sum == Recipe::Sum::time; };
    const bool timed = std::any_of(metric.recipes.begin(), metric.recipes.end(), is_timed);
    if (timed && !std::all_of(metric.recipes.begin(), metric.recipes.end(), is_timed))
        section.fail("time cannot be added to other sums; make two metrics");
    if (timed) metric.scale *= 1e-9;
    if (metric.kind == MetricKind::level) metric.scale *= 1e-3;
    if (metric.units.empty() && metric.kind != MetricKind::distribution)
        metric.units = timed ? "threads" : "per second";
    return metric;
}

MetricCatalog::MetricCatalog() {
    const SectionFile file = SectionFile::parse("built-in metrics", builtin_metrics);
    for (const SectionFile::Section& section : file.sections()) metrics_.push_back(read_metric(section));
}

MetricId MetricCatalog::define(Metric metric) {
    if (!is_metric_name(metric.name)) fail("no metric can be named \"{}\"", printable(metric.name));
    if (metrics_.size() == most) fail("more than {} metrics", most);
    if (find(metric.name)) fail("there is already a metric named {}; choose another name", metric.name);
    metrics_.push_back(std::move(metric));
    return static_cast<MetricId>(metrics_.size() - 1);
}

std::optional<MetricId> MetricCatalog::find(std::string_view name) const {
    for (MetricId id = 0; id < metrics_.size(); ++id)
        if (metrics_[id].name == name) return id;
    return std::nullopt;
}

MetricId MetricCatalog::require(std::string_view name) const {
    if (const auto id = find(name)) return *id;
    std::vector<std::string> names;
    for (const Metric& metric : metrics_) names.push_back(metric.name);
    const std::string hint = did_you_mean(name, names);
    fail("there is no metric \"{}\". {}", name, hint.empty() ? "The metrics are " + listed(names) + "." : hint);
}

} // namespace pleat

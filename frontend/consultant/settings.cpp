#include "frontend/consultant/settings.hpp"

#include "common/error.hpp"
#include "frontend/store/selection_checks.hpp"

namespace pleat {

void ConsultantSettings::read_thresholds(const SectionFile::Section& section) {
    const auto built_in = std::span(hypotheses).first(hypothesis::built_in);
    for (const SectionFile::Attribute& attribute : section.attributes) {
        const auto named =
            std::find_if(built_in.begin(), built_in.end(), [&](const auto& one) { return one.name == attribute.key; });
        if (named != built_in.end())
            named->threshold = attribute.number(1, 100) / 100;
        else if (attribute.key == "small_io_bytes")
            small_io_bytes = attribute.number(1, 1e12);
        else if (attribute.key == "small_io_rate")
            small_io_rate = attribute.number(0, 1e12);
        else if (attribute.key == "enabled")
            enabled |= attribute.flag();
        else
            attribute.reject({"enabled", "cpu_bound", "sync_wait", "io_wait", "small_io", "imbalance", "small_io_bytes",
                              "small_io_rate"});
    }
}

void ConsultantSettings::add_hypothesis(const SectionFile::Section& section, const MetricCatalog& metrics) {
    const auto taken = [&](const Hypothesis& one) { return one.name == section.name; };
    if (section.name.empty() || section.name.find_first_of(" \t") != std::string::npos ||
        std::any_of(hypotheses.begin(), hypotheses.end(), taken))
        section.fail("a hypothesis needs a name of its own, in one word");
    Hypothesis added{section.name};
    for (const SectionFile::Attribute& attribute : section.attributes) {
        if (attribute.key == "metric") {
            attribute.blame([&] {
                added.measured = parse_selection(metrics, attribute.text(), {});
                check_measurable(metrics, added.measured, false);
                if (!added.measured.is_concrete()) fail("leave out the `*`; the consultant refines the focus itself");
            });
        } else if (attribute.key == "above") {
            added.threshold = attribute.number(0, 1e30);
        } else if (attribute.key == "advice") {
            added.advice = attribute.text();
        } else {
            attribute.reject({"metric", "above", "advice"});
        }
    }
    if (!section.find("metric") || !section.find("above"))
        section.fail("a hypothesis needs a metric and an above line");
    hypotheses.push_back(std::move(added));
}

} // namespace pleat

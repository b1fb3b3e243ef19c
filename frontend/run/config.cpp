#include "frontend/run/config.hpp"

#include "common/error.hpp"
#include "common/model/metric_section.hpp"
#include "common/text/expression.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"
#include "frontend/store/selection_checks.hpp"
#include "frontend/visis/visi_server.hpp"
#include "wire/daemon.h"

namespace pleat {
namespace {

using Section = SectionFile::Section;
using Attribute = SectionFile::Attribute;

void define_metric(const Section& section, RunOptions& options) {
    const Metric metric = read_metric(section, [](const Attribute& expression) {
        expression.blame([&] { parse_recipe_expression(expression.text()); });
    });
    if (metric.recipes.empty()) section.fail("a metric needs a functions line or a sum line");
    if (metric.kind != MetricKind::rate) section.fail("what probes add up is a rate; remove the kind");
    const auto too_long = [](const Recipe& recipe) { return recipe.functions.size() > WIRE_MAX_BATCH; };
    if (metric.recipes.size() > DAEMON_MAX_RECIPES ||
        std::any_of(metric.recipes.begin(), metric.recipes.end(), too_long))
        section.fail(
            fmt::format("a metric can have {} sums of {} functions at most", DAEMON_MAX_RECIPES, WIRE_MAX_BATCH));
    section.blame([&] { options.metrics.define(metric); });
}

std::string checked_host(const SectionFile::Line& line, const std::string& host) {
    line.blame([&] { check_host_name(host); });
    return host;
}

void add_host(const Section& section, RunOptions& options) {
    if (!section.attributes.empty())
        section.attributes.front().fail("a host has no attributes; use ssh's configuration");
    options.hosts.push_back(checked_host(section, section.name));
}

void add_program(const Section& section, RunOptions& options) {
    std::vector<std::vector<std::string>> commands;
    std::vector<std::string> targets, hosts;
    for (const Attribute& attribute : section.attributes) {
        if (attribute.key == "command")
            commands.push_back(attribute.words());
        else if (attribute.key == "attach")
            for (std::string& target : attribute.names()) targets.push_back(std::move(target));
        else if (attribute.key == "host" || attribute.key == "hosts")
            for (const std::string& host : attribute.names()) hosts.push_back(checked_host(attribute, host));
        else
            attribute.reject({"command", "attach", "hosts"});
    }
    if (commands.empty() && targets.empty()) section.fail("a program needs a command line or an attach line");
    for (const std::string& host : hosts) {
        for (const auto& command : commands) options.remote_programs.push_back({host, command});
        for (const std::string& target : targets) options.targets.push_back(Target{host, target}.text());
    }
    if (!hosts.empty()) return;
    options.programs.insert(options.programs.end(), commands.begin(), commands.end());
    options.targets.insert(options.targets.end(), targets.begin(), targets.end());
}

void add_histograms(const Section& section, RunOptions& options) {
    std::vector<MetricId> metrics;
    std::vector<Selection> foci;
    std::vector<std::string> functions;
    for (const Attribute& attribute : section.attributes) {
        if (attribute.key == "metric")
            for (const std::string& name : attribute.names())
                metrics.push_back(attribute.blame([&] { return options.metrics.require(name); }));
        else if (attribute.key == "focus")
            foci.push_back(attribute.blame([&] { return early_selection({}, attribute.text()); }));
        else if (attribute.key == "function" || attribute.key == "functions")
            for (std::string& name : attribute.names()) functions.push_back(std::move(name));
        else
            attribute.reject({"metric", "focus", "functions"});
    }
    if (metrics.empty()) {
        const Selection named = section.blame([&] { return parse_early_selection(options.metrics, section.name); });
        metrics.push_back(named.metric);
        if (foci.empty()) foci.push_back(named);
    }
    if (foci.empty()) foci.emplace_back();
    if (functions.empty()) functions.emplace_back();
    if (metrics.size() * foci.size() * functions.size() > Store::most_histograms) section.fail("too many histograms");

    for (const MetricId metric : metrics)
        for (const Selection& place : foci)
            for (const std::string& function : functions) {
                if (!function.empty() && !place.focus.procedure.empty())
                    section.fail("name procedures either in the focus or as functions, not both");
                const Selection& selection =
                    options.histograms.emplace_back(Selection{metric, place.focus, function, place.typed_focus});
                section.blame([&] { check_measurable(options.metrics, selection, options.traces_instructions); });
            }
}

void add_visi(const Section& section, RunOptions& options) {
    std::string visi = section.name;
    for (const Attribute& attribute : section.attributes) {
        if (attribute.key != "script") attribute.reject({"script"});
        visi = attribute.path();
    }
    section.blame([&] { visi_command_line(visi, options.gui); });
    options.visis.push_back(visi);
}

/// Neither attribute overrules its option on the command line.
void read_run(const Section& section, RunOptions& options) {
    for (const Attribute& attribute : section.attributes) {
        if (attribute.key == "trust_sandbox")
            options.trusts_sandboxes |= attribute.flag();
        else if (attribute.key == "descendants")
            options.attaches_descendants &= attribute.flag();
        else
            attribute.reject({"trust_sandbox", "descendants"});
    }
}

const std::map<std::string, void (*)(const Section&, RunOptions&)> section_readers{
    {"consultant", [](const Section& section, RunOptions& options) { options.consultant.read_thresholds(section); }},
    {"hypothesis",
     [](const Section& section, RunOptions& options) { options.consultant.add_hypothesis(section, options.metrics); }},
    {"histogram", add_histograms},
    {"host", add_host},
    {"metric", define_metric},
    {"program", add_program},
    {"run", read_run},
    {"visi", add_visi},
};

} // namespace

void read_config(const std::string& path, RunOptions& options) {
    const SectionFile file = SectionFile::read(path);
    // What the command line says to run, or to show, comes in place of what the file says.
    const bool has_programs = !options.programs.empty() || !options.targets.empty(), has_visis = !options.visis.empty();
    const bool has_hosts = !options.hosts.empty();
    std::vector<std::string> types;
    for (const auto& [type, reader] : section_readers) types.push_back(type);

    // Metrics come first, so that they can be used above where they are defined.
    for (const bool metrics : {true, false})
        for (const Section& section : file.sections()) {
            if ((section.type == "metric") != metrics) continue;
            if ((section.type == "program" && has_programs) || (section.type == "visi" && has_visis)) continue;
            if (section.type == "host" && has_hosts) continue;
            if (const auto reader = section_readers.find(section.type); reader != section_readers.end())
                reader->second(section, options);
            else if (const std::string hint = did_you_mean(section.type, types); !hint.empty())
                section.fail(fmt::format("unknown section type \"{}\". {}", section.type, hint));
        }
}

} // namespace pleat

#include "frontend/feedback/feedback.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text/text.hpp"
#include "frontend/consultant/experiment.hpp"
#include "frontend/feedback/probe_budget.hpp"
#include "frontend/report/summary.hpp"
#include "frontend/store/stack_shapes.hpp"

#include <cmath>
#include <unistd.h>

namespace pleat {
namespace {

using feedback::Procedure;
using Probe = Procedure::Probe;
using Section = SectionFile::Section;

// Shares of the processor time. The gaps between them keep noise from changing the file.
constexpr double hot_at_first = 0.02;
constexpr double hot_later = 0.05;
constexpr double cold = 0.005;
constexpr double least_change = 0.05;
/// Of the run's time, for a finding that is new to the file.
constexpr double lasting_finding = 0.1;
/// Of the hot procedures. Those that are pinned come on top.
constexpr std::size_t most_probed = 256;
constexpr std::size_t most_preloaded = 1000;
constexpr std::size_t most_changes_shown = 20;

std::string percent(double share) { return std::to_string(std::lround(100 * share)); }
const char* flag(bool value) { return value ? "true" : "false"; }

/// Leaves `yes` or `0x10` as the user wrote it.
void set_flag(Section& section, std::string_view key, bool value, bool if_absent) {
    const auto* const old = section.find(key);
    if ((old ? old->flag() : if_absent) != value) section.set(key, flag(value));
}

void set_number(Section& section, std::string_view key, std::uint64_t value, const std::string& written) {
    const auto* const old = section.find(key);
    if (!old || old->number(0, 0x1p64) != static_cast<double>(value)) section.set(key, written);
}

void describe_in(Section& section, const ProcedureDescription& description) {
    if (description.size == 0) return;
    set_number(section, "size", description.size, std::to_string(description.size));
    set_number(section, "address", description.address, fmt::format("{:#x}", description.address));
    if (!description.build_id.empty()) section.set("build_id", description.build_id);
    if (!description.symbols.empty()) section.set_words("symbols", description.symbols);
}

/// Checked at the start, since at the end the run's results would be lost.
void check_replaceable(const std::string& path) {
    const std::string file = real_path(path), folder = file.substr(0, file.rfind('/') + 1);
    if (access(file.c_str(), W_OK) != 0) fail_errno("cannot write the feedback file {}", path);
    if (access(folder.c_str(), W_OK) != 0) fail_errno("cannot write in {}, the feedback file's folder", folder);
}

std::string finding_name(const feedback::FindingKey& key) {
    return key.second.empty() ? key.first : key.first + " " + feedback::procedure_name(key.second);
}

} // namespace

Feedback::Feedback(std::string path, Hosts& hosts, SymbolLookup& symbols, double cost_limit,
                   ConsultantSettings& consultant)
    : path_(std::move(path)), hosts_(hosts), store_(hosts.store), symbols_(symbols), cost_limit_(cost_limit) {
    if (access(path_.c_str(), F_OK) != 0) SectionFile::update(path_, [](SectionFile&) {});
    check_replaceable(path_);
    SectionFile file = SectionFile::read(path_);
    const feedback::Contents contents(file);

    std::vector<std::string> libraries;
    for (const auto& [name, library] : contents.libraries)
        if (library.preload && libraries.size() < most_preloaded && name.size() < WIRE_MAX_TEXT)
            libraries.push_back(name);
    hosts_.on_link([libraries](DaemonLink& link) {
        for (const std::string& library : libraries) link.send({TO_DAEMON_PRELOAD, {.preload = wire::text(library)}});
    });

    request_probes(contents);
    for (const auto& [procedure, entry] : contents.procedures) {
        known_procedures_.insert(known_procedures_.end(), procedure);
        if (entry.probe == Probe::exclude || (entry.too_costly && entry.probe != Probe::pin))
            consultant.avoided.insert(procedure);
    }
    for (const auto& [key, finding] : contents.findings) {
        known_findings_.insert(key);
        if (finding.holds) consultant.expected.insert(key);
    }
    consultant.enabled |= !consultant.expected.empty();
}

void Feedback::request_probes(const feedback::Contents& contents) {
    std::vector<Path> chosen;
    const auto probe = [&](const Path& procedure, bool optional) {
        if (std::any_of(procedure.begin(), procedure.end(), [](auto& name) { return name.size() > WIRE_MAX_NAME; }))
            return;
        if (optional) chosen.push_back(procedure);
        for (const MetricId id : {metric::procedure_calls, metric::wall_time}) {
            probes_.push_back({id, {.procedure = procedure}});
            if (!optional) hosts_.request(probes_.back(), false);
        }
    };
    std::multimap<double, const Path*, std::greater<>> hottest;
    for (const auto& [procedure, entry] : contents.procedures) {
        if (entry.probe == Probe::pin) probe(procedure, false);
        if (entry.probe != Probe::automatic || !entry.hot || entry.too_costly) continue;
        hottest.emplace(entry.share, &procedure);
        if (hottest.size() > most_probed) hottest.erase(std::prev(hottest.end()));
    }
    for (const auto& [share, procedure] : hottest) probe(*procedure, true);
    probe_within_limit(hosts_, chosen, cost_limit_);
}

void Feedback::collect_results() {
    for (const ModuleRecord& module : store_.modules())
        if (module.executable) programs_.insert(module.name);
    double most = -1;
    for (const HistogramId id : store_.select({metric::cpu, {.process = {std::string(each_child)}}})) {
        const std::string name = store_.resources.program_name(store_.infos()[id].focus[root::process]);
        programs_.insert(name);
        if (store_.data(id).total() > most && !name.starts_with('(')) {
            most = store_.data(id).total();
            main_program_ = name;
        }
    }

    const auto entry = [&](HistogramId id) -> Seen& {
        return seen_[store_.resources.path(store_.infos()[id].focus[root::procedure])];
    };
    const std::vector<HistogramId> sampled = ranked_procedures(store_, metric::cpu);
    for (const HistogramId id : sampled) processor_seconds_ += store_.data(id).total();
    for (const HistogramId id : sampled) entry(id).share = store_.data(id).total() / processor_seconds_;
    for (const Finding& finding : store_.findings())
        if (!finding.focus.procedure.empty() && finding.share >= lasting_finding)
            seen_[finding.focus.procedure].in_finding = true;

    // The limit is on the slowdown, so a program that mostly waits can afford more calls than its processor time says.
    const double threads = std::max(processor_seconds_ / to_seconds(std::max<Nanos>(store_.complete(), 1)), 1.0);
    for (const HistogramId id : ranked_procedures(store_, metric::procedure_calls))
        if (store_.data(id).mean() * to_seconds(timer_cost) > cost_limit_ * threads) entry(id).too_costly = true;
    std::erase_if(seen_, [&](const auto& one) {
        const auto node = store_.resources.find(root::procedure, one.first);
        return !node || !can_be_probed(store_.resources, *node);
    });
}

void Feedback::gather(std::function<void()> done) {
    collect_results();
    const auto awaited = std::make_shared<std::size_t>(1);
    const auto count_down = [awaited, done = std::move(done)] {
        --*awaited;
        if (*awaited == 0) done();
    };
    for (auto& [procedure, seen] : seen_) {
        if (seen.share < cold && !seen.in_finding && !seen.too_costly) continue;
        const auto node = store_.resources.find(root::procedure, procedure);
        ++*awaited;
        symbols_.describe(*node, root::procedure, [count_down, &kept = seen.description](const auto& description) {
            kept = description;
            count_down();
        });
    }
    count_down();
}

/// Beyond what sampling, at its slowest rate, and the ordinary differences between runs account for.
bool Feedback::differs(double old_share, double share) const {
    const double mean = (old_share + share) / 2, samples = std::max(100 * processor_seconds_, 1.0);
    return std::abs(share - old_share) > least_change + 0.15 * mean + 3 * std::sqrt(2 * mean * (1 - mean) / samples);
}

void Feedback::update_libraries(SectionFile& file, const feedback::Contents& contents) {
    std::set<std::string_view> added;
    for (const ModuleRecord& module : store_.modules()) {
        if (module.executable || code_of(store_, module).is_runtime_function() || !module.file.starts_with('/') ||
            added.contains(module.file))
            continue;
        added.insert(module.file);
        const auto known = contents.libraries.find(module.file);
        Section& section =
            known == contents.libraries.end() ? file.add("library", module.file) : *known->second.section;
        if (known == contents.libraries.end()) {
            section.set("preload", "true");
            if (knew_program_) changes_.push_back(module.name + " is now loaded");
        }
        if (!module.build_id.empty()) section.set("build_id", module.build_id);
    }
}

void Feedback::update_procedures(const feedback::Contents& contents) {
    std::set<std::string> rebuilt;
    for (const auto& [procedure, old] : contents.procedures) {
        const auto found = seen_.find(procedure);
        if (found == seen_.end() && (old.program.empty() || !is_this_programs(old.program))) continue;
        const Seen seen = found == seen_.end() ? Seen{} : found->second;
        const std::string name = feedback::procedure_name(procedure);
        if (is_this_programs(old.program) && known_procedures_.contains(procedure) && differs(old.share, seen.share)) {
            changes_.push_back(fmt::format("{} went from {}% to {}% of the processor time", name, percent(old.share),
                                           percent(seen.share)));
            old.section->set("share", percent(seen.share));
            if (seen.share < cold || seen.share >= hot_later)
                set_flag(*old.section, "hot", seen.share >= cold || seen.in_finding, true);
        }
        if (seen.in_finding) set_flag(*old.section, "hot", true, true);
        if (seen.too_costly && !old.too_costly) {
            changes_.push_back(name + " is called too often to be timed within the cost limit");
            old.section->set("too_costly", "true");
        }
        const std::string& build_id = seen.description.build_id;
        if (!old.build_id.empty() && !build_id.empty() && old.build_id != build_id)
            rebuilt.insert(procedure.size() > 1 ? procedure.front() : main_program_);
        describe_in(*old.section, seen.description);
    }
    for (const std::string& module : rebuilt) changes_.insert(changes_.begin(), module + " has been rebuilt");
}

void Feedback::add_procedures(SectionFile& file, const feedback::Contents& contents) {
    std::multimap<double, const decltype(seen_)::value_type*, std::greater<>> news;
    for (const auto& one : seen_)
        if (!contents.procedures.contains(one.first)) news.emplace(one.second.share, &one);
    for (const auto& [share, one] : news) {
        const auto& [procedure, seen] = *one;
        const bool hot =
            seen.in_finding || (knew_program_ ? share >= hot_later && differs(0, share) : share >= hot_at_first);
        if (!hot && !seen.too_costly) continue;
        Section& section = file.add("procedure", feedback::procedure_name(procedure));
        section.set("probe", "auto");
        section.set("hot", flag(hot));
        section.set("share", percent(share));
        if (seen.too_costly) section.set("too_costly", "true");
        section.set("program", main_program_);
        describe_in(section, seen.description);
        if (knew_program_ && share >= hot_later)
            changes_.push_back(
                fmt::format("{} is newly hot, with {}% of the processor time", section.name, percent(share)));
    }
}

void Feedback::update_findings(SectionFile& file, const feedback::Contents& contents, bool consulted) {
    std::set<feedback::FindingKey> found;
    for (const Finding& finding : store_.findings()) {
        const feedback::FindingKey key{finding.hypothesis, finding.focus.procedure};
        const auto node = store_.resources.find(root::procedure, key.second);
        if ((node && !store_.resources[*node].code.has_name()) || found.contains(key)) continue;
        found.insert(key);
        const auto old = contents.findings.find(key);
        const bool held = old != contents.findings.end() && old->second.holds;
        if (held ? !differs(old->second.share, finding.share) : finding.share < lasting_finding) continue;
        if (held)
            changes_.push_back(fmt::format("{} went from {}% to {}% of the run", finding_name(key),
                                           percent(old->second.share), percent(finding.share)));
        else if (knew_program_)
            changes_.push_back(fmt::format("{} is a new finding", finding_name(key)));
        Section& section =
            old == contents.findings.end() ? file.add("finding", finding_name(key)) : *old->second.section;
        set_flag(section, "holds", true, false);
        section.set("share", percent(finding.share));
        section.set("program", main_program_);
    }
    // A run too short for a verdict says nothing against an old one.
    if (!consulted || store_.complete() < 300 * millisecond) return;
    for (const auto& [key, old] : contents.findings) {
        if (!old.holds || found.contains(key) || !known_findings_.contains(key) || !is_this_programs(old.program))
            continue;
        changes_.push_back(fmt::format("{} no longer holds", finding_name(key)));
        old.section->set("holds", "false");
    }
}

std::string Feedback::write(bool consulted, int columns) {
    SectionFile::update(path_, [&](SectionFile& file) {
        const feedback::Contents contents(file);
        const auto is_ours = [&](const auto& one) { return programs_.contains(one.second.program); };
        knew_program_ = std::any_of(contents.procedures.begin(), contents.procedures.end(), [&](const auto& one) {
            return is_ours(one) && known_procedures_.contains(one.first);
        });
        update_libraries(file, contents);
        update_procedures(contents);
        add_procedures(file, contents);
        update_findings(file, contents, consulted);
    });

    std::string text = selections_summary(store_, "Probed on the advice of " + printable(path_), probes_, columns);
    if (!knew_program_ && changes_.empty()) return text;
    text += "\nSince the last run\n";
    if (changes_.empty()) text += "  Nothing has changed.\n";
    for (const std::string& change : std::span(changes_).first(std::min(changes_.size(), most_changes_shown)))
        text += "  " + printable(change) + "\n";
    if (changes_.size() > most_changes_shown)
        text += fmt::format("  and {} more changes\n", changes_.size() - most_changes_shown);
    return text;
}

} // namespace pleat

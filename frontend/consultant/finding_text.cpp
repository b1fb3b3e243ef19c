#include "frontend/consultant/finding_text.hpp"

#include "common/text/text.hpp"
#include "frontend/report/presentation.hpp"

#include <cmath>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr std::size_t most_callers = 2;
constexpr std::size_t longest_name = 200;

/// "0, 2–5".
std::string ranges_of(const std::set<int>& numbers) {
    std::vector<std::string> ranges;
    for (auto at = numbers.begin(); at != numbers.end() && ranges.size() < 8;) {
        const int first = *at;
        int last = first;
        for (++at; at != numbers.end() && *at == last + 1; ++at) ++last;
        ranges.push_back(first == last ? std::to_string(first) : fmt::format("{}–{}", first, last));
        if (ranges.size() == 8 && at != numbers.end()) ranges.back() += " and more";
    }
    return joined(ranges, ", ");
}

/// A subject with its verb: "ranks 1–3 wait", "thread app:4121 spends".
std::string subject(const SampledThreads& threads, const Focus& focus, std::string_view verb) {
    std::set<int> ranks;
    std::set<std::string_view> processes, programs;
    for (const auto& thread : threads) {
        ranks.insert(thread->rank);
        programs.insert(thread->program);
        if (!thread->task.empty()) processes.insert(thread->task.front());
    }
    const auto one = [&](const std::string& who) { return fmt::format("{} {}s", who, verb); };
    const std::string where = focus.machine.empty() ? "" : " on " + focus.machine.front();
    if (!ranks.empty() && *ranks.begin() >= 0 && ranks.size() == threads.size())
        return ranks.size() == 1 ? one("rank " + ranges_of(ranks) + where)
                                 : fmt::format("ranks {}{} {}", ranges_of(ranks), where, verb);
    if (focus.process.size() == 2 && !threads.front()->is_main) return one("thread " + focus.process.back());
    if (focus.process.size() == 2) return one("the main thread of " + focus.process.front());
    if (threads.size() > 1 && processes.size() == threads.size())
        return fmt::format("{} processes{}{} {}", threads.size(),
                           programs.size() == 1 ? " of " + threads.front()->program : "", where, verb);
    if (threads.size() > 1)
        return fmt::format("{} threads{} {}", threads.size(),
                           focus.process.empty() ? where : " of " + focus.process.front(), verb);
    return one(focus.process.empty() ? threads.front()->program + where : "process " + focus.process.front());
}

class FindingText {
public:
    FindingText(const SearchNode& node, const Store& store, StackShapes& shapes)
        : node_(node), suspect_(node.suspect), store_(store), shapes_(shapes) {}

    std::string built_in(double part_of_time) {
        const std::string share = percent(part_of_time);
        const bool waits = suspect_.hypothesis == hypothesis::sync_wait || suspect_.hypothesis == hypothesis::io_wait;
        const std::string who = subject(suspect_.threads, suspect_.focus, waits ? "wait" : "spend");
        switch (suspect_.hypothesis) {
        case hypothesis::cpu_bound:
            return fmt::format("{} {} of the time computing {}{}", who, share, own_place(), probed());
        case hypothesis::imbalance: return imbalance();
        case hypothesis::small_io:
            return fmt::format("{} {} of the time {}: {} calls a second, of {} on average", who, share,
                               library_place(suspect_.stack, suspect_.procedure, node_.line),
                               grouped(std::llround(node_.transfers.rate)),
                               size_text(std::round(node_.transfers.mean_size)));
        default:
            return fmt::format("{} {} of the time {}{}{}", who, share,
                               library_place(suspect_.stack, suspect_.procedure, node_.line), probed(),
                               node_.work_meanwhile ? "; the work meanwhile is in " + name(*node_.work_meanwhile) : "");
        }
    }

    std::string users_own(const Hypothesis& own) const {
        const Metric& metric = store_.metrics[own.measured.metric];
        return fmt::format("{} is {}, above {}{}{}", metric.name, value_text(metric, node_.value),
                           value_text(metric, own.threshold),
                           suspect_.focus == Focus{} ? "" : ", mostly in " + suspect_.focus.brief_name(),
                           own.advice.empty() ? "" : "; " + own.advice);
    }

private:
    static std::string percent(double share) { return fmt::format("{:.0f}%", 100 * std::min(share, 1.0)); }

    std::string name(NodeId procedure) const {
        const Resources& resources = store_.resources;
        const std::string full =
            is_python(resources, procedure) ? resources.procedure_label(procedure) : frame_name(resources, procedure);
        const std::size_t prefix = std::min<std::size_t>(resources[procedure].code.alias_prefix, full.size());
        return shortened(std::string_view(full).substr(prefix), longest_name);
    }

    std::string name(NodeId procedure, const std::string& line) const {
        if (line.empty()) return name(procedure);
        // The line names a script's file too.
        const bool is_script = is_python(store_.resources, procedure);
        return fmt::format("{} ({})",
                           is_script ? shortened(store_.resources[procedure].name, longest_name) : name(procedure),
                           shortened(line, longest_name));
    }

    std::string callers(CallId stack, NodeId procedure) {
        const std::vector<NodeId>& own = shapes_[stack].own;
        std::vector<NodeId> seen{procedure};
        std::vector<std::string> names;
        for (auto frame = std::find(own.begin(), own.end(), procedure);
             frame != own.end() && names.size() < most_callers; ++frame) {
            if (std::count(seen.begin(), seen.end(), *frame) > 0) continue;
            seen.push_back(*frame);
            names.push_back(name(*frame));
        }
        return joined(names, " ← ");
    }

    /// "in solve (solve.c:12), called from step ← main".
    std::string own_place() {
        if (suspect_.procedure == root::procedure) return "in many places, of which none stands out";
        const std::string from = callers(suspect_.stack, suspect_.procedure);
        const std::optional<NodeId> callee = suspect_.chief_callee;
        return fmt::format("in {}{}{}", name(suspect_.procedure, node_.line),
                           callee ? ", chiefly in its calls of " + name(*callee) : "",
                           from.empty() ? "" : ", called from " + from);
    }

    /// "in MPI_Allreduce, called from exchange (halo.c:88) ← main".
    std::string library_place(CallId stack, NodeId procedure, const std::string& line) {
        const StackShape& shape = shapes_[stack];
        if (shape.wait == WaitReason::interpreter_lock)
            return "for Python's global interpreter lock" +
                   (procedure == root::procedure ? "" : ", in " + name(procedure));
        const std::optional<NodeId> callee = shape.library_call ? shape.library_call : shape.library;
        const std::string call = callee && callee != procedure ? "in " + name(*callee) : "";
        if (procedure == root::procedure) return call.empty() ? "for work" : call + " and elsewhere";
        const std::string from = callers(stack, procedure);
        if (call.empty()) return "in " + name(procedure, line) + (from.empty() ? "" : ", called from " + from);
        return fmt::format("{}, called from {}{}", call, name(procedure, line), from.empty() ? "" : " ← " + from);
    }

    std::string imbalance() {
        const std::vector<NodeId>& own = shapes_[suspect_.waiting_stack].own;
        Focus waiter;
        if (suspect_.threads.size() == 1) waiter.process = suspect_.threads.front()->task;
        if (waiter.process.size() == 2 && suspect_.focus.process.size() == 1) waiter.process.pop_back();
        const std::string waiting =
            suspect_.waiting_stack == no_call
                ? "with their part done"
                : library_place(suspect_.waiting_stack, own.empty() ? root::procedure : own.front(),
                                node_.waiting_line);
        return fmt::format("{} {} of the time {}; {} that time {}", subject(suspect_.threads, waiter, "wait"),
                           percent(suspect_.waiting_share), waiting,
                           subject(suspect_.overloaded, suspect_.focus, "spend"), own_place());
    }

    std::string probed() const {
        if (!node_.calls_per_second) return {};
        return fmt::format("; probes saw {}{}",
                           value_text(store_.metrics[metric::procedure_calls], *node_.calls_per_second),
                           node_.seconds_per_call ? " of " + duration_text(*node_.seconds_per_call) + " each" : "");
    }

    const SearchNode& node_;
    const Suspect& suspect_;
    const Store& store_;
    StackShapes& shapes_;
};

} // namespace

std::string describe(const SearchNode& node, const Store& store, StackShapes& shapes,
                     const ConsultantSettings& settings, Span consulted, double share_of_run) {
    FindingText parts(node, store, shapes);
    const HypothesisId id = node.suspect.hypothesis;
    const bool throughout = consulted.length() - node.span.length() < second;
    const double share = throughout ? share_of_run : ratio(node.time(), node.closed_whole + sum_of(node.recent_whole));
    const std::string text =
        id < hypothesis::built_in ? parts.built_in(share) : parts.users_own(settings.hypotheses[id]);
    if (throughout) return text;
    return fmt::format("from {:.1f} s to {:.1f} s, {}", to_seconds(node.span.begin), to_seconds(node.span.end), text);
}

std::vector<Selection> evidence_for(const Suspect& suspect, const ConsultantSettings& settings) {
    const Focus place{.procedure = suspect.focus.procedure};
    const std::string each(each_child);
    switch (suspect.hypothesis) {
    case hypothesis::cpu_bound:
        if (place.procedure.empty()) return {{metric::cpu}};
        return {{metric::cpu_inclusive, place}, {metric::cpu}};
    case hypothesis::sync_wait: return {{metric::sync_wait, place}, {metric::cpu}};
    case hypothesis::io_wait: return {{metric::io_wait, place}, {metric::cpu}};
    case hypothesis::small_io: return {{metric::io_ops}, {metric::io_bytes}};
    case hypothesis::imbalance: {
        if (suspect.overloaded.empty()) return {{metric::sync_wait, {.process = {each}}}};
        const Path &heavy = suspect.overloaded.front()->task, &light = suspect.threads.front()->task;
        const bool one_process = heavy.size() == 2 && light.size() == 2 && heavy.front() == light.front();
        const Path members = one_process ? Path{heavy.front(), each} : Path{each};
        return {{metric::cpu_inclusive, {.process = members, .procedure = place.procedure}},
                {metric::sync_wait, {.process = members}}};
    }
    default: return {settings.hypotheses[suspect.hypothesis].measured};
    }
}

} // namespace pleat

#include "frontend/visis/browsing.hpp"

#include "common/error.hpp"
#include "frontend/store/sampling_errors.hpp"
#include "frontend/store/stack_shapes.hpp"

#include <cstring>

namespace pleat {
namespace {

/// None unless the subject is `Procedure`, or a resource with a procedure or library of a known kind.
std::map<std::string, std::string> facts_of_code(const Store& store, const std::string& subject) {
    if (subject == store.resources[root::procedure].name) return {{"has_python", has_python(store) ? "1" : "0"}};
    std::optional<NodeId> procedure;
    try {
        procedure = store.resources.find(root::procedure, Focus::parse(subject, store.hierarchies()).procedure);
    } catch (const Error&) {
        return {};
    }
    const CodeKind kind = procedure ? store.resources[*procedure].code : CodeKind{};
    if (kind.form == CodeKind::Form::unknown) return {};
    constexpr std::array forms{"", "native", "unnamed", "stand-in", "python", "java", "jit", "inlined"};
    constexpr std::array owners{"user", "library", "runtime"};
    return {{"form", forms.at(static_cast<std::size_t>(kind.form))},
            {"owner", owners.at(static_cast<std::size_t>(kind.owner))}};
}

std::map<std::string, std::string> facts_of_run(const Store& store) {
    if (!store.is_limited()) return {};
    const Span stretch = store.stretch().overlap({0, store.complete()});
    return {{"from", fmt::format("{}", to_seconds(stretch.begin))}, {"to", fmt::format("{}", to_seconds(stretch.end))}};
}

/// Encodes `items` in as many messages as their names need.
template <class Item, class Array>
std::string encode_batches(to_visi& message, Array& array, const std::vector<Item>& items) {
    constexpr std::size_t largest_batch = 256;
    std::string records;
    for (std::span rest(items); !rest.empty();) {
        std::size_t batch = std::min(largest_batch, rest.size());
        wire::lend(array, rest.first(batch));
        if (!wire::fits(message)) batch = 1;
        wire::lend(array, rest.first(batch));
        records += wire::encode(message);
        rest = rest.subspan(batch);
    }
    return records;
}

std::string encode_nodes(const Resources& resources, const std::vector<NodeId>& ids) {
    std::deque<Path> paths;
    std::vector<visi_node> nodes;
    for (const NodeId id : ids) {
        const Node& node = resources[id];
        paths.push_back(resources.path(id));
        nodes.push_back({{wire::text(resources[resources.root_of(id)].name), wire::to_wire(paths.back())},
                         node.library || !node.children.empty(),
                         node.state,
                         node.rank,
                         wire::text(resources.title(id))});
    }
    to_visi message{VISI_NODES};
    return encode_batches(message, message.to_visi_u.nodes, nodes);
}

/// The nodes with the lowest keys, in order. Each candidate is a tuple of its key and, last, its id.
template <class Candidate>
std::vector<NodeId> best_of(std::vector<Candidate>& candidates, std::size_t limit) {
    const auto best = std::span(candidates).first(std::min(limit, candidates.size()));
    std::nth_element(candidates.begin(), candidates.begin() + std::ssize(best), candidates.end());
    std::sort(best.begin(), best.end());
    std::vector<NodeId> ids;
    for (const Candidate& candidate : best) ids.push_back(std::get<std::tuple_size_v<Candidate> - 1>(candidate));
    return ids;
}

/// Borrows from the claim, and from an entry that it adds to `kept`.
visi_claim to_wire(const Claim& claim, std::deque<std::vector<visi_histogram>>& kept) {
    visi_claim sent{wire::text(claim.hypothesis), wire::to_wire(claim.focus), claim.share};
    std::vector<visi_histogram>& evidence = kept.emplace_back();
    for (const Evidence& one : claim.evidence) evidence.push_back({wire::text(one.metric), wire::to_wire(one.focus)});
    wire::lend(sent.evidence, evidence);
    return sent;
}

} // namespace

std::string encode_children(const Resources& resources, NodeId parent, std::size_t limit) {
    // Libraries come first; then the order is by rank, age and name.
    std::vector<std::tuple<bool, unsigned, Nanos, std::size_t, NodeId>> children;
    for (const auto& [name, id] : resources[parent].children) {
        const Node& node = resources[id];
        children.emplace_back(!node.library, node.rank, node.life.begin, children.size(), id);
    }
    return encode_nodes(resources, best_of(children, limit));
}

std::string encode_matches(const Resources& resources, const char* text, std::size_t limit) {
    std::vector<std::tuple<bool, std::uint32_t, NodeId>> matches;
    for (NodeId id = root::count; id < resources.size(); ++id) {
        const std::string& name = resources[id].name;
        const char* const found =
            resources.exists(id) && !resources.is_root(id) ? strcasestr(name.c_str(), text) : nullptr;
        if (found) matches.emplace_back(found != name.data() && found[-1] != ':', name.size(), id);
    }
    return encode_nodes(resources, best_of(matches, limit));
}

std::string encode_stacks(const Store& store, const Focus& focus, std::size_t phase, const visi_stacks& question) {
    if (store.is_limited()) require_sample_times(store);
    Span stretch = store.phases()[phase].span;
    if (question.limited) stretch = stretch.overlap({question.stretch.begin, question.stretch.end});
    const auto own_times = [&](const Focus& part) {
        if (question.limited || !part.further.empty()) return own_times_within(store, part, stretch);
        return store.stacks.own_times(store.resources, store.resources.find(part).value(), phase);
    };
    const ActivitySet activities = question.activities;
    std::vector<SampledTimes> total = own_times(focus);
    std::vector<Nanos> own;
    for (const SampledTimes& times : total) own.push_back(time_in(times, activities));
    for (auto call = static_cast<CallId>(own.size() - 1); call != no_call; --call)
        total[store.stacks[call].parent] += total[call];
    SampledTimes all = total[no_call];
    if (!focus.procedure.empty() || !focus.further.empty()) {
        Focus tasks = focus;
        tasks.procedure.clear();
        tasks.further.clear();
        all = {};
        for (const SampledTimes& times : own_times(tasks)) all += times;
    }

    const Nanos whole = time_in(total[no_call], activities);
    const double least = std::max(question.least_share * static_cast<double>(whole), 1.0);
    std::vector<int> numbers(own.size(), -1);
    numbers[no_call] = 0;
    std::unordered_map<NodeId, Path> paths;
    std::vector<visi_call> calls{{-1, {}, whole, own[no_call], error_of(total[no_call], all, activities)}};
    for (CallId call = 1; call < own.size(); ++call) {
        const int parent = numbers[store.stacks[call].parent];
        if (parent < 0) continue;
        const Nanos time = time_in(total[call], activities);
        if (static_cast<double>(time) < least) continue;
        numbers[call] = static_cast<int>(calls.size());
        Path& procedure = paths[store.stacks[call].procedure];
        if (procedure.empty()) procedure = store.resources.path(store.stacks[call].procedure);
        calls.push_back({parent, wire::to_wire(procedure), time, own[call], error_of(total[call], all, activities),
                         store.stacks[call].inlined});
    }
    to_visi message{VISI_CALLS};
    return encode_batches(message, message.to_visi_u.calls, calls);
}

std::string encode_trace(const TraceTables& tables, const visi_trace& question) {
    std::vector<visi_trace_row> rows;
    for (const TraceTables::Entry* entry : tables.ranked(static_cast<TraceTable>(question.table), question.limit))
        rows.push_back({wire::text(entry->machine),
                        {question.table, entry->key, entry->value, wire::text(entry->text), wire::text(entry->place)}});
    to_visi message{VISI_TRACE};
    return encode_batches(message, message.to_visi_u.trace, rows);
}

std::string encode_findings(const std::vector<Finding>& findings) {
    std::deque<std::vector<visi_histogram>> kept;
    std::vector<visi_finding> sent;
    for (const Finding& one : findings)
        sent.push_back({to_wire(one, kept), one.at, {one.span.begin, one.span.end}, wire::text(one.text)});
    to_visi message{VISI_FINDINGS};
    return encode_batches(message, message.to_visi_u.findings, sent);
}

std::string encode_search(const std::vector<SearchStep>& search) {
    std::deque<std::vector<visi_histogram>> kept;
    std::vector<visi_step> sent;
    for (const SearchStep& step : search)
        sent.push_back({to_wire(step, kept), step.parent, static_cast<u_int>(step.verdict)});
    to_visi message{VISI_STEPS};
    return encode_batches(message, message.to_visi_u.steps, sent);
}

std::string encode_facts(const Store& store, const std::string& subject) {
    const auto noted = store.facts().find(subject);
    const auto known = noted != store.facts().end() ? noted->second
                       : subject == "Run"           ? facts_of_run(store)
                                                    : facts_of_code(store, subject);
    std::vector<visi_fact> facts;
    for (const auto& [key, value] : known) facts.push_back({wire::text(key), wire::text(value)});
    to_visi message{VISI_FACTS};
    return encode_batches(message, message.to_visi_u.facts, facts);
}

} // namespace pleat

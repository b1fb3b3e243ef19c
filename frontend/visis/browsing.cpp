#include "frontend/visis/browsing.hpp"

#include <cstring>

namespace pleat {
namespace {

/// Borrows the names.
wire_path path_of(const Resources& resources, NodeId id) {
    static const std::string none;
    const Node& node = resources[id];
    if (node.parent < root::count) return {1, {wire::text(node.name), wire::text(none)}};
    return {2, {wire::text(resources[node.parent].name), wire::text(node.name)}};
}

/// Encodes `items` in messages of a size that names cannot take past the wire's limit.
template <class Item, class Array>
std::string encode_batches(to_visi& message, Array& array, const std::vector<Item>& items) {
    constexpr std::size_t batch = 256;
    std::string records;
    for (std::size_t at = 0; at < items.size(); at += batch) {
        wire::lend(array, std::span(items).subspan(at, std::min(batch, items.size() - at)));
        records += wire::encode(message);
    }
    return records;
}

std::string encode_nodes(const Resources& resources, const std::vector<NodeId>& ids) {
    std::vector<visi_node> nodes;
    for (const NodeId id : ids) {
        const Node& node = resources[id];
        nodes.push_back({{static_cast<visi_hierarchy>(resources.root_of(id)), path_of(resources, id)},
                         node.library || !node.children.empty(),
                         node.state,
                         node.rank});
    }
    to_visi message{VISI_NODES};
    return encode_batches(message, message.to_visi_u.nodes, nodes);
}

/// Borrows from the claim, and from an entry that it adds to `kept`.
visi_claim to_wire(const Claim& claim, std::deque<std::vector<visi_evidence>>& kept) {
    visi_claim sent{wire::text(claim.hypothesis), wire::to_wire(claim.focus), claim.share};
    std::vector<visi_evidence>& evidence = kept.emplace_back();
    for (const Evidence& one : claim.evidence) evidence.push_back({wire::text(one.metric), wire::to_wire(one.focus)});
    wire::lend(sent.evidence, evidence);
    return sent;
}

} // namespace

std::string encode_children(const Resources& resources, NodeId parent, std::size_t limit) {
    std::vector<NodeId> ids;
    for (const auto& [name, id] : resources[parent].children) ids.push_back(id);
    const auto order = [&](NodeId id) {
        const Node& node = resources[id];
        return std::tuple(!node.library, static_cast<unsigned>(node.rank), node.life.begin);
    };
    std::stable_sort(ids.begin(), ids.end(), [&](NodeId a, NodeId b) { return order(a) < order(b); });
    ids.resize(std::min(ids.size(), limit));
    return encode_nodes(resources, ids);
}

std::string encode_matches(const Resources& resources, const char* text, std::size_t limit) {
    std::vector<std::tuple<bool, std::uint32_t, NodeId>> matches;
    for (NodeId id = root::count; id < resources.size(); ++id) {
        const std::string& name = resources[id].name;
        const char* const found = resources.exists(id) ? strcasestr(name.c_str(), text) : nullptr;
        if (found) matches.emplace_back(found != name.data() && found[-1] != ':', name.size(), id);
    }
    const auto best_end = matches.begin() + static_cast<std::ptrdiff_t>(std::min(limit, matches.size()));
    std::partial_sort(matches.begin(), best_end, matches.end());
    std::vector<NodeId> ids;
    for (auto match = matches.begin(); match != best_end; ++match) ids.push_back(std::get<2>(*match));
    return encode_nodes(resources, ids);
}

std::string encode_stacks(const Store& store, const FocusNodes& focus, std::size_t phase) {
    const std::vector<ActivityTimes> own = store.stacks.own_times(store.resources, focus, phase);
    std::vector<bool> needed(own.size());
    for (auto call = static_cast<CallId>(own.size() - 1); call != no_call; --call)
        if (needed[call] || own[call] != ActivityTimes{}) needed[call] = needed[store.stacks[call].parent] = true;

    std::vector<int> numbers(own.size(), -1);
    std::vector<visi_call> calls;
    for (CallId call = 1; call < own.size(); ++call) {
        if (!needed[call]) continue;
        numbers[call] = static_cast<int>(calls.size());
        calls.push_back({numbers[store.stacks[call].parent], path_of(store.resources, store.stacks[call].procedure)});
        std::copy(own[call].begin(), own[call].end(), calls.back().own_time);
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
    std::deque<std::vector<visi_evidence>> kept;
    std::vector<visi_finding> sent;
    for (const Finding& one : findings)
        sent.push_back({to_wire(one, kept), one.at, {one.span.begin, one.span.end}, wire::text(one.text)});
    to_visi message{VISI_FINDINGS};
    return encode_batches(message, message.to_visi_u.findings, sent);
}

std::string encode_search(const std::vector<SearchStep>& search) {
    std::deque<std::vector<visi_evidence>> kept;
    std::vector<visi_step> sent;
    for (const SearchStep& step : search)
        sent.push_back({to_wire(step, kept), step.parent, static_cast<u_int>(step.verdict)});
    to_visi message{VISI_STEPS};
    return encode_batches(message, message.to_visi_u.steps, sent);
}

std::string encode_facts(const Store& store, const std::string& subject) {
    std::vector<visi_fact> facts;
    if (const auto found = store.facts.find(subject); found != store.facts.end())
        for (const auto& [key, value] : found->second) facts.push_back({wire::text(key), wire::text(value)});
    to_visi message{VISI_FACTS};
    return encode_batches(message, message.to_visi_u.facts, facts);
}

} // namespace pleat

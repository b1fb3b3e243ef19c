#include "frontend/store/store.hpp"

#include "common/error.hpp"
#include "frontend/store/selection_checks.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

namespace pleat {
namespace {

/// The node that takes over from merged processes, or from a process's merged threads.
const std::string ended_name = "(ended)";
constexpr std::ptrdiff_t most_ended_programs = 200;

/// `cc1:(ended)@HOST`, so that a build's cost stays with its programs; past the limit, `(ended)@HOST`.
std::string merged_process_name(const Resources& resources, NodeId process) {
    const std::string of_any = ended_name + "@" + resources[resources[process].host].name;
    const std::string of_program = resources.program_name(process) + ":" + of_any;
    const auto& processes = resources[root::process].children;
    const auto is_merged = [](const auto& one) { return one.first.find(ended_name) != one.first.npos; };
    const bool has_room = processes.contains(of_program) ||
                          std::count_if(processes.begin(), processes.end(), is_merged) < most_ended_programs;
    return has_room ? of_program : of_any;
}

/// Has `sum` measured throughout each bucket that `member` touches, up to `end`. Over its members' lifetimes alone, the
/// rate of many brief tasks would be far above their parent's.
void measure_whole_buckets(Histogram& sum, const Histogram& member, Nanos end) {
    for (int bucket = std::max(member.first_bucket(), 0); bucket <= member.last_bucket(); ++bucket)
        if (member.measured(bucket) > 0)
            sum.add(Span{bucket * sum.width(), (bucket + 1) * sum.width()}.overlap({0, end}), 0);
}

} // namespace

std::optional<double> mean_of_buckets(const Histogram& histogram, int first, int last) {
    double amount = 0, weight = 0;
    for (int bucket = first; bucket <= last; ++bucket) {
        const double own_weight = histogram.weight(bucket);
        amount += histogram.value(bucket).value_or(0) * own_weight;
        weight += own_weight;
    }
    return weight > 0 ? std::optional(amount / weight) : std::nullopt;
}

/// Finds histograms by their keys, which it reads from the infos instead of keeping copies.
struct Store::Index {
    struct ByKey {
        using is_transparent = void;

        const HistogramKey& key(const HistogramKey& given) const { return given; }
        const HistogramKey& key(HistogramId id) const { return (*infos)[id]; }
        bool operator()(const auto& left, const auto& right) const { return key(left) == key(right); }
        std::size_t operator()(const auto& one) const {
            return hash_value(key(one).focus) * 0x9e3779b1 + key(one).metric;
        }

        const std::vector<HistogramInfo>* infos;
    };

    explicit Index(ByKey by_key) : ids(0, by_key, by_key) {}

    boost::unordered_flat_set<HistogramId, ByKey, ByKey> ids;
};

Store::~Store() = default;

Store::Store(MetricCatalog catalog, int bin_count, Nanos first_width)
    : bins(bin_count), finest_width(first_width), metrics_(std::move(catalog)),
      index_(std::make_unique<Index>(Index::ByKey{&infos_})) {
    phases_.push_back({.name = "whole run", .width = first_width});
}

void Store::set_named(std::vector<Selection> selections) {
    named_ = std::move(selections);
    tell(&StoreObserver::names_changed);
}

void Store::read_typed_foci() {
    for (Selection& selection : named_) {
        if (selection.typed_focus.empty()) continue;
        try {
            const Focus focus = with_tails(Focus::parse(selection.typed_focus, hierarchies()), hierarchies());
            const Selection read{selection.metric, focus, selection.function};
            check_measurable(metrics, read, traces_instructions_, hierarchies());
            selection = read;
        } catch (const Error& error) {
            fail("{}@{}: {}", metrics[selection.metric].name, selection.typed_focus, error.what());
        }
        tell(&StoreObserver::names_changed);
    }
}

void Store::add_module(const ModuleRecord& module) {
    const bool is_new = modules_.insert(module).second;
    if (!is_new) return;
    notes_changed();
    if (module.executable) return;
    const NodeId library = resources_.child(root::procedure, module.name);
    resources_[library].library = true;
    node_changed(library);
}

void Store::set_fact(const std::string& subject, const std::string& key, std::string value) {
    facts_[subject][key] = std::move(value);
    notes_changed();
}

void Store::add_notice(const std::string& text, std::uint64_t times) {
    notice_table_.add(text, times);
    notes_changed();
}

void Store::set_findings(std::vector<Finding> findings, std::vector<SearchStep> search) {
    findings_ = std::move(findings);
    search_ = std::move(search);
    notes_changed();
}

void Store::declare(const Hierarchy& hierarchy) {
    if (resources_.declare(hierarchy)) tell(&StoreObserver::names_changed);
}

std::vector<NodeId> Store::add_nodes(const Refinement& refinement) {
    std::vector<NodeId> nodes;
    for (const auto& [hierarchy, path] : refinement) {
        const NodeId top = resources_.root_named(hierarchy);
        if (top < root::count) fail("{} is no further hierarchy", hierarchy);
        nodes.push_back(add_path(top, path));
        node_changed(nodes.back());
    }
    return nodes;
}

NodeId Store::add_host(std::string_view name, wire_state state) {
    const NodeId host = resources_.child(root::machine, name);
    resources_[host].state = state;
    node_changed(host);
    return host;
}

void Store::describe_node(NodeId id, const NodeFacts& facts) {
    static_cast<NodeFacts&>(resources_[id]) = facts;
    node_changed(id);
}

void Store::set_code_kind(NodeId procedure, CodeKind kind) {
    const CodeKind::Form known = resources_[procedure].code.form;
    if (procedure == root::procedure || (known != CodeKind::Form::unknown && known != CodeKind::Form::inlined)) return;
    resources_[procedure].code = kind;
    tell(&StoreObserver::code_kind_set, procedure);
}

MetricId Store::add_metric(const Metric& metric) {
    if (const auto known = metrics_.find(metric.name)) {
        if (metrics_[*known].kind != metric.kind || metrics_[*known].scale != metric.scale)
            fail("the metric {} is defined in two ways", metric.name);
        return *known;
    }
    const MetricId id = metrics_.define(metric);
    tell(&StoreObserver::names_changed);
    return id;
}

Histogram Store::empty_histogram(MetricId metric, Nanos width) const {
    return {metrics[metric].kind, metrics[metric].scale, width};
}

std::optional<HistogramId> Store::find(const HistogramKey& key) const {
    const auto found = index_->ids.find(key);
    return found == index_->ids.end() ? std::nullopt : std::optional(*found);
}

std::optional<HistogramId> Store::histogram(const HistogramKey& key) {
    if (const auto known = find(key); known || index_->ids.size() >= most_histograms) return known;
    if (unused_ids_.empty()) {
        unused_ids_.push_back(static_cast<HistogramId>(infos_.size()));
        infos_.emplace_back();
        withheld_.push_back(false);
        for (Phase& phase : phases_) phase.histograms.push_back(empty_histogram(key.metric, phase.width));
    }
    const HistogramId id = unused_ids_.back();
    unused_ids_.pop_back();
    infos_[id] = {key, 0, 0, ++last_serial_};
    withheld_[id] = false;
    index_->ids.insert(id);
    for (Phase& phase : phases_) phase.histograms[id] = empty_histogram(key.metric, phase.width);
    if (key.focus[root::process] != root::process) task_histograms_[key.focus[root::process]].push_back(id);
    tell(&StoreObserver::histogram_changed, id);
    return id;
}

void Store::mark(HistogramId id, Marks marks) {
    if ((marks & ~infos_[id].marks) == 0) return;
    infos_[id].marks |= marks;
    tell(&StoreObserver::histogram_changed, id);
}

void Store::unmark(HistogramId id, Marks marks) {
    infos_[id].marks &= ~marks;
    tell(&StoreObserver::histogram_changed, id);
}

void Store::empty(HistogramId id) {
    tell(&StoreObserver::histogram_emptying, id);
    infos_[id].serial = ++last_serial_;
    for (Phase& phase : phases_) phase.histograms[id] = empty_histogram(infos_[id].metric, phase.width);
}

void Store::withhold(HistogramId id, bool past_is_whole) {
    if (withheld_[id]) return;
    withheld_[id] = true;
    if (!past_is_whole && data(id).last_bucket() >= 0) empty(id);
    infos_[id].marks |= withheld;
    tell(&StoreObserver::histogram_changed, id);

    // The daemon says no more of threads that have ended.
    const HistogramKey key = infos_[id];
    if (past_is_whole || key.focus[root::process] == root::process) return;
    for (const HistogramId other : histograms_of(key.focus[root::process]))
        if (const HistogramInfo& info = infos_[other];
            info.metric == key.metric && info.open_series == 0 && info.focus[root::procedure] == root::procedure)
            withhold(other);
}

void Store::stop_withholding(HistogramId id) {
    if (!withheld_[id] || infos_[id].open_series == 0) return;
    withheld_[id] = false;
    unmark(id, withheld);
}

bool Store::selects(const Selection& selection, HistogramId id) const {
    const HistogramInfo& info = infos_[id];
    if (info.metric != selection.metric || info.serial == 0 || !selection.typed_focus.empty()) return false;
    if (!resources_.matches(selection.focus.further, info.focus.refinement)) return false;
    for (const NodeId top : basic_roots)
        if ((top != root::procedure || selection.function.empty()) &&
            !resources_.matches(selection.focus[top], info.focus[top]))
            return false;
    if (selection.function.empty()) return true;
    const auto resolved = resolutions_.find(selection.function);
    return resolved != resolutions_.end() && resolved->second.contains(info.focus[root::procedure]);
}

std::vector<HistogramId> Store::select(const Selection& selection) const {
    std::vector<HistogramId> ids;
    if (!selection.typed_focus.empty()) return ids;
    if (!selection.focus.has_wildcard()) {
        auto nodes = resources_.find(selection.focus);
        const auto resolved = resolutions_.find(selection.function);
        if (!nodes || (!selection.function.empty() && resolved == resolutions_.end())) return ids;
        for (const NodeId procedure :
             selection.function.empty() ? std::set{(*nodes)[root::procedure]} : resolved->second) {
            (*nodes)[root::procedure] = procedure;
            if (const auto id = find({selection.metric, *nodes})) ids.push_back(*id);
        }
        std::sort(ids.begin(), ids.end());
        return ids;
    }
    for (HistogramId id = 0; id < infos_.size(); ++id)
        if (selects(selection, id)) ids.push_back(id);
    return ids;
}

void Store::resolve(const std::string& function, NodeId procedure) { resolutions_[function].insert(procedure); }

void Store::resolve_histogram(const std::string& function, HistogramId id) {
    resolve(function, infos_[id].focus[root::procedure]);
    tell(&StoreObserver::histogram_changed, id);
}

void Store::add(HistogramId id, Span span, const Distribution& values) {
    if (withheld_[id]) return;
    for (Phase& phase : phases_) {
        const Span part = span.overlap(phase.span);
        if (part.length() == 0) continue;
        const Span within_phase{part.begin - phase.span.begin, part.end - phase.span.begin};
        if (span.middle() >= part.begin && span.middle() < part.end)
            phase.histograms[id].add(within_phase, values);
        else
            phase.histograms[id].add(within_phase, 0);
    }
}

void Store::add_quiet_past(HistogramId id, Span quiet) {
    if (quiet.length() == 0) return;
    const Nanos known = data(id).measured();
    add(id, quiet, 0);
    if (data(id).measured() != known) tell(&StoreObserver::histogram_changed, id);
}

void Store::fold(std::size_t phase) {
    for (Histogram& histogram : phases_[phase].histograms) histogram.fold();
    phases_[phase].width *= 2;
    tell(&StoreObserver::folded, phase);
}

bool Store::fold_to_fit(Nanos time, int buckets) {
    bool folded = false;
    for (std::size_t index = 0; index < phases_.size(); ++index) {
        const Phase& phase = phases_[index];
        while (std::min(time, phase.span.end) - phase.span.begin > phase.width * buckets) {
            fold(index);
            folded = true;
        }
    }
    return folded;
}

void Store::expect(Span span) {
    latest_ = std::max(latest_, span.end);
    fold_to_fit(latest_, 2 * bins);
    tell(&StoreObserver::data_arrived, span);
}

void Store::add_to_phases(HistogramId id, Span span, std::int64_t amount) {
    const bool level = metrics[infos_[id].metric].kind == MetricKind::level;
    const auto amount_before = [&](Nanos time) {
        return static_cast<std::int64_t>(static_cast<__int128>(amount) * (time - span.begin) / span.length());
    };
    for (auto phase = phases_.rbegin(); phase + 1 != phases_.rend() && phase->span.end > span.begin; ++phase) {
        const Span part = span.overlap(phase->span);
        if (part.length() == 0) continue;
        const std::int64_t share = level || part == span ? amount : amount_before(part.end) - amount_before(part.begin);
        phase->histograms[id].add({part.begin - phase->span.begin, part.end - phase->span.begin}, share);
    }
}

void Store::add_stack(NodeId task, CallId call, const SampledTimes& times, Nanos time) {
    auto phase = static_cast<std::uint32_t>(phases_.size() - 1);
    while (phase > 0 && phases_[phase].span.begin > time) --phase;
    const CallTree::Place place = stacks_.with_room({task, phase, call}, resources_);
    stacks_.add(place, times);
    tell(&StoreObserver::stack_sampled, task, place, call, times);
}

void Store::advance(Nanos time) {
    complete_ = std::max(complete_, std::min(time, latest_));
    // The last bucket is announced as full before it is folded away.
    tell(&StoreObserver::advanced);
    if (fold_to_fit(complete_, bins)) tell(&StoreObserver::advanced);
}

void Store::end() {
    advance(latest_);
    ended_ = true;
    tell(&StoreObserver::advanced);
}

void Store::start_phase(std::string name, Nanos begin) {
    if (phases_.size() > most_phases) fail("a run can have at most {} phases", most_phases);
    begin = std::max(begin, phases_.back().span.begin);
    if (phases_.size() > 1) phases_.back().span.end = begin;
    Phase& phase = phases_.emplace_back(Phase{std::move(name), {begin, forever}, finest_width});
    phase.histograms.reserve(infos_.size());
    for (const HistogramInfo& info : infos_) phase.histograms.push_back(empty_histogram(info.metric, phase.width));
    tell(&StoreObserver::phase_started);
}

void Store::widen(std::size_t phase, Nanos width) {
    while (phases_[phase].width < width) fold(phase);
}

void Store::assign(std::size_t phase, HistogramId id, const Slice& slice) {
    phases_[phase].histograms[id].assign(slice, bins);
    if (phase == 0 && !slice.measured.empty()) latest_ = std::max(latest_, slice.measured.back().end);
}

void Store::restore_samples(std::optional<KeptSamples> kept) {
    has_sample_times_ = kept.has_value();
    if (kept) samples_ = std::move(*kept);
}

void Store::set_stretch(Span stretch) {
    stretch_ = stretch;
    phases_.resize(1);
    std::erase_if(findings_, [&](const Finding& finding) { return finding.span.overlap(stretch).length() == 0; });
    search_.clear();
}

std::optional<Store::CutError> Store::cut_error(HistogramId id) const {
    const auto found = cut_errors_.find(id);
    return found == cut_errors_.end() ? std::nullopt : std::optional(found->second);
}

void Store::set_cut_error(HistogramId id, CutError error) {
    cut_errors_[id] = error;
    mark(id, estimated);
}

NodeId Store::task_named(const Path& path, Nanos time) {
    // Linux reuses ids. One node for both tasks would seem long-lived, and so would never be merged.
    if (const auto old = resources_.find(root::process, path)) {
        const Node& node = resources_[*old];
        if (node.state == WIRE_ENDED && time - node.life.end > std::max(node.life.length(), second) &&
            !has_open_series(*old) && node.name.find(ended_name) == node.name.npos)
            merge_task(*old, merged_node_for(*old));
    }
    return resources_.intern(root::process, path);
}

std::vector<HistogramId> Store::histograms_of(NodeId task) const {
    const auto own = task_histograms_.find(task);
    std::vector<HistogramId> ids = own == task_histograms_.end() ? std::vector<HistogramId>() : own->second;
    for (const auto& [name, thread] : resources_[task].children)
        for (const HistogramId id : histograms_of(thread)) ids.push_back(id);
    return ids;
}

void Store::rename_task(const Path& path, const std::string& name) {
    const auto task = resources_.find(root::process, path);
    // The name can be taken by the program that had this id before an exec.
    if (!task || *task == root::process || resources_[resources_[*task].parent].children.contains(name)) return;
    const std::vector<HistogramId> ids = histograms_of(*task);
    for (const HistogramId id : ids) tell(&StoreObserver::histogram_renaming, id);
    resources_.rename(*task, name);
    node_changed(*task);
    for (const HistogramId id : ids) tell(&StoreObserver::histogram_changed, id);
}

void Store::set_task_title(NodeId process, std::string title) {
    resources_.set_title(process, std::move(title));
    node_changed(process);
}

void Store::identify_task(NodeId task, NodeId host, int system_id, int rank, ProgramRole role) {
    Node& node = resources_[task];
    node.host = host;
    node.system_id = system_id;
    node.rank = rank;
    node.role = role;
    node_changed(task);
}

void Store::set_task_state(NodeId task, wire_state state, Nanos time) {
    Node& node = resources_[task];
    retired_like(task).erase({node.life.length(), task});
    if (node.life == Span{}) node.life.begin = time;
    node.state = state;
    if (state == WIRE_RUNNING || state == WIRE_PAUSED) {
        node.life.end = forever;
        if (!living_.contains(task)) later_starts_.insert(time);
        living_.insert(task);
    } else {
        node.life.end = time;
        count_living(time);
        living_.erase(task);
    }
    node_changed(task);
}

// A daemon tells of all a tick's starts before its ends, so tasks that ran one after another are in living_ together.
void Store::count_living(Nanos time) {
    later_starts_.erase(later_starts_.begin(), later_starts_.upper_bound(time));
    most_living_ = std::max(most_living_, living_.size() - std::min(later_starts_.size(), living_.size()));
}

Store::Retired& Store::retired_like(NodeId task) {
    return resources_[task].parent == root::process ? retired_processes_ : retired_threads_;
}

bool Store::has_open_series(NodeId task) const {
    for (const auto& [name, thread] : resources_[task].children)
        if (has_open_series(thread)) return true;
    const auto found = task_histograms_.find(task);
    return living_.contains(task) ||
           (found != task_histograms_.end() && std::any_of(found->second.begin(), found->second.end(),
                                                           [&](HistogramId id) { return infos_[id].open_series; }));
}

NodeId Store::merged_node_for(NodeId task) {
    const Node& node = resources_[task];
    const NodeId into = resources_.child(
        node.parent, node.parent == root::process ? merged_process_name(resources_, task) : ended_name);
    resources_[into].host = node.host;
    resources_[into].role = node.role;
    return into;
}

void Store::retire(NodeId task) {
    if (living_.contains(task)) return;
    Retired& retired = retired_like(task);
    retired.insert({resources_[task].life.length(), task});
    while (retired.size() > ended_tasks_kept + most_living_) {
        const auto idle =
            std::find_if(retired.begin(), retired.end(), [&](auto& one) { return !has_open_series(one.second); });
        if (idle == retired.end()) return;
        merge_task(idle->second, merged_node_for(idle->second));
    }
}

void Store::merge_task(NodeId task, NodeId into) {
    while (!resources_[task].children.empty())
        merge_task(resources_[task].children.begin()->second, resources_.child(into, ended_name));
    if (resources_[into].state != WIRE_ENDED) {
        resources_[into].state = WIRE_ENDED;
        node_changed(into);
    }

    const auto merged = task_histograms_.extract(task);
    for (const HistogramId id : merged ? merged.mapped() : std::vector<HistogramId>()) {
        HistogramKey key = infos_[id];
        index_->ids.erase(id);
        key.focus[root::process] = into;
        const HistogramId sum = *histogram(key);
        const Nanos since = data(id).first_bucket() < 0 ? forever : data(id).first_bucket() * data(id).width();
        if (withheld_[id]) withhold(sum);
        for (Phase& phase : phases_) {
            if (withheld_[sum]) phase.histograms[id] = empty_histogram(key.metric, phase.width);
            phase.histograms[sum].merge(phase.histograms[id]);
            if (metrics[key.metric].kind == MetricKind::rate)
                measure_whole_buckets(phase.histograms[sum], phase.histograms[id],
                                      phase.span.overlap({0, latest_}).length());
            phase.histograms[id] = empty_histogram(key.metric, phase.width);
        }
        infos_[sum].marks |= infos_[id].marks;
        tell(&StoreObserver::histogram_merged, sum, since);
        tell(&StoreObserver::histogram_removing, id);
        infos_[id].serial = 0;
        unused_ids_.push_back(id);
    }
    tell(&StoreObserver::task_merging, task, into);
    stacks_.merge_task(task, into);
    samples_.merge_task(task, into);
    retired_like(task).erase({resources_[task].life.length(), task});
    resources_.remove(task);
}

} // namespace pleat

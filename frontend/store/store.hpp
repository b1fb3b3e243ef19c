#pragma once

#include "common/model/finding.hpp"
#include "common/model/histogram.hpp"
#include "frontend/store/kept_samples.hpp"
#include "frontend/store/notice_table.hpp"
#include "frontend/store/source_files.hpp"
#include "frontend/store/trace_tables.hpp"

#include <limits>
#include <memory>
#include <set>

// The store: all that is known of a run, in memory that does not grow with the run's length.
//
// Daemons, or a recording's reader, put data in. Reports, visis, the consultant and the recorder read it. Resources has
// the hierarchies, each Phase has a histogram for each metric and focus, and CallTree and KeptSamples have the stacks.
// Histograms fold, samples are thinned, and ended tasks are merged, which bounds all three.
//
// Rules:
// - Every change goes through a member function of Store, which tells the observers. Its parts are read-only outside.
// - The ids of histograms and nodes are used again. Whoever keeps one must observe its removal.
// - Times count from the run's start, and within a histogram from the start of its phase.
namespace pleat {

/// The id of one that was removed is used again.
using HistogramId = std::uint32_t;

constexpr Nanos forever = std::numeric_limits<Nanos>::max();

struct HistogramKey {
    MetricId metric = 0;
    FocusNodes focus = whole_program;

    bool operator==(const HistogramKey&) const = default;
};

struct HistogramInfo : HistogramKey {
    Marks marks : 8 = 0;
    std::uint32_t open_series : 24 = 0; ///< how many of the daemons' series add to it
    std::uint64_t serial = 0;           ///< never used again; 0 once removed
};

/// The mean value in these buckets; nothing if they have none.
std::optional<double> mean_of_buckets(const Histogram& histogram, int first, int last);

/// A stretch of the run with a grid of its own, whose time 0 is the phase's begin.
struct Phase {
    std::string name;
    Span span{0, forever};
    Nanos width = 0;
    std::vector<Histogram> histograms; ///< by HistogramId

    /// The bucket that holds a time of the run.
    int bucket_at(Nanos time) const {
        return static_cast<int>((std::max(std::min(time, span.end - 1), span.begin) - span.begin) / width);
    }
};

/// The histograms of a metric that fit a focus, which may hold `*` nodes.
struct Selection {
    MetricId metric = 0;
    Focus focus;
    std::string function; ///< if not empty, stands for the focus's procedure, as in --count
    /// If not empty, the focus as it was typed, which cannot be read until a daemon has declared its hierarchies.
    /// Such a selection has no histograms. See Store::read_typed_foci.
    std::string typed_focus;

    bool is_concrete() const { return function.empty() && typed_focus.empty() && !focus.has_wildcard(); }
    /// Whether it is I/O that the kernel counts in part, and probes only if it is asked for by name.
    bool can_be_withheld() const {
        return (metric == metric::io_ops || metric == metric::io_bytes) && function.empty() && focus.procedure.empty();
    }
    auto operator<=>(const Selection&) const = default;
};

struct ModuleRecord {
    std::string name;
    std::string file;
    std::string build_id;
    bool executable = false;

    auto operator<=>(const ModuleRecord&) const = default;
};

/// Told of every change to a store, as it happens. It must not change the store from these calls.
class StoreObserver {
public:
    virtual ~StoreObserver() = default;

    /// It is new, or newly part of a function's selection, or its marks or its whole past have changed.
    virtual void histogram_changed(HistogramId) {}
    /// It has taken over the data of an ended task's histogram, none of which is older than `since`.
    virtual void histogram_merged(HistogramId id, Nanos /*since*/) { histogram_changed(id); }
    virtual void histogram_removing(HistogramId) {}
    /// Its data is about to be dropped, and it gets another serial. histogram_changed() follows.
    virtual void histogram_emptying(HistogramId id) { histogram_removing(id); }
    /// Its process or thread is about to take another name. histogram_changed() follows.
    virtual void histogram_renaming(HistogramId) {}
    /// A metric or a hierarchy has been added, or the named selections have changed.
    virtual void names_changed() {}
    /// A node has appeared or changed, other than that of a procedure.
    virtual void node_changed(NodeId) {}
    /// A procedure or library has got its kind.
    virtual void code_kind_set(NodeId) {}
    /// What it held has gone to `into`.
    virtual void task_merging(NodeId /*task*/, NodeId /*into*/) {}
    /// `counted_for` names the same task and call, unless the call tree is full.
    virtual void stack_sampled(NodeId /*task*/, CallTree::Place /*counted_for*/, CallId, const ActivityTimes&) {}
    /// Any histogram may have new data within this span.
    virtual void data_arrived(Span) {}
    /// Store::complete() has moved on, or late data has come.
    virtual void advanced() {}
    virtual void folded(std::size_t /*phase*/) {}
    virtual void phase_started() {}
    /// The findings, facts, modules or notices have changed.
    virtual void notes_changed() {}
};

/// All that is known of a run, live or read from a recording.
class Store {
public:
    static constexpr std::size_t most_histograms = 1'000'000;
    static constexpr std::size_t most_phases = 256;
    /// Ended processes and threads that keep their own entries, beyond the most that ever ran at once.
    static constexpr std::size_t ended_tasks_kept = 500;

    Store(MetricCatalog catalog, int bin_count, Nanos first_width);
    ~Store();

    const int bins;
    const Nanos finest_width;
    const MetricCatalog& metrics = metrics_;
    const Resources& resources = resources_;
    const CallTree& stacks = stacks_;
    const KeptSamples& samples = samples_;
    const NodeLists& node_lists = node_lists_;
    const TraceTables& trace = trace_;
    const SourceFiles& sources = sources_;

    void observe(StoreObserver& observer) { observers_.push_back(&observer); }
    void forget(StoreObserver& observer) { std::erase(observers_, &observer); }

    // ---- The run ----

    const std::string& title() const { return title_; }
    void set_title(std::string title) { title_ = std::move(title); }
    bool traces_instructions() const { return traces_instructions_; }
    void set_traces_instructions(bool traces) { traces_instructions_ = traces; }
    /// What the user asked for at the start, in order.
    const std::vector<Selection>& named() const { return named_; }
    void set_named(std::vector<Selection> selections);
    /// Reads each typed focus among those, once the hierarchies are declared. Fails on one that cannot be measured.
    void read_typed_foci();

    // ---- Notes ----

    /// By subject (such as `Machine/HOST`) and key.
    using Facts = std::map<std::string, std::map<std::string, std::string>>;

    const std::set<ModuleRecord>& modules() const { return modules_; }
    /// A library also gets its node.
    void add_module(const ModuleRecord& module);
    const Facts& facts() const { return facts_; }
    void set_fact(const std::string& subject, const std::string& key, std::string value);
    const std::vector<std::string>& notices() const { return notices_; }
    /// As NoticeTable::add.
    void add_notice(const std::string& text, std::uint64_t times = 1);
    /// The most important first.
    const std::vector<Finding>& findings() const { return findings_; }
    const std::vector<SearchStep>& search() const { return search_; }
    void set_findings(std::vector<Finding> findings, std::vector<SearchStep> search);
    /// As SourceFiles::put.
    void keep_source(SourceFile file) { sources_.put(std::move(file)); }
    void add_trace_row(const std::string& machine, TraceRow row) { trace_.put(machine, std::move(row)); }

    // ---- Hierarchies. Those that add nodes also find them. ----

    const Hierarchies& hierarchies() const { return resources_.hierarchies(); }
    /// As Hierarchies::declare.
    void declare(const Hierarchy& hierarchy);
    NodeId add_node(NodeId parent, std::string_view name) { return resources_.child(parent, name); }
    NodeId add_path(NodeId root, const Path& path) { return resources_.intern(root, path); }
    std::vector<NodeId> add_nodes(const Refinement& refinement);
    RefinementId add_refinement(std::vector<NodeId> nodes) { return resources_.intern_refinement(std::move(nodes)); }
    FocusNodes add_focus(const Focus& focus) { return resources_.intern(focus); }
    NodeId add_host(std::string_view name, wire_state state);
    void describe_node(NodeId id, const NodeFacts& facts);
    /// Where hosts disagree, the first one's word counts, unless it has seen the procedure only inlined.
    void set_code_kind(NodeId procedure, CodeKind kind);

    // ---- Histograms ----

    /// Finds or adds it. Fails if the metric of that name has another kind or scale.
    MetricId add_metric(const Metric& metric);
    /// By id, including those removed.
    const std::vector<HistogramInfo>& infos() const { return infos_; }
    const Histogram& data(HistogramId id, std::size_t phase = 0) const { return phases_[phase].histograms[id]; }
    std::optional<HistogramId> find(const HistogramKey& key) const;
    /// Finds or creates it; nothing once there are too many.
    std::optional<HistogramId> histogram(const HistogramKey& key);
    std::string focus_name(HistogramId id) const { return resources_.name(resources_.focus(infos_[id].focus)); }
    void mark(HistogramId id, Marks marks);
    void unmark(HistogramId id, Marks marks);
    /// Drops its data in all phases. The caller goes on to mark it.
    void empty(HistogramId id);
    /// It takes no more amounts, as they would be only a part. What it has is dropped, unless that is known to be
    /// whole.
    void withhold(HistogramId id, bool past_is_whole = false);
    void stop_withholding(HistogramId id);

    bool selects(const Selection& selection, HistogramId id) const;
    std::vector<HistogramId> select(const Selection& selection) const;
    /// The procedures that each function pattern has turned out to name.
    const std::map<std::string, std::set<NodeId>>& resolutions() const { return resolutions_; }
    void resolve(const std::string& function, NodeId procedure);
    /// The same, for the procedure of a histogram that thereby joins the function's selections.
    void resolve_histogram(const std::string& function, HistogramId id);

    // ---- Data ----

    void series_opened(HistogramId id) { ++infos_[id].open_series; }
    void series_closed(HistogramId id) { --infos_[id].open_series; }
    /// Comes before the calls of add() for a span. Until advance() folds them, histograms may run past `bins`.
    void expect(Span span);
    void add(HistogramId id, Span span, std::int64_t amount) {
        if (withheld_[id]) return;
        phases_.front().histograms[id].add(span, amount);
        if (phases_.size() > 1) add_to_phases(id, span, amount);
    }
    /// The same for a distribution.
    void add(HistogramId id, Span span, const Distribution& values);
    /// A series that has only now been opened was zero throughout this span.
    void add_quiet_past(HistogramId id, Span quiet);

    /// Data up to this time is in, or is late.
    Nanos complete() const { return complete_; }
    void advance(Nanos time);
    /// No more data will come.
    bool ended() const { return ended_; }
    void end();

    // ---- Samples ----

    /// As CallTree::stack.
    CallId add_calls(std::span<const NodeId> procedures) { return stacks_.stack(procedures, resources_); }
    /// Adds to the call tree's totals, for the phase that was going on at `time`.
    void add_stack(NodeId task, CallId call, const SampledTimes& times, Nanos time);
    NodeListId add_node_list(std::span<const NodeId> nodes) { return node_lists_.number(nodes); }
    /// As KeptSamples::add.
    void keep_sample(NodeId task, CallId call, wire_activity activity, Span tick, Nanos time, double squares,
                     NodeListId nodes = no_nodes) {
        samples_.add(task, call, activity, tick, time, squares, nodes);
    }
    void set_sample_budget(std::size_t bytes) { samples_.set_budget(bytes); }
    /// Not so for a recording from before samples were kept, or one that was read without them.
    bool has_sample_times() const { return has_sample_times_; }

    // ---- Phases. The first is the whole run. ----

    const std::vector<Phase>& phases() const { return phases_; }
    void start_phase(std::string name, Nanos begin);

    // ---- For a run that has ended, before anything observes the store: reading it, and cutting it down ----

    /// Folds the phase to `width`.
    void widen(std::size_t phase, Nanos width);
    /// Replaces buckets.
    void assign(std::size_t phase, HistogramId id, const Slice& slice);
    void restore_node_lists(NodeLists lists) { node_lists_ = std::move(lists); }
    void restore_stacks(CallTree tree) { stacks_ = std::move(tree); }
    /// Nothing if their times are not known.
    void restore_samples(std::optional<KeptSamples> kept);
    void restore_notices(std::vector<std::string> lines) { notices_ = std::move(lines); }

    /// The most that a total can be off because the stretch begins or ends within a bucket.
    struct CutError {
        double bound = 0;
        bool was_exact = false;
    };
    /// The part of the run that it holds. See limit_to_stretch().
    Span stretch() const { return stretch_; }
    bool is_limited() const { return stretch_ != Span{0, forever}; }
    /// Drops the phases, and the findings outside the stretch. The caller cuts the histograms and the stacks.
    void set_stretch(Span stretch);
    std::optional<CutError> cut_error(HistogramId id) const;
    void set_cut_error(HistogramId id, CutError error);
    void replace_stack_times(CallTree::Times times) { stacks_.replace_times(std::move(times)); }

    // ---- Processes and threads ----

    /// The node of a task that is heard of at this time. One that had its name and id long ago is merged away first.
    NodeId task_named(const Path& path, Nanos time);
    /// Its histograms go on, and its former names still lead to it.
    void rename_task(const Path& path, const std::string& name);
    void set_task_title(NodeId process, std::string title);
    void identify_task(NodeId task, NodeId host, int system_id, int rank, ProgramRole role = ProgramRole::ordinary);
    void set_task_state(NodeId task, wire_state state, Nanos time);
    /// No more will be heard of this ended task, so it may be merged with others, the shortest-lived first.
    void retire(NodeId task);

private:
    struct Index;

    template <class... Parameters>
    void tell(void (StoreObserver::*event)(Parameters...), std::type_identity_t<Parameters>... arguments) {
        for (StoreObserver* observer : observers_) (observer->*event)(arguments...);
    }
    void node_changed(NodeId id) { tell(&StoreObserver::node_changed, id); }
    void notes_changed() { tell(&StoreObserver::notes_changed); }
    Histogram empty_histogram(MetricId metric, Nanos width) const;
    void add_to_phases(HistogramId id, Span span, std::int64_t amount);
    void fold(std::size_t phase);
    bool fold_to_fit(Nanos time, int buckets);
    using Retired = std::set<std::pair<Nanos, NodeId>>;

    Retired& retired_like(NodeId task);
    /// Called just before each task's end, which is when the number is at a peak.
    void count_living(Nanos time);
    bool has_open_series(NodeId task) const;
    /// With those of its threads.
    std::vector<HistogramId> histograms_of(NodeId task) const;
    NodeId merged_node_for(NodeId task);
    void merge_task(NodeId task, NodeId into);

    std::vector<StoreObserver*> observers_;
    MetricCatalog metrics_;
    Resources resources_;
    CallTree stacks_;
    KeptSamples samples_;
    NodeLists node_lists_;
    bool has_sample_times_ = true;
    TraceTables trace_;
    SourceFiles sources_;

    std::string title_;
    bool traces_instructions_ = false;
    std::vector<Selection> named_;
    Span stretch_{0, forever};
    std::unordered_map<HistogramId, CutError> cut_errors_;

    std::set<ModuleRecord> modules_;
    Facts facts_;
    std::vector<std::string> notices_;
    NoticeTable notice_table_{notices_};
    std::vector<Finding> findings_;
    std::vector<SearchStep> search_;

    std::vector<HistogramInfo> infos_;
    std::vector<bool> withheld_; ///< a copy of that mark, which saves add() a cache miss on the infos
    std::unique_ptr<Index> index_;
    std::vector<HistogramId> unused_ids_;
    std::uint64_t last_serial_ = 0;
    std::map<std::string, std::set<NodeId>> resolutions_;
    std::vector<Phase> phases_;
    Nanos complete_ = 0;
    Nanos latest_ = 0; ///< the end of the newest data
    bool ended_ = false;

    std::unordered_map<NodeId, std::vector<HistogramId>> task_histograms_;
    std::set<NodeId> living_;
    std::multiset<Nanos> later_starts_; ///< of the living tasks that began after every end so far
    std::size_t most_living_ = 0;
    /// By the length of life. Each kind has its own limit, or processes, which have more histograms, would slowly
    /// take the threads' places.
    Retired retired_processes_, retired_threads_;
};

} // namespace pleat

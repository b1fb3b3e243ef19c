#pragma once

#include "common/finding.hpp"
#include "common/histogram.hpp"
#include "frontend/store/kept_samples.hpp"
#include "frontend/store/trace_tables.hpp"

#include <limits>
#include <memory>
#include <set>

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
    Marks marks = 0;
    std::uint32_t feeds = 0;  ///< the daemons' open series that add to it
    std::uint64_t serial = 0; ///< never used again; 0 once removed
};

/// The mean value over the time measured in these buckets; nothing if there is none.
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

    bool is_concrete() const { return function.empty() && !focus.has_wildcard(); }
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
    /// A machine, process, thread or library has appeared or changed.
    virtual void node_changed(NodeId) {}
    /// What it held has gone to `heir`.
    virtual void task_merging(NodeId /*task*/, NodeId /*heir*/) {}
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

/// All that is known of a run, live or read from a recording. Times count from the run's start.
class Store {
public:
    static constexpr std::size_t most_histograms = 1'000'000;
    static constexpr std::size_t most_phases = 256;
    /// Ended processes and threads that keep their own entries, beyond the most that ever ran at once.
    static constexpr std::size_t ended_tasks_kept = 500;

    Store(MetricCatalog catalog, int bin_count, Nanos first_width);
    ~Store();

    const MetricCatalog metrics;
    const int bins;
    const Nanos finest_width;
    std::string title;
    bool opcodes = false; ///< the Opcode hierarchy is defined
    Resources resources;
    CallTree stacks;
    KeptSamples samples;
    /// Not so for a recording from before samples were kept, or one that was read without them.
    bool has_sample_times = true;
    TraceTables trace;
    /// What the user asked for at the start, in order.
    std::vector<Selection> named;

    /// The part of the run that it holds. See limit_to_stretch().
    Span stretch{0, forever};
    bool is_limited() const { return stretch != Span{0, forever}; }
    /// The most that a total can be off because the stretch begins or ends within a bucket.
    struct CutError {
        double bound = 0;
        bool was_exact = false;
    };
    std::unordered_map<HistogramId, CutError> cut_errors;

    // Whoever changes one of these calls notes_changed().
    std::set<ModuleRecord> modules;
    /// Anything else worth recording, by subject (such as `Machine/HOST`) and key.
    std::map<std::string, std::map<std::string, std::string>> facts;
    std::vector<std::string> notices;
    std::vector<Finding> findings; ///< most important first
    std::vector<SearchStep> search;
    void notes_changed();

    void observe(StoreObserver& observer) { observers_.push_back(&observer); }
    void forget(StoreObserver& observer) { std::erase(observers_, &observer); }

    // ---- Histograms ----

    /// By id, including those removed.
    const std::vector<HistogramInfo>& infos() const { return infos_; }
    const Histogram& data(HistogramId id, std::size_t phase = 0) const { return phases_[phase].histograms[id]; }
    std::optional<HistogramId> find(const HistogramKey& key) const;
    /// Finds or creates it; nothing once there are too many.
    std::optional<HistogramId> histogram(const HistogramKey& key);
    std::string focus_name(HistogramId id) const { return resources.focus(infos_[id].focus).name(opcodes); }
    void mark(HistogramId id, Marks marks);
    void unmark(HistogramId id, Marks marks);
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

    void open_feed(HistogramId id) { ++infos_[id].feeds; }
    void close_feed(HistogramId id) { --infos_[id].feeds; }
    /// Comes before the calls of add() for a span. Until advance() folds them, histograms may run past `bins`.
    void expect(Span span);
    void add(HistogramId id, Span span, std::int64_t amount) {
        if (withheld_[id]) return;
        phases_.front().histograms[id].add(span, amount);
        if (phases_.size() > 1) add_to_phases(id, span, amount);
    }
    /// A series that has only now been opened was zero throughout this span.
    void add_quiet_past(HistogramId id, Span quiet);
    /// It counts for the phase that was going on at `time`.
    void add_stack(NodeId task, CallId call, const SampledTimes& times, Nanos time);

    /// Data up to this time is in, or is late.
    Nanos complete() const { return complete_; }
    void advance(Nanos time);
    /// No more data will come.
    bool ended() const { return ended_; }
    void end();

    // ---- Phases. The first is the whole run. ----

    const std::vector<Phase>& phases() const { return phases_; }
    void start_phase(std::string name, Nanos begin);
    /// Only before anything observes the store.
    void forget_phases() { phases_.resize(1); }
    /// For reading a recording: folds the phase to `width`, and replaces buckets.
    void widen(std::size_t phase, Nanos width);
    void assign(std::size_t phase, HistogramId id, const Slice& slice);

    // ---- Machines, processes and threads ----

    void node_changed(NodeId id);
    /// The node of a task that is heard of at this time. One that had its name and id long ago is merged away first.
    NodeId task_named(const Path& path, Nanos time);
    /// Its histograms go on, and its former names still lead to it.
    void rename_task(const Path& path, const std::string& name);
    void set_task_state(NodeId task, wire_state state, Nanos time);
    /// No more will be heard of this ended task, so it may be merged with others, the shortest-lived first.
    void retire(NodeId task);

private:
    struct Index;

    template <class... Parameters>
    void tell(void (StoreObserver::*event)(Parameters...), std::type_identity_t<Parameters>... arguments) {
        for (StoreObserver* observer : observers_) (observer->*event)(arguments...);
    }
    Histogram empty_histogram(MetricId metric, Nanos width) const;
    void add_to_phases(HistogramId id, Span span, std::int64_t amount);
    void fold(std::size_t phase);
    bool fold_to_fit(Nanos time, int buckets);
    using Retired = std::set<std::pair<Nanos, NodeId>>;

    Retired& retired_like(NodeId task);
    /// Called just before each task's end, which is when the number is at a peak.
    void count_living(Nanos time);
    bool is_fed(NodeId task) const;
    /// With those of its threads.
    std::vector<HistogramId> histograms_of(NodeId task) const;
    NodeId heir_of(NodeId task);
    void merge_task(NodeId task, NodeId heir);

    std::vector<StoreObserver*> observers_;
    std::vector<HistogramInfo> infos_;
    std::vector<bool> withheld_; ///< as in the infos, which add() would have to wait for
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

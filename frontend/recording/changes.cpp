#include "frontend/recording/changes.hpp"

#include "frontend/recording/format.hpp"

#include <utility>

namespace pleat {
namespace {

constexpr std::size_t row_size = 1 << 20;
// These two count a log's words: the waste that is worth a sweep, and what a save sweeps in about 10 ms.
constexpr std::size_t least_waste = 1000;
constexpr std::size_t sweep_step = 2'000'000;

std::size_t words_needed(const Phase& phase) {
    std::size_t words = 0;
    for (const Histogram& histogram : phase.histograms)
        if (const int first = histogram.first_bucket(); first >= 0) words += 2 + histogram.last_bucket() - first;
    return words;
}

/// Turns one phase's buckets into rows of `slices`.
class SliceRows {
public:
    SliceRows(const Store& store, std::size_t phase, Statements& batch, std::int64_t& last_row)
        : store_(store), index_(phase), phase_(store.phases()[phase]), batch_(batch), last_row_(last_row) {}

    /// Adds a histogram's buckets from `first` on. Returns the number of words that this takes.
    std::size_t add(HistogramId id, int first) {
        recording::prefetch_after(phase_.histograms, id);
        const Histogram& histogram = phase_.histograms[id];
        const int last = std::min(histogram.last_bucket(), store_.bins - 1);
        first = std::max(first, histogram.first_bucket());
        if (last < first) return 0;
        histogram.copy_slice(first, last, slice_);
        encoder_.add(store_.infos()[id].serial, slice_);
        if (encoder_.size() >= row_size) end_row();
        return 1 + slice_.words.size();
    }

    void end_row() {
        if (encoder_.size() == 0) return;
        std::string data = encoder_.take();
        const std::uint32_t checksum = recording::checksum(data);
        ++last_row_;
        batch_.add("INSERT OR REPLACE INTO slices VALUES(?, ?, ?, ?, ?)", last_row_, index_, phase_.width, checksum,
                   Statements::Blob{std::move(data)});
    }

private:
    const Store& store_;
    std::size_t index_;
    const Phase& phase_;
    Statements& batch_;
    std::int64_t& last_row_;
    recording::SliceEncoder encoder_;
    Slice slice_;
};

} // namespace

RecordingChanges::RecordingChanges(Store& store) : store_(store) {
    describe_run();
    store_.observe(*this);
}

RecordingChanges::~RecordingChanges() { store_.forget(*this); }

void RecordingChanges::histogram_merged(HistogramId id, Nanos since) {
    changed_since_.resize(store_.infos().size(), forever);
    // Its marks may have changed in any case.
    changed_since_[id] = std::min({changed_since_[id], since, store_.complete()});
}

void RecordingChanges::histogram_removing(HistogramId id) {
    if (id < changed_since_.size()) changed_since_[id] = forever;
    if (const std::uint64_t serial = store_.infos()[id].serial; serial <= saved_serial_)
        removed_histograms_.push_back(serial);
}

void RecordingChanges::task_merging(NodeId task, NodeId into) {
    changed_nodes_.erase(task);
    for (const CallTree::Place& place : store_.stacks.places_of(task)) {
        changed_stacks_.erase(place);
        changed_stacks_.insert({into, place.phase, place.call});
    }
    if (saved_nodes_.erase(task)) removed_tasks_.push_back(task);
}

void RecordingChanges::stack_sampled(NodeId, CallTree::Place counted_for, CallId, const ActivityTimes&) {
    changed_stacks_.insert(counted_for);
}

// A reader folds what it has read so far, so only the buckets that ran past the old grid are still to be saved.
void RecordingChanges::folded(std::size_t phase) {
    const Phase& grid = store_.phases()[phase];
    stale_from_ = std::min(stale_from_, grid.span.begin + grid.width / 2 * store_.bins);
    if (phase < logs_.size()) logs_[phase].needed = 0;
}

Statements RecordingChanges::take() {
    for (const NodeId task : std::exchange(removed_tasks_, {})) {
        batch_.add("DELETE FROM resources WHERE id = ?", task);
        batch_.add("DELETE FROM stacks WHERE task = ?", task);
    }
    for (const NodeId id : std::exchange(changed_nodes_, {})) save_node(id);
    if (names_stale_) save_names();
    save_refinements();
    save_histograms();
    save_resolutions();
    save_stacks();
    save_samples();
    save_trace();
    save_sources();
    if (notes_stale_) save_notes();
    batch_.add("UPDATE run SET title = ?, traces_instructions = ?, finished = ?", store_.title(),
               store_.traces_instructions(), store_.ended());
    return std::exchange(batch_, {});
}

/// Writes what never changes, and notes all that the store already holds as changed.
void RecordingChanges::describe_run() {
    batch_.add("INSERT INTO run VALUES('', ?, ?, 0, 0, '" PLEAT_VERSION "')", store_.bins, store_.finest_width);

    const Resources& resources = store_.resources;
    for (NodeId node = root::count; node < resources.size(); ++node)
        if (resources.exists(node) && !resources.is_root(node) &&
            (resources.root_of(node) != root::procedure || resources[node].library))
            changed_nodes_.insert(node);
    for (HistogramId histogram = 0; histogram < store_.infos().size(); ++histogram)
        if (store_.infos()[histogram].serial != 0) histogram_changed(histogram);
    for (const auto& [place, times] : store_.stacks.times()) changed_stacks_.insert(place);
}

void RecordingChanges::save_names() {
    names_stale_ = false;
    for (const char* emptying :
         {"DELETE FROM metrics", "DELETE FROM hierarchies", "DELETE FROM hierarchy_metrics", "DELETE FROM named"})
        batch_.add(emptying);
    for (const Metric& metric : store_.metrics.all())
        batch_.add("INSERT INTO metrics VALUES(?, ?, ?, ?, ?, ?)", &metric - store_.metrics.all().data(), metric.name,
                   metric.units, metric.help, metric.kind, metric.scale);
    for (const Hierarchy& hierarchy : store_.hierarchies().all()) {
        const NodeId top = store_.resources.root_named(hierarchy.name);
        batch_.add("INSERT INTO hierarchies VALUES(?, ?, ?, ?, ?, ?, ?)", top, hierarchy.name, hierarchy.flat,
                   hierarchy.always_named, hierarchy.why_unmeasured, hierarchy.sampled, hierarchy.of_files);
        for (const std::string& metric : hierarchy.metrics)
            batch_.add("INSERT INTO hierarchy_metrics VALUES(?, ?)", top, metric);
    }
    for (const Selection& selection : store_.named())
        if (selection.typed_focus.empty())
            batch_.add("INSERT INTO named VALUES(?, ?, ?)", selection.metric, store_.resources.name(selection.focus),
                       selection.function);
}

void RecordingChanges::save_refinements() {
    for (; saved_refinements_ < store_.resources.refinement_count(); ++saved_refinements_) {
        for (const NodeId node : store_.resources.refinement(saved_refinements_)) {
            need_node(node);
            batch_.add("INSERT INTO refinements VALUES(?, ?)", saved_refinements_, node);
        }
    }
}

void RecordingChanges::save_node(NodeId id) {
    const Node& node = store_.resources[id];
    saved_nodes_.insert(id);
    need_node(node.parent);
    need_node(node.host);
    batch_.add("INSERT OR REPLACE INTO resources VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", id, node.parent,
               node.name, node.host, node.system_id, node.rank, node.state, node.library, node.life.begin,
               node.life.end, store_.resources.depth(id), node.code.pack(), static_cast<int>(node.role),
               store_.resources.title(id));
}

/// Of a program's many procedures, only those that something refers to are recorded.
void RecordingChanges::need_node(NodeId id) {
    if (!store_.resources.is_root(id) && !saved_nodes_.contains(id)) save_node(id);
}

void RecordingChanges::save_histograms() {
    for (const std::uint64_t serial : std::exchange(removed_histograms_, {}))
        batch_.add("DELETE FROM histograms WHERE id = ?", serial);
    for (HistogramId id = 0; id < changed_since_.size(); ++id) {
        if (changed_since_[id] == forever) continue;
        const HistogramInfo& info = store_.infos()[id];
        for (const NodeId node : info.focus.basic) need_node(node);
        const auto [machine, process, procedure] = info.focus.basic;
        batch_.add("INSERT OR REPLACE INTO histograms VALUES(?, ?, ?, ?, ?, ?, ?)", info.serial, info.metric, machine,
                   process, procedure, info.focus.refinement, info.marks);
        saved_serial_ = std::max(saved_serial_, info.serial);
    }

    for (std::size_t index = 0; index < store_.phases().size(); ++index) {
        const Phase& phase = store_.phases()[index];
        if (index == logs_.size()) {
            batch_.add("INSERT OR REPLACE INTO phases VALUES(?, ?, ?)", index, phase.name, phase.span.begin);
            logs_.emplace_back();
        }
        save_slices(index);
    }
    changed_since_ = std::vector<Nanos>();
    stale_from_ = forever;
}

void RecordingChanges::save_resolutions() {
    std::size_t resolutions = 0;
    for (const auto& [function, procedures] : store_.resolutions()) resolutions += procedures.size();
    if (saved_resolutions_ == resolutions) return;
    saved_resolutions_ = resolutions;
    batch_.add("DELETE FROM resolutions");
    for (const auto& [function, procedures] : store_.resolutions())
        for (const NodeId procedure : procedures) {
            need_node(procedure);
            batch_.add("INSERT INTO resolutions VALUES(?, ?)", function, procedure);
        }
}

void RecordingChanges::save_slices(std::size_t index) {
    const Phase& phase = store_.phases()[index];
    const std::size_t histograms = phase.histograms.size();
    Log& log = logs_[index];
    // SQLite never shrinks the file, so its size is the peak of all phases' logs together. Past phases' logs grow too,
    // as ended tasks are merged. Allowing each only a little waste keeps that peak from creeping up.
    const auto is_wasteful = [&] { return !log.sweep && log.words > log.needed + log.needed / 4 + least_waste; };
    if (is_wasteful()) log.needed = words_needed(phase);
    if (is_wasteful()) log = {0, log.needed, Log::Sweep{saved_rows_ + 1}};

    SliceRows rows(store_, index, batch_, saved_rows_);
    std::size_t news = 0, swept = 0;
    const bool stale = stale_from_ < phase.span.end;
    const int first_stale = phase.bucket_at(stale_from_);
    for (HistogramId id = 0; id < (stale ? histograms : changed_since_.size()); ++id) {
        if (id < changed_since_.size() && changed_since_[id] < std::min(stale_from_, phase.span.end))
            news += rows.add(id, phase.bucket_at(changed_since_[id]));
        else if (stale)
            news += rows.add(id, first_stale);
    }
    // A sweep must outrun the log's growth.
    while (log.sweep && log.sweep->next < histograms && swept < sweep_step + 4 * news)
        swept += rows.add(log.sweep->next++, 0);
    rows.end_row();
    log.words += news + swept;
    if (log.sweep && log.sweep->next == histograms) {
        batch_.add("DELETE FROM slices WHERE phase = ? AND id < ?", index, log.sweep->first_row);
        log.sweep.reset();
    }
}

void RecordingChanges::save_stacks() {
    const CallTree& tree = store_.stacks;
    for (; saved_calls_ < tree.calls().size(); ++saved_calls_) {
        const CallTree::Call& call = tree.calls()[saved_calls_];
        need_node(call.procedure);
        batch_.add("INSERT OR REPLACE INTO calls VALUES(?, ?, ?, ?)", saved_calls_, call.parent, call.procedure,
                   call.inlined);
    }
    for (const CallTree::Place& place : std::exchange(changed_stacks_, {})) {
        const SampledTimes& times = tree.times().at(place);
        need_node(place.task);
        batch_.add("INSERT OR REPLACE INTO stacks VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", place.task,
                   place.phase, place.call, times[WIRE_COMPUTING], times[WIRE_SYNC_WAIT], times[WIRE_SYNC_SPIN],
                   times[WIRE_IO_WAIT], times[WIRE_IDLE], times.squares[WIRE_COMPUTING], times.squares[WIRE_SYNC_WAIT],
                   times.squares[WIRE_SYNC_SPIN], times.squares[WIRE_IO_WAIT], times.squares[WIRE_IDLE]);
    }
}

void RecordingChanges::save_samples() {
    for (; saved_node_lists_ < store_.node_lists.entries().size(); ++saved_node_lists_) {
        const auto [rest, last] = store_.node_lists.entries()[saved_node_lists_];
        need_node(last);
        batch_.add("INSERT INTO node_lists VALUES(?, ?, ?)", saved_node_lists_, rest, last);
    }
    const KeptSamples& samples = store_.samples;
    if (saved_generation_ != samples.generation()) {
        batch_.add("DELETE FROM samples");
        batch_.add("DELETE FROM sample_owners");
        saved_generation_ = samples.generation();
        saved_samples_ = {};
        saved_owners_.clear();
    }
    saved_owners_.resize(samples.owners().size(), root::machine); // which is no task
    for (std::size_t owner = 0; owner < saved_owners_.size(); ++owner) {
        if (saved_owners_[owner] == samples.owners()[owner]) continue;
        saved_owners_[owner] = samples.owners()[owner];
        need_node(saved_owners_[owner]);
        batch_.add("INSERT OR REPLACE INTO sample_owners VALUES(?, ?)", owner, saved_owners_[owner]);
    }
    for (std::size_t activity = 0; activity < saved_samples_.size(); ++activity) {
        const KeptSamples::Pool& pool = samples.pool(activity);
        if (saved_samples_[activity] == pool.samples.size()) continue;
        for (std::size_t block = saved_samples_[activity] / KeptSamples::block_size; block < pool.blocks.size();
             ++block) {
            std::string data = recording::encode_samples(pool, block);
            const std::uint32_t checksum = recording::checksum(data);
            batch_.add("INSERT OR REPLACE INTO samples VALUES(?, ?, ?, ?, ?)", activity, block, double{pool.threshold},
                       checksum, Statements::Blob{std::move(data)});
        }
        saved_samples_[activity] = pool.samples.size();
    }
}

void RecordingChanges::save_trace() {
    for (const auto* entry : store_.trace.changed_since(saved_trace_))
        batch_.add("INSERT OR REPLACE INTO trace VALUES(?, ?, ?, ?, ?, ?)", entry->table, entry->machine, entry->key,
                   entry->value, entry->text, entry->place);
    saved_trace_ = store_.trace.revision();
}

void RecordingChanges::save_sources() {
    for (const auto& [name, entry] : store_.sources.entries())
        if (entry.revision > saved_sources_)
            batch_.add("INSERT OR REPLACE INTO sources VALUES(?, ?, ?)", name, entry.bytes,
                       Statements::Blob{recording::deflated(entry.file.pack())});
    saved_sources_ = store_.sources.revision();
}

/// There can be thousands, of which one has a new count.
void RecordingChanges::save_notices() {
    saved_notices_.resize(store_.notices().size());
    for (std::size_t row = 0; row < saved_notices_.size(); ++row) {
        if (saved_notices_[row] == store_.notices()[row]) continue;
        saved_notices_[row] = store_.notices()[row];
        batch_.add("INSERT OR REPLACE INTO notices(rowid, text) VALUES(?, ?)", row + 1, saved_notices_[row]);
    }
}

void RecordingChanges::save_notes() {
    notes_stale_ = false;
    for (const char* emptying : {"DELETE FROM modules", "DELETE FROM facts", "DELETE FROM findings",
                                 "DELETE FROM search", "DELETE FROM evidence"})
        batch_.add(emptying);
    for (const ModuleRecord& module : store_.modules())
        batch_.add("INSERT INTO modules VALUES(?, ?, ?, ?)", module.name, module.file, module.build_id,
                   module.executable);
    for (const auto& [subject, facts] : store_.facts())
        for (const auto& [key, value] : facts) batch_.add("INSERT INTO facts VALUES(?, ?, ?)", subject, key, value);
    save_notices();

    const auto save_evidence = [&](bool in_search, std::size_t owner, const std::vector<Evidence>& all) {
        for (const Evidence& evidence : all)
            batch_.add("INSERT INTO evidence VALUES(?, ?, ?, ?)", in_search, owner, evidence.metric,
                       store_.resources.name(evidence.focus));
    };
    for (const Finding& finding : store_.findings()) {
        batch_.add("INSERT INTO findings VALUES(?, ?, ?, ?, ?, ?, ?)", finding.hypothesis,
                   store_.resources.name(finding.focus), finding.share, finding.at, finding.span.begin,
                   finding.span.end, finding.text);
        save_evidence(false, &finding - store_.findings().data(), finding.evidence);
    }
    for (const SearchStep& step : store_.search()) {
        batch_.add("INSERT INTO search VALUES(?, ?, ?, ?, ?)", step.parent, step.hypothesis,
                   store_.resources.name(step.focus), step.verdict, step.share);
        save_evidence(true, &step - store_.search().data(), step.evidence);
    }
}

} // namespace pleat

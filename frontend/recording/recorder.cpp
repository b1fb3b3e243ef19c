#include "frontend/recording/recorder.hpp"

#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "frontend/recording/format.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <utility>

namespace pleat {
namespace {

constexpr std::size_t row_size = 1 << 20;
constexpr std::size_t least_waste = 256 << 10;
constexpr int final_patience_ms = 10'000;

/// A journal belongs to its file, and would otherwise be applied to the new one.
void move_aside(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
        fail("cannot record to {}: it is not a regular file. Name another with -o", path);
    std::string aside;
    for (int number = 1; aside.empty() || lstat(aside.c_str(), &status) == 0; ++number)
        aside = fmt::format("{}.{}", path, number);
    if (rename(path.c_str(), aside.c_str()) != 0) fail_errno("cannot rename {} to {}", path, aside);
    rename((path + "-journal").c_str(), (aside + "-journal").c_str());
}

void create_file(const std::string& path) {
    while (!Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) {
        if (errno != EEXIST) fail("cannot record to {}: {}. Name another file with -o", path, std::strerror(errno));
        move_aside(path);
    }
}

} // namespace

Recorder::Recorder(Store& store, std::string path) : store_(store), path_(std::move(path)) {
    create_file(path_);
    try {
        database_ = std::make_unique<Database>(path_, final_patience_ms);
        // Waiting for the disk guards only against a crash of the machine, and would hold up the visis.
        database_->run_script(fmt::format("PRAGMA synchronous = OFF; BEGIN;"
                                          "PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                          recording::application_id, recording::format, recording::schema)
                                  .c_str());
    } catch (const Error& error) {
        discard();
        fail("cannot record to {}: {}. Name another file with -o", path_, error.what());
    }
    try {
        save();
    } catch (const Error&) {
        discard();
        throw;
    }
    database_->set_patience(0);
    store_.observe(*this);
}

Recorder::~Recorder() { store_.forget(*this); }

void Recorder::discard() {
    database_.reset();
    unlink(path_.c_str());
}

void Recorder::histogram_changed(HistogramId id) {
    changed_histograms_.resize(store_.infos().size());
    changed_histograms_[id] = true;
}

void Recorder::histogram_removing(HistogramId id) {
    if (id < changed_histograms_.size()) changed_histograms_[id] = false;
    if (intact_) removed_histograms_.push_back(store_.infos()[id].serial);
}

void Recorder::task_merging(NodeId task, NodeId heir) {
    changed_nodes_.erase(task);
    for (const CallTree::Place& place : store_.stacks.places_of(task)) {
        changed_stacks_.erase(place);
        changed_stacks_.insert({heir, place.phase, place.call});
    }
    if (saved_nodes_.erase(task)) removed_tasks_.push_back(task);
}

void Recorder::stack_sampled(NodeId, CallTree::Place counted_for, CallId, const ActivityTimes&) {
    changed_stacks_.insert(counted_for);
}

void Recorder::folded(std::size_t phase) {
    if (phase < logs_.size()) logs_[phase].fresh_buckets = 0;
}

void Recorder::save() {
    try {
        if (store_.ended()) database_->set_patience(final_patience_ms);
        database_->begin();
        if (!std::exchange(intact_, true)) start_over();
        for (const NodeId task : std::exchange(removed_tasks_, {})) {
            database_->run("DELETE FROM resources WHERE id = ?", task);
            database_->run("DELETE FROM stacks WHERE task = ?", task);
        }
        for (const NodeId id : std::exchange(changed_nodes_, {})) save_node(id);
        save_histograms();
        save_stacks();
        save_trace();
        if (std::exchange(notes_stale_, false)) save_notes();
        database_->run("UPDATE run SET title = ?, opcodes = ?, finished = ?", store_.title, store_.opcodes,
                       store_.ended());
        if (!database_->commit() && store_.ended()) fail("another program keeps it locked");
    } catch (const Error& error) {
        intact_ = false;
        database_->roll_back();
        fail("cannot write the recording {}: {}", path_, error.what());
    }
}

void Recorder::start_over() {
    database_->run_script("DELETE FROM run; DELETE FROM metrics; DELETE FROM resources; DELETE FROM histograms;"
                          "DELETE FROM phases; DELETE FROM calls; DELETE FROM stacks; DELETE FROM named;"
                          "DELETE FROM resolutions");
    database_->run("INSERT INTO run VALUES('', ?, ?, 0, 0, '" PLEAT_VERSION "')", store_.bins, store_.finest_width);
    MetricId id = 0;
    for (const Metric& metric : store_.metrics.all())
        database_->run("INSERT INTO metrics VALUES(?, ?, ?, ?, ?, ?)", id++, metric.name, metric.units, metric.help,
                       metric.kind == MetricKind::level, metric.scale);
    for (const Selection& selection : store_.named)
        database_->run("INSERT INTO named VALUES(?, ?, ?)", selection.metric, selection.focus.name(),
                       selection.function);

    saved_nodes_.clear();
    saved_calls_ = 1;
    saved_resolutions_ = 0;
    saved_trace_ = 0;
    logs_.clear();
    notes_stale_ = true;
    const Resources& resources = store_.resources;
    for (NodeId node = root::count; node < resources.size(); ++node)
        if (resources.exists(node) && (resources.root_of(node) != root::procedure || resources[node].library))
            changed_nodes_.insert(node);
    for (HistogramId histogram = 0; histogram < store_.infos().size(); ++histogram)
        if (store_.infos()[histogram].serial != 0) histogram_changed(histogram);
    for (const auto& [place, times] : store_.stacks.times()) changed_stacks_.insert(place);
}

void Recorder::save_node(NodeId id) {
    const Node& node = store_.resources[id];
    saved_nodes_.insert(id);
    need_node(node.parent);
    need_node(node.host);
    database_->run("INSERT OR REPLACE INTO resources VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", id, node.parent, node.name,
                   node.host, node.system_id, node.rank, node.state, node.library, node.life.begin, node.life.end);
}

/// Of a program's many procedures, only those that something refers to are recorded.
void Recorder::need_node(NodeId id) {
    if (id >= root::count && !saved_nodes_.contains(id)) save_node(id);
}

void Recorder::save_histograms() {
    for (const std::uint64_t serial : std::exchange(removed_histograms_, {}))
        database_->run("DELETE FROM histograms WHERE id = ?", serial);
    for (HistogramId id = 0; id < changed_histograms_.size(); ++id) {
        if (!changed_histograms_[id]) continue;
        const HistogramInfo& info = store_.infos()[id];
        for (const NodeId node : info.focus) need_node(node);
        const auto [machine, process, procedure, opcode] = info.focus;
        database_->run("INSERT OR REPLACE INTO histograms VALUES(?, ?, ?, ?, ?, ?, ?)", info.serial, info.metric,
                       machine, process, procedure, opcode, info.marks);
    }

    std::size_t resolutions = 0;
    for (const auto& [function, procedures] : store_.resolutions()) resolutions += procedures.size();
    if (std::exchange(saved_resolutions_, resolutions) != resolutions) {
        database_->run("DELETE FROM resolutions");
        for (const auto& [function, procedures] : store_.resolutions())
            for (const NodeId procedure : procedures) {
                need_node(procedure);
                database_->run("INSERT INTO resolutions VALUES(?, ?)", function, procedure);
            }
    }

    for (std::size_t index = 0; index < store_.phases().size(); ++index) {
        const Phase& phase = store_.phases()[index];
        if (index == logs_.size()) {
            database_->run("INSERT INTO phases VALUES(?, ?, ?)", index, phase.name, phase.span.begin);
            logs_.emplace_back();
        }
        save_slices(index);
    }
    changed_histograms_.clear();
    stale_from_ = forever;
}

void Recorder::save_slices(std::size_t index) {
    const Phase& phase = store_.phases()[index];
    Log& log = logs_[index];
    // Growth that comes of new buckets is no waste.
    const auto buckets = static_cast<std::size_t>(phase.bucket_at(store_.complete())) + 1;
    const bool rewrite =
        log.fresh_buckets == 0 || log.bytes >= 3 * log.fresh_bytes * buckets / log.fresh_buckets + least_waste;
    if (rewrite) {
        database_->run("DELETE FROM slices WHERE phase = ?", index);
        log.bytes = 0;
    }

    std::string data;
    Slice slice;
    const auto write_row = [&] {
        database_->run("INSERT INTO slices VALUES(NULL, ?, ?, ?, ?)", index, phase.width, recording::checksum(data),
                       Database::Blob{data});
        log.bytes += data.size();
        data.clear();
    };
    const auto append_from = [&](HistogramId id, int first) {
        constexpr HistogramId lead = 8;
        if (id + lead < phase.histograms.size()) phase.histograms[id + lead].prefetch();
        const Histogram& histogram = phase.histograms[id];
        const int last = std::min(histogram.last_bucket(), store_.bins - 1);
        first = std::max(first, histogram.first_bucket());
        if (last < first) return;
        histogram.copy_slice(first, last, slice);
        recording::append_slice(data, store_.infos()[id].serial, slice);
        if (data.size() >= row_size) write_row();
    };
    if (rewrite || stale_from_ < phase.span.end) {
        const int first = rewrite ? 0 : phase.bucket_at(stale_from_);
        for (HistogramId id = 0; id < phase.histograms.size(); ++id) append_from(id, first);
    }
    if (!rewrite)
        for (HistogramId id = 0; id < changed_histograms_.size(); ++id)
            if (changed_histograms_[id]) append_from(id, 0);
    if (!data.empty()) write_row();
    if (rewrite) log = {log.bytes, log.bytes, buckets};
}

void Recorder::save_stacks() {
    const CallTree& tree = store_.stacks;
    for (; saved_calls_ < tree.calls().size(); ++saved_calls_) {
        const CallTree::Call& call = tree.calls()[saved_calls_];
        need_node(call.procedure);
        database_->run("INSERT INTO calls VALUES(?, ?, ?)", saved_calls_, call.parent, call.procedure);
    }
    for (const CallTree::Place& place : std::exchange(changed_stacks_, {})) {
        const ActivityTimes& times = tree.times().at(place);
        need_node(place.task);
        database_->run("INSERT OR REPLACE INTO stacks VALUES(?, ?, ?, ?, ?, ?, ?, ?)", place.task, place.phase,
                       place.call, times[WIRE_COMPUTING], times[WIRE_SYNC_WAIT], times[WIRE_SYNC_SPIN],
                       times[WIRE_IO_WAIT], times[WIRE_IDLE]);
    }
}

void Recorder::save_trace() {
    for (const auto* entry : store_.trace.changed_since(std::exchange(saved_trace_, store_.trace.revision())))
        database_->run("INSERT OR REPLACE INTO trace VALUES(?, ?, ?, ?, ?, ?)", entry->table, entry->machine,
                       entry->key, entry->value, entry->text, entry->place);
}

void Recorder::save_notes() {
    Database& database = *database_;
    database.run_script("DELETE FROM modules; DELETE FROM facts; DELETE FROM notices; DELETE FROM findings;"
                        "DELETE FROM search; DELETE FROM evidence");
    for (const ModuleRecord& module : store_.modules)
        database.run("INSERT INTO modules VALUES(?, ?, ?, ?)", module.name, module.file, module.build_id,
                     module.executable);
    for (const auto& [subject, facts] : store_.facts)
        for (const auto& [key, value] : facts) database.run("INSERT INTO facts VALUES(?, ?, ?)", subject, key, value);
    for (const std::string& text : store_.notices) database.run("INSERT INTO notices VALUES(?)", text);

    const auto save_evidence = [&](bool in_search, std::size_t owner, const std::vector<Evidence>& all) {
        for (const Evidence& evidence : all)
            database.run("INSERT INTO evidence VALUES(?, ?, ?, ?)", in_search, owner, evidence.metric,
                         evidence.focus.name());
    };
    for (const Finding& finding : store_.findings) {
        database.run("INSERT INTO findings VALUES(?, ?, ?, ?, ?, ?, ?)", finding.hypothesis, finding.focus.name(),
                     finding.share, finding.at, finding.span.begin, finding.span.end, finding.text);
        save_evidence(false, &finding - store_.findings.data(), finding.evidence);
    }
    for (const SearchStep& step : store_.search) {
        database.run("INSERT INTO search VALUES(?, ?, ?, ?, ?)", step.parent, step.hypothesis, step.focus.name(),
                     step.verdict, step.share);
        save_evidence(true, &step - store_.search.data(), step.evidence);
    }
}

} // namespace pleat

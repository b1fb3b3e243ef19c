#include "common/error.hpp"
#include "common/files.hpp"
#include "frontend/recording/format.hpp"
#include "frontend/recording/inferred_kinds.hpp"
#include "frontend/recording/recorder.hpp"
#include "frontend/store/sampling_errors.hpp"
#include "wire/visi.h"

#include <sys/stat.h>

namespace pleat {
namespace {

using Row = Database::Row;

/// Keeps the width times the number of buckets within 64 bits.
constexpr Nanos longest_run = Nanos{1} << 60;

/// Format 1 has one further hierarchy, whose root has this number.
constexpr std::int64_t root_of_format_1 = 3;

std::int64_t within(std::int64_t number, std::int64_t least, std::int64_t most) {
    if (number < least || number > most) fail("{} stands where {} to {} belongs", number, least, most);
    return number;
}

double size_in(const Row& row, int column, double most) {
    const double number = row.real(column);
    if (!(number >= 0 && number <= most)) fail("{} stands where 0 to {} belongs", number, most);
    return number;
}

/// A metric that the user defined may have a name that is built in by now, and another meaning.
MetricId adopt(MetricCatalog& catalog, Metric recorded) {
    const auto known = catalog.find(recorded.name);
    if (known && catalog[*known].kind == recorded.kind && catalog[*known].scale == recorded.scale) return *known;
    if (known) recorded.name += "_as_recorded";
    return catalog.define(std::move(recorded));
}

/// Turns a recording's own numbers into the store's.
template <class Id>
class Renumbering : public std::unordered_map<std::int64_t, Id> {
public:
    Id operator()(std::int64_t recorded) const {
        const auto found = this->find(recorded);
        if (found == this->end()) fail("it refers to an entry that it lacks");
        return found->second;
    }
};

class Reader {
public:
    Reader(Database& database, int format) : database_(database), format_(format) {}

    std::unique_ptr<Store> read(SampleTimes sample_times) {
        database_.each_row("SELECT 1 FROM sqlite_schema WHERE name = 'samples'",
                           [&](const Row&) { has_samples_ = true; });
        read_run();
        read_hierarchies();
        read_resources();
        read_refinements();
        read_histograms();
        read_stacks();
        const auto has_errors_from_samples = [&](const HistogramInfo& info) {
            return (info.marks & thinned) || (info.focus.refinement != unrefined && sampled_metric(*store_, info));
        };
        const bool wanted =
            sample_times == SampleTimes::always || std::ranges::any_of(store_->infos(), has_errors_from_samples);
        store_->restore_samples(has_samples_ && wanted ? std::optional(read_samples()) : std::nullopt);
        read_trace();
        read_sources();
        read_notes();
        read_findings();
        if (format_ <= 1) recording::infer_kinds(*store_);
        store_->end();
        return std::move(store_);
    }

private:
    const char* by_format(const char* first, const char* later) const { return format_ <= 1 ? first : later; }
    Focus focus_in(const Row& row, int column) const { return Focus::parse(row.bytes(column), store_->hierarchies()); }

    void read_run() {
        MetricCatalog catalog;
        const char* query = by_format("SELECT id, name, units, help, level != 0, scale FROM metrics ORDER BY id",
                                      "SELECT id, name, units, help, kind, scale FROM metrics ORDER BY id");
        database_.each_row(query, [&](const Row& row) {
            const auto kind = static_cast<MetricKind>(within(row.integer(4), WIRE_RATE, WIRE_DISTRIBUTION));
            metrics_[row.integer(0)] = adopt(catalog, {row.text(1), row.text(2), row.text(3), kind, row.real(5)});
        });
        query = by_format("SELECT title, bins, width, opcodes, finished FROM run LIMIT 1",
                          "SELECT title, bins, width, traces_instructions, finished FROM run LIMIT 1");
        database_.each_row(query, [&](const Row& row) {
            const auto bins = static_cast<int>(within(row.integer(1), 2, VISI_MAX_BINS));
            store_ = std::make_unique<Store>(catalog, bins, within(row.integer(2), 1, longest_run / bins));
            store_->set_title(row.text(0));
            store_->set_traces_instructions(row.integer(3) != 0);
            finished_ = row.integer(4) != 0;
        });
        if (!store_) fail("it describes no run");
        database_.each_row("SELECT name, start FROM phases WHERE id > 0 ORDER BY id", [&](const Row& row) {
            store_->start_phase(row.text(0), within(row.integer(1), 0, longest_run));
        });
    }

    NodeId node(std::int64_t recorded, NodeId top) const {
        const NodeId id = nodes_(recorded);
        if (store_->resources.root_of(id) != top) fail("a resource is in the wrong hierarchy");
        return id;
    }

    void read_hierarchies() {
        for (const NodeId top : basic_roots) nodes_[top] = top;
        std::map<std::int64_t, Hierarchy> by_root;
        if (format_ <= 1) {
            by_root[root_of_format_1] = opcode_hierarchy(store_->traces_instructions());
        } else {
            const char* const query =
                "SELECT root, name, why_unmeasured, flat, always_named, sampled, of_files FROM hierarchies";
            database_.each_row(query, [&](const Row& row) {
                within(std::ssize(row.bytes(1)), 0, WIRE_MAX_NAME);
                within(std::ssize(row.bytes(2)), 0, WIRE_MAX_TEXT);
                by_root[within(row.integer(0), root::count, INT64_MAX)] = {
                    row.text(1),        {}, row.text(2), row.integer(3) != 0, row.integer(4) != 0, row.integer(5) != 0,
                    row.integer(6) != 0};
            });
            database_.each_row("SELECT root, metric FROM hierarchy_metrics ORDER BY rowid",
                               [&](const Row& row) { by_root[row.integer(0)].metrics.push_back(row.text(1)); });
        }
        for (const auto& [top, hierarchy] : by_root) {
            store_->declare(hierarchy);
            nodes_[top] = store_->resources.root_named(hierarchy.name);
        }
    }

    void read_resources() {
        const Resources& resources = store_->resources;
        const char* const query =
            by_format("SELECT id, parent, name, host, system_id, rank, state, library, start, stop, 0, 0, '' "
                      "FROM resources WHERE id > 3 ORDER BY parent",
                      "SELECT id, parent, name, host, system_id, rank, state, library, start, stop, code_kind, role, "
                      "title FROM resources ORDER BY depth, parent");
        database_.each_row(query, [&](const Row& row) {
            const NodeId parent = nodes_(row.integer(1));
            if (resources.depth(parent) >= Resources::greatest_depth(resources.root_of(parent)))
                fail("a resource is nested too deep");
            within(std::ssize(row.bytes(2)), 0, WIRE_MAX_NAME);
            const NodeId id = store_->add_node(parent, row.bytes(2));
            nodes_[within(row.integer(0), root::count, INT64_MAX)] = id;
            store_->describe_node(id,
                                  {.host = node(row.integer(3), root::machine),
                                   .system_id = static_cast<int>(row.integer(4)),
                                   .rank = static_cast<int>(row.integer(5)),
                                   .state = static_cast<wire_state>(within(row.integer(6), WIRE_RUNNING, WIRE_LOST)),
                                   .library = row.integer(7) != 0,
                                   .code = CodeKind::unpack(row.integer(10)),
                                   .role = to_program_role(row.integer(11)),
                                   .life = {within(row.integer(8), 0, forever), within(row.integer(9), 0, forever)}});
            if (const std::string title(row.bytes(12).substr(0, WIRE_MAX_NAME)); !title.empty())
                store_->set_task_title(id, title);
        });
    }

    void read_refinements() {
        std::map<std::int64_t, std::vector<NodeId>> recorded;
        // In format 1, a histogram names its one further node directly.
        const char* const query = by_format("SELECT DISTINCT opcode, opcode FROM histograms WHERE opcode != 3",
                                            "SELECT id, node FROM refinements");
        database_.each_row(query, [&](const Row& row) { recorded[row.integer(0)].push_back(nodes_(row.integer(1))); });
        refinements_[format_ <= 1 ? root_of_format_1 : unrefined] = unrefined;
        for (const auto& [id, nodes] : recorded) {
            std::set<NodeId> roots(basic_roots.begin(), basic_roots.end());
            for (const NodeId further : nodes) {
                const NodeId top = store_->resources.root_of(further);
                if (top == further || roots.contains(top)) fail("a resource is in the wrong hierarchy");
                roots.insert(top);
            }
            refinements_[id] = store_->add_refinement(nodes);
        }
    }

    void read_histograms() {
        std::unordered_map<std::uint64_t, HistogramId> histograms;
        const char* const query =
            by_format("SELECT machine, process, procedure, opcode, metric, marks, id FROM histograms",
                      "SELECT machine, process, procedure, refinement, metric, marks, id FROM histograms");
        database_.each_row(query, [&](const Row& row) {
            HistogramKey key{metrics_(row.integer(4))};
            for (const NodeId top : basic_roots) key.focus[top] = node(row.integer(static_cast<int>(top)), top);
            key.focus.refinement = refinements_(row.integer(3));
            const auto id = store_->histogram(key);
            if (!id) fail("it has too many histograms");
            histograms[row.integer(6)] = *id;
            store_->mark(*id, static_cast<Marks>(row.integer(5)));
        });

        database_.each_row("SELECT phase, width, checksum, data FROM slices ORDER BY id", [&](const Row& row) {
            const auto phase = within(row.integer(0), 0, static_cast<std::int64_t>(store_->phases().size()) - 1);
            store_->widen(phase, within(row.integer(1), 1, longest_run / store_->bins));
            if (store_->phases()[phase].width != row.integer(1)) fail("its buckets do not fit together");
            if (recording::checksum(row.bytes(3)) != row.integer(2)) fail("a checksum is wrong");
            recording::decode_slices(row.bytes(3), format_, [&](std::uint64_t histogram, const Slice& slice) {
                // A histogram that is not listed was merged into another later on.
                const auto listed = histograms.find(histogram);
                if (listed == histograms.end()) return;
                recording::prefetch_after(store_->phases()[phase].histograms, listed->second);
                store_->assign(phase, listed->second, slice);
            });
        });

        std::vector<Selection> named;
        database_.each_row("SELECT metric, focus, function FROM named ORDER BY rowid", [&](const Row& row) {
            named.push_back({metrics_(row.integer(0)), focus_in(row, 1), row.text(2)});
        });
        store_->set_named(std::move(named));
        database_.each_row("SELECT function, procedure FROM resolutions", [&](const Row& row) {
            store_->resolve(row.text(0), node(row.integer(1), root::procedure));
        });
    }

    void read_stacks() {
        CallTree tree;
        calls_[no_call] = no_call;
        const char* const calls = by_format("SELECT id, parent, procedure, 0 FROM calls ORDER BY id",
                                            "SELECT id, parent, procedure, inlined FROM calls ORDER BY id");
        database_.each_row(calls, [&](const Row& row) {
            const NodeId procedure = node(row.integer(2), root::procedure);
            const CallId call = tree.callee(calls_(row.integer(1)), procedure, row.integer(3) != 0);
            calls_[row.integer(0)] = call;
        });
        const char* const query =
            has_samples_
                ? "SELECT computing, sync_wait, sync_spin, io_wait, idle, task, call, phase, computing_squares, "
                  "sync_wait_squares, sync_spin_squares, io_wait_squares, idle_squares FROM stacks"
                : "SELECT computing, sync_wait, sync_spin, io_wait, idle, task, call, phase FROM stacks";
        database_.each_row(query, [&](const Row& row) {
            SampledTimes times{};
            for (int activity = 0; activity <= WIRE_IDLE; ++activity) {
                times[activity] = row.integer(activity);
                times.squares[activity] = has_samples_
                                              ? size_in(row, 8 + activity, 1e40)
                                              : std::abs(static_cast<double>(times[activity])) * usual_sample_weight;
            }
            const auto phase = static_cast<std::uint32_t>(row.integer(7));
            tree.add({node(row.integer(5), root::process), phase, calls_(row.integer(6))}, times);
        });
        store_->restore_stacks(std::move(tree));
    }

    Renumbering<NodeListId> read_node_lists() {
        Renumbering<NodeListId> numbers;
        numbers[no_nodes] = no_nodes;
        if (format_ <= 1) return numbers;
        NodeLists lists;
        std::vector<int> lengths(1);
        database_.each_row("SELECT id, rest, node FROM node_lists ORDER BY id", [&](const Row& row) {
            const NodeId last = nodes_(row.integer(2));
            if (store_->resources.root_of(last) < root::count) fail("a resource is in the wrong hierarchy");
            const NodeListId rest = numbers(row.integer(1));
            const NodeListId id = lists.extend(rest, last);
            lengths.resize(lists.entries().size());
            lengths[id] = static_cast<int>(within(lengths[rest] + 1, 1, WIRE_MAX_FRAMES * Hierarchies::most));
            numbers[row.integer(0)] = id;
        });
        store_->restore_node_lists(std::move(lists));
        return numbers;
    }

    KeptSamples read_samples() {
        const Renumbering<NodeListId> node_lists = read_node_lists();
        KeptSamples kept;
        Renumbering<std::uint32_t> owners;
        database_.each_row("SELECT id, task FROM sample_owners", [&](const Row& row) {
            owners[row.integer(0)] = kept.owner_of(node(row.integer(1), root::process));
        });
        const char* const query = "SELECT activity, threshold, checksum, data FROM samples ORDER BY activity, block";
        database_.each_row(query, [&](const Row& row) {
            const auto activity = within(row.integer(0), 0, WIRE_IDLE);
            const auto threshold = static_cast<float>(size_in(row, 1, static_cast<double>(longest_run)));
            if (recording::checksum(row.bytes(3)) != row.integer(2)) fail("a checksum is wrong");
            recording::decode_samples(row.bytes(3), format_, [&](KeptSamples::Sample sample) {
                sample.owner = owners(sample.owner);
                sample.call = calls_(sample.call);
                sample.nodes = node_lists(sample.nodes);
                kept.restore(activity, threshold, sample);
            });
        });
        return kept;
    }

    void read_trace() {
        database_.each_row("SELECT kind, machine, key, value, text, place FROM trace", [&](const Row& row) {
            store_->add_trace_row(row.text(1),
                                  {static_cast<TraceTable>(row.integer(0)), static_cast<std::uint64_t>(row.integer(2)),
                                   static_cast<std::uint64_t>(row.integer(3)), row.text(4), row.text(5)});
        });
    }

    void read_sources() {
        bool has_table = false;
        database_.each_row("SELECT 1 FROM sqlite_master WHERE name = 'sources'", [&](const Row&) { has_table = true; });
        if (!has_table) return;
        std::int64_t room = SourceFiles::most_bytes;
        database_.each_row("SELECT size, data FROM sources", [&](const Row& row) {
            room -= within(row.integer(0), 0, room);
            store_->keep_source(SourceFile::unpack(recording::inflated(row.bytes(1), row.integer(0))));
        });
    }

    void read_notes() {
        database_.each_row("SELECT name, file, build_id, executable FROM modules", [&](const Row& row) {
            within(std::ssize(row.bytes(0)), 0, WIRE_MAX_NAME);
            store_->add_module({row.text(0), row.text(1), row.text(2), row.integer(3) != 0});
        });
        database_.each_row("SELECT subject, key, value FROM facts",
                           [&](const Row& row) { store_->set_fact(row.text(0), row.text(1), row.text(2)); });
        std::vector<std::string> notices;
        if (!finished_) notices.emplace_back("the run had not ended when this was last saved");
        database_.each_row("SELECT text FROM notices ORDER BY rowid",
                           [&](const Row& row) { notices.push_back(row.text(0)); });
        store_->restore_notices(std::move(notices));
    }

    void read_findings() {
        std::vector<Finding> findings;
        std::vector<SearchStep> search;
        const char* query = "SELECT hypothesis, focus, share, at, start, stop, text FROM findings ORDER BY rowid";
        database_.each_row(query, [&](const Row& row) {
            findings.push_back({{row.text(0), focus_in(row, 1), row.real(2)},
                                row.integer(3),
                                Span{row.integer(4), row.integer(5)},
                                row.text(6)});
        });
        query = "SELECT parent, hypothesis, focus, verdict, share FROM search ORDER BY rowid";
        database_.each_row(query, [&](const Row& row) {
            const auto verdict = within(row.integer(3), 0, static_cast<int>(SearchStep::Verdict::refuted));
            search.push_back({{row.text(1), focus_in(row, 2), row.real(4)},
                              static_cast<int>(within(row.integer(0), -1, std::ssize(search) - 1)),
                              static_cast<SearchStep::Verdict>(verdict)});
        });
        database_.each_row("SELECT in_search, owner, metric, focus FROM evidence ORDER BY rowid", [&](const Row& row) {
            const auto add_to = [&](auto& owners) {
                owners[within(row.integer(1), 0, std::ssize(owners) - 1)].evidence.push_back(
                    {row.text(2), focus_in(row, 3)});
            };
            row.integer(0) ? add_to(search) : add_to(findings);
        });
        store_->set_findings(std::move(findings), std::move(search));
    }

    Database& database_;
    int format_;
    std::unique_ptr<Store> store_;
    Renumbering<MetricId> metrics_;
    Renumbering<NodeId> nodes_;
    Renumbering<RefinementId> refinements_;
    Renumbering<CallId> calls_;
    bool finished_ = false;
    bool has_samples_ = false;
};

} // namespace

std::unique_ptr<Store> read_recording(const std::string& path, SampleTimes sample_times) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) fail_errno("cannot read {}", path);
    if (!S_ISREG(status.st_mode)) fail("{} is not a recording: it is not a regular file", path);

    std::int64_t format = 0;
    try {
        Database database(path, Database::Use::reading);
        database.run_script("BEGIN");
        database.each_row("PRAGMA page_count", [&](const Row& row) {
            if (row.integer(0) == 0)
                fail("it is empty, as when pleat is killed or the disk is full before the first save");
        });
        database.each_row("PRAGMA application_id", [&](const Row& row) {
            if (row.integer(0) != recording::application_id) fail("pleat did not write it");
        });
        database.delete_cold_journal();
        database.each_row("PRAGMA user_version", [&](const Row& row) { format = row.integer(0); });
        if (format <= recording::format) return Reader(database, static_cast<int>(format)).read(sample_times);
    } catch (const Database::Inaccessible& error) {
        const std::string journal = journal_of(real_path(path));
        if (error.locked || access(journal.c_str(), F_OK) != 0) fail("cannot read {}: {}", path, error.what());
        fail("the last save of {} is unfinished, and cannot be undone there. If its run has ended, copy it together "
             "with {} to a folder of your own, and open the copy",
             path, journal);
    } catch (const Error& error) {
        fail("{} is damaged, or is not a recording: {}", path, error.what());
    }
    fail("{} is a recording of format {}, and this pleat reads up to {}. Use a later release", path, format,
         recording::format);
}

} // namespace pleat

#include "daemon/collector.hpp"

#include "common/descriptor.hpp"
#include "common/fiber.hpp"
#include "common/log.hpp"
#include "common/model/not_sampled.hpp"
#include "common/model/trace.hpp"
#include "common/text/text.hpp"

#include <fmt/core.h>

namespace pleat {

namespace {
constexpr std::size_t max_recent_notices = 1000;
/// A program can make and load new libraries for ever.
constexpr std::size_t max_recent_modules = 4096;
/// Keeps a batch of the longest names within one message.
constexpr std::size_t names_in_batch = 512;
/// The same for the deepest stacks.
constexpr std::size_t stacks_in_batch = WIRE_MAX_BATCH / 2;
constexpr std::size_t rows_in_batch = names_in_batch / 2;
/// What the sources may open for a new process, and for a moment besides.
constexpr int descriptors_needed_free = 5;

/// Leaves out each turn of a recursion that brings no new procedure. Neighbours were neighbours before.
std::vector<ProcedureId> without_repeats(std::span<const ProcedureId> frames) {
    std::vector<ProcedureId> kept;
    std::unordered_map<ProcedureId, std::size_t> places;
    std::size_t newest = 0; // the place of the last procedure that was new
    for (const ProcedureId frame : frames) {
        const auto [place, is_new] = places.try_emplace(frame, kept.size());
        if (is_new) newest = kept.size();
        const std::size_t earlier = place->second;
        if (earlier >= newest && earlier < kept.size() && kept[earlier] == frame) kept.resize(earlier);
        place->second = kept.size();
        kept.push_back(frame);
    }
    return kept;
}

} // namespace

Collector::Collector(Outbox& outbox, std::function<void()> urgent)
    : task_table(outbox), resource_table(outbox), series(outbox, task_table, resource_table, catalog), outbox_(outbox),
      urgent_(std::move(urgent)) {}

TaskId Collector::process_started(int pid, const std::string& name, int rank) {
    PLEAT_LOG("process {} runs {}", pid, name);
    occupied_ = true;
    check_descriptors();
    return task_table.start(whole_host, pid, name, rank);
}

TaskId Collector::thread_started(TaskId process, int tid, const std::string& name) {
    return task_table.start(process, tid, name, -1);
}

bool Collector::rename(TaskId task, const std::string& name, int rank) { return task_table.rename(task, name, rank); }

void Collector::name_changed(TaskId task, const std::string& name) { task_table.change_name(task, name); }

void Collector::process_missed(const std::string& reason) {
    series.mark_host_sums(partial);
    notice(reason);
}

void Collector::rank_started(int rank, int job_size) { outbox_.put({DAEMON_RANK, {.rank = {rank, job_size}}}); }

void Collector::set_state(TaskId task, TaskState state) {
    constexpr std::array states{"is running", "is paused", "has ended or called exec", "has been let go"};
    if (const Task* const known = is_logging() ? task_table.find(task) : nullptr; known && !known->is_thread())
        PLEAT_LOG("process {} {}", known->number, states.at(static_cast<std::size_t>(state)));
    task_table.set_state(task, state);
    if (task_table.host().live_children == 0 || state == TaskState::paused || state == TaskState::running) urgent_();
}

bool Collector::take_emptied() {
    if (task_table.host().live_children > 0 || !occupied_) return false;
    occupied_ = false;
    return true;
}

bool Collector::covers_host(const Focus& focus) const {
    return focus.machine.empty() || matches(focus.machine, {task_table.host_name()});
}

bool Collector::covers(const Focus& focus, TaskId process) const {
    if (!covers_host(focus)) return false;
    if (focus.process.empty() || focus.process[0] == each_child) return true;
    const Task* const task = task_table.find(process);
    return task && !task->path.empty() && focus.process[0] == task->path[0];
}

void Collector::module_loaded(ModuleInfo module) {
    if (recent_modules_.size() == max_recent_modules) recent_modules_.clear();
    if (!recent_modules_.emplace(module.name, module.file, module.build_id, module.executable).second) return;
    PLEAT_LOG("loaded {}, build id {}", module.file, module.build_id);
    module.name = bounded(module.name);
    const std::string file = bounded(module.file, WIRE_MAX_TEXT);
    const std::string build_id = bounded(module.build_id);
    const daemon_module news{wire::text(module.name), wire::text(file), wire::text(build_id), module.executable};
    outbox_.put({DAEMON_MODULE, {.module = news}});
    if (!module.executable) resource_table.announce_library(module.name, file);
    if (!module.procedures) return;
    // The program and its first libraries are the likeliest to be there still.
    if (unlisted_modules_.size() == max_recent_modules)
        unlisted_modules_.erase(unlisted_modules_.begin() + max_recent_modules / 2);
    unlisted_modules_.push_back(std::move(module));
}

void Collector::list_procedures() {
    for (const ModuleInfo& module : std::exchange(unlisted_modules_, {})) {
        const std::string parent = module.executable ? "" : module.name;
        const std::vector<std::string> names = module.procedures();
        in_batches(names, names_in_batch, [&](std::span<const std::string> batch) {
            yield_if_due();
            std::vector<std::string> kept(batch.begin(), batch.end());
            std::vector<char*> texts;
            for (std::string& name : kept) {
                name = bounded(name);
                texts.push_back(wire::text(name));
            }
            daemon_procedures list{wire::text(parent), {}};
            wire::lend(list.names, texts);
            outbox_.put({DAEMON_PROCEDURES, {.procedures = list}});
        });
    }
}

MetricId Collector::define(const Metric& metric) {
    const MetricId id = catalog.define(metric);
    outbox_.put({DAEMON_METRIC, {.metric = wire::to_wire(metric)}});
    return id;
}

std::vector<RefinementId> Collector::wanted_refinements(MetricId metric, bool by_procedure,
                                                        std::span<const RefinementId> nodes) {
    return series.refinement_demand().wanted(metric, by_procedure, nodes, resource_table);
}

void Collector::measure_by_default(MetricId metric, const Focus& focus) {
    series.add_request({next_default_request_, metric, focus, {}, true});
    --next_default_request_;
}

void Collector::resolved(RequestId request, ProcedureId procedure) {
    PLEAT_LOG("request {} probes {}", request, joined(resource_table.procedure(procedure), "/"));
    series.resolve(request, procedure);
}

void Collector::add(MetricId metric, Place place, std::int64_t amount, Marks marks) {
    // The kernel counts some I/O and probes count the rest. If the probes fail, the sum would be a part of unknown
    // size.
    const bool is_io = metric == metric::io_ops || metric == metric::io_bytes;
    if (is_io && place.procedure == any_procedure && (marks & (refused | partial))) marks = withheld;
    if (resource_table.is_partial(place.refinement)) marks |= partial;
    series.add(metric, place, amount, marks);
}

void Collector::add_values(MetricId metric, Place place, const Distribution& values, Marks marks) {
    series.add_values(metric, place, values, marks);
}

void Collector::level(MetricId metric, TaskId task, double value, double repeated) {
    series.set_level(metric, task, value, repeated);
}

void Collector::stack(TaskId thread, SampledStack stack, SampledTime time) {
    constexpr std::size_t half = WIRE_MAX_FRAMES / 2;
    std::vector<ProcedureId>& frames = stack.frames;
    if (frames.size() > WIRE_MAX_FRAMES) frames = without_repeats(frames);
    if (frames.size() > WIRE_MAX_FRAMES)
        *frames.erase(frames.begin() + half, frames.end() - half) = procedure({more_calls});
    for (const ProcedureId frame : frames) resource_table.note_frame(frame);
    if (stack.nodes.size() > WIRE_MAX_FRAMES) stack.nodes.erase(stack.nodes.begin() + half, stack.nodes.end() - half);
    stacks_[{thread, std::move(stack)}] += time;
}

void Collector::backdate(Span span, const std::function<void()>& report) {
    if (span.begin >= series.ticked()) return report();
    const Yielding yielding(false);
    auto current = std::exchange(stacks_, {});
    series.backdate({span.begin, std::min(span.end, series.ticked())}, [&] {
        report();
        send_stacks();
    });
    stacks_ = std::move(current);
}

void Collector::send_stacks() {
    std::vector<daemon_stack> stacks;
    for (const auto& [key, time] : stacks_) {
        const auto& [activity, frames, nodes] = key.second;
        Task* const task = task_table.find(key.first);
        if (!task) continue;
        task_table.announce(*task);
        for (const ProcedureId frame : frames) resource_table.announce(frame & ~inlined_frame);
        const int pid = task->is_thread() ? task->parent->number : task->number;
        stacks.push_back({pid, task->number, static_cast<wire_activity>(activity), time.time, {}, time.squares});
        wire::lend(stacks.back().frames, frames);
        wire::lend(stacks.back().nodes, nodes);
    }
    in_batches(stacks, stacks_in_batch, [&](std::span<const daemon_stack> batch) {
        from_daemon message{DAEMON_STACKS, {}};
        wire::lend(message.from_daemon_u.stacks, batch);
        outbox_.put(message);
    });
    stacks_.clear();
}

// A source takes a /proc file that it cannot open for a process that has ended. So a lack of descriptors would go
// unseen.
void Collector::check_descriptors() {
    const long limit = sysconf(_SC_OPEN_MAX);
    const Descriptor lowest_free(dup(STDERR_FILENO));
    if (lowest_free ? lowest_free.get() + descriptors_needed_free <= limit : errno != EMFILE) return;
    series.mark_all(partial);
    notice(fmt::format("pleatd may have only {} files open, so the figures may leave something out; raise the limit "
                       "with `ulimit -n`",
                       limit));
}

void Collector::tick(Nanos time) {
    check_descriptors();
    task_table.announce_new();
    send_stacks();
    send_repeats();
    series.tick(time);
    task_table.forget_ended_before(time);
}

void Collector::trace(const std::vector<TraceRow>& rows) {
    in_batches(rows, rows_in_batch, [&](std::span<const TraceRow> batch) {
        std::vector<TraceRow> kept(batch.begin(), batch.end());
        std::vector<wire_trace_row> lent;
        for (TraceRow& row : kept) {
            row.text = bounded(row.text);
            row.place = bounded(row.place);
            lent.push_back({static_cast<wire_trace_table>(row.table), row.key, row.value, wire::text(row.text),
                            wire::text(row.place)});
        }
        from_daemon message{DAEMON_TRACE, {}};
        wire::lend(message.from_daemon_u.trace, lent);
        outbox_.put(message);
    });
}

void Collector::program_ended(int status) {
    outbox_.put({DAEMON_EXIT, {.exit_status = status}});
    urgent_();
}

void Collector::notice(const std::string& text) {
    // What is true of one process is often true of the next thousand.
    const std::string kept = bounded(text, WIRE_MAX_TEXT);
    if (const auto known = recent_notices_.find(kept); known != recent_notices_.end()) {
        ++known->second;
        return;
    }
    if (recent_notices_.size() == max_recent_notices) {
        send_repeats();
        recent_notices_.clear();
    }
    recent_notices_[kept] = 0;
    outbox_.put({DAEMON_NOTICE, {.notice = wire::text(kept)}});
    urgent_();
}

void Collector::send_repeats() {
    for (auto& [text, repeats] : recent_notices_) {
        if (repeats > 0) outbox_.put({DAEMON_REPEATS, {.repeats = {wire::text(text), repeats}}});
        repeats = 0;
    }
}

void Collector::live() {
    ++gone_live_;
    urgent_();
}

} // namespace pleat

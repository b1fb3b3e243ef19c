#include "frontend/hosts/daemon_link.hpp"

#include "common/error.hpp"
#include "common/log.hpp"
#include "frontend/report/json.hpp"

#include <cmath>
#include <utility>

namespace pleat {
namespace {

[[gnu::always_inline]] inline void prefetch_whole(const Histogram& histogram) {
    __builtin_prefetch(&histogram);
    __builtin_prefetch(reinterpret_cast<const char*>(&histogram + 1) - 1);
}

} // namespace

DaemonLink::DaemonLink(const Context& context, Handlers handlers, std::size_t number, wire::Channel& channel,
                       std::string name, Nanos clock_offset, Nanos clock_tolerance)
    : context_(context), handlers_(std::move(handlers)), store_(context.store), number_(number), channel_(&channel),
      name_(std::move(name)), offset_(clock_offset), clock_tolerance_(clock_tolerance) {
    for (MetricId id = 0; id < metric::built_in_count; ++id) metrics_.push_back(id);
}

void DaemonLink::greet() {
    send({TO_DAEMON_HELLO, {.hello = wire::hello()}});
    PLEAT_LOG("linked to the daemon on {}", name_);
    if (is_logging()) send({TO_DAEMON_LOG, {}});
    send_schedule();
}

void DaemonLink::set_offset(Nanos offset) {
    offset_ = offset;
    if (is_open() && std::abs(offset - scheduled_offset_) > clock_tolerance_) send_schedule();
}

// A tick that came just before its bucket's end would leave the bucket open until the next, so ticks err on the late
// side.
void DaemonLink::send_schedule() {
    scheduled_offset_ = offset_;
    const auto [slowdown, covers_all] = context_.cost_limit;
    send({TO_DAEMON_SCHEDULE, {.schedule = {offset_ + clock_tolerance_, context_.period, slowdown, covers_all}}});
}

void DaemonLink::send(const to_daemon& message) {
    if (channel_) channel_->send(wire::encode(message));
}

void DaemonLink::ask(const Question& question, Done done) {
    if (!channel_) return done(fmt::format("the daemon on {} has gone", name_));
    ++last_token_;
    send(question(last_token_));
    awaited_[last_token_] = std::move(done);
}

void DaemonLink::answered(unsigned token, const std::string& error) {
    const auto waiting = awaited_.extract(token);
    if (!waiting) fail("it answered a request that was never made");
    waiting.mapped()(error);
}

void DaemonLink::attach(const std::string& target, bool with_descendants, Done done) {
    if (target.size() > WIRE_MAX_NAME) return done("no process has so long a name");
    ++attaching_;
    ask(
        [&](unsigned token) {
            return to_daemon{TO_DAEMON_ATTACH, {.attach = {token, wire::text(target), with_descendants}}};
        },
        [this, done = std::move(done)](const std::string& error) {
            --attaching_;
            attached_ |= error.empty();
            done(error);
            handlers_.changed();
        });
}

void DaemonLink::adopt(int pid, Done done) {
    if (finished_) return done("the run is over");
    ++adopting_;
    ask(
        [&](unsigned token) {
            return to_daemon{TO_DAEMON_ADOPT, {.adopt = {token, pid}}};
        },
        [this, done = std::move(done)](const std::string& error) {
            --adopting_;
            idle_ &= !error.empty();
            done(error);
        });
}

void DaemonLink::finish(Done done) {
    ask(
        [](unsigned token) {
            return to_daemon{TO_DAEMON_FINISH, {.finish_token = token}};
        },
        [this, done = std::move(done)](const std::string& error) {
            finished_ = channel_ != nullptr;
            handlers_.data_received(*this, forever);
            done(error);
        });
}

void DaemonLink::lost(const std::string& reason) {
    if (!channel_) return;
    channel_ = nullptr;
    finished_ |= is_idle();
    PLEAT_LOG("the link to the daemon on {} has ended: {}", name_, finished_ ? "all its data is in" : reason);
    for (const HistogramId id : series_) {
        if (id == closed) continue;
        store_.series_closed(id);
        if (!finished_) context_.coverage.mark(id, partial);
    }
    series_.clear();
    if (!finished_) {
        problem_ = reason;
        const Nanos time = reported_.value_or(0);
        for (const auto* tasks : {&threads_, &processes_})
            for (const auto& [id, task] : *tasks) store_.set_task_state(task, WIRE_LOST, time);
        if (node_ != root::machine) store_.add_host(name_, WIRE_LOST);
        handlers_.notice(fmt::format("lost the daemon on {}: {}", name_, problem_));
        context_.coverage.set(Coverage::Missing::for_good);
    }
    if (!store_.ended()) handlers_.data_received(*this, forever);
    while (!awaited_.empty()) answered(awaited_.begin()->first, fmt::format("the daemon on {} has gone", name_));
    handlers_.changed();
}

Nanos DaemonLink::run_time(Nanos daemon_time) const {
    constexpr Nanos limit = Nanos{1} << 59;
    if (daemon_time < -limit || daemon_time > limit) fail("it sent an impossible time");
    return std::max<Nanos>(daemon_time - offset_, 0);
}

HistogramId DaemonLink::histogram_of(unsigned series) const {
    if (series >= series_.size()) fail("it used series {} without opening it", series);
    return series_[series];
}

void DaemonLink::receive(std::string_view frame) {
    if (!channel_) return;
    const wire::Received<from_daemon> message(frame);
    const auto& body = message->from_daemon_u;
    if (!greeted_ && message->kind != DAEMON_HELLO) fail("it did not begin with a hello");
    switch (message->kind) {
    case DAEMON_HELLO:
        wire::check_hello(body.hello, "pleatd on " + name_);
        description_.release = body.hello.release;
        greeted_ = true;
        break;
    case DAEMON_HIERARCHY: store_.declare(wire::from_wire(body.hierarchy)); break;
    case DAEMON_METRIC: add_metric(body.metric); break;
    case DAEMON_NODES: refinements_.push_back(store_.add_nodes(wire::from_wire(body.nodes))); break;
    case DAEMON_HOST: name_host(body.host); break;
    case DAEMON_DONE: answered(body.done.token, body.done.error); break;
    case DAEMON_EMPTY:
        attached_ = false;
        idle_ = true;
        handlers_.changed();
        break;
    case DAEMON_LOG: PLEAT_LOG("pleatd@{} {}", name_, body.log); break;
    case DAEMON_TASK: update_task(body.task); break;
    case DAEMON_MODULE:
        store_.add_module({body.module.name, body.module.file, body.module.build_id, body.module.executable != 0});
        break;
    case DAEMON_PROCEDURES: {
        const char* const module = body.procedures.module;
        const NodeId parent = *module ? store_.add_node(root::procedure, module) : root::procedure;
        for (const char* name : wire::items(body.procedures.names)) store_.add_node(parent, name);
        break;
    }
    case DAEMON_SERIES: open_series(body.series); break;
    case DAEMON_SERVES:
        if (const HistogramId id = histogram_of(body.serves.series); id != closed)
            context_.requests.resolve(body.serves.request, id);
        break;
    case DAEMON_MARKS: take_marks(body.marks.series, body.marks.marks); break;
    case DAEMON_RENAMED: store_.rename_task(wire::from_wire(body.renamed.path), body.renamed.name); break;
    case DAEMON_TITLE:
        if (const auto task = store_.resources.find(root::process, wire::from_wire(body.title.path)))
            store_.set_task_title(*task, body.title.title);
        break;
    case DAEMON_CLOSING:
        if (histogram_of(body.closing.series) != closed)
            edges_[body.closing.series].until = run_time(body.closing.until);
        break;
    case DAEMON_VALUES: take_values(body.values); break;
    case DAEMON_TICK: take_tick(body.tick); break;
    case DAEMON_LATE: take_late(body.late); break;
    case DAEMON_FRAME: add_frame(body.frame); break;
    case DAEMON_TRACE:
        for (const wire_trace_row& row : wire::items(body.trace))
            store_.add_trace_row(name_, {static_cast<TraceTable>(row.table), row.key, row.value, row.text, row.place});
        break;
    case DAEMON_STACKS:
        for (const daemon_stack& stack : wire::items(body.stacks)) take_stack(stack);
        break;
    default: break;
    }
    handlers_.message_received(*this, *message);
}

void DaemonLink::name_host(const daemon_host& host) {
    name_ = host.name;
    node_ = store_.add_host(name_, WIRE_RUNNING);
    description_.architecture = host.architecture;
    description_.caches = wire::from_wire(host.caches);
    const std::string subject = "Machine/" + name_;
    store_.set_fact(subject, "architecture", description_.architecture);
    store_.set_fact(subject, "caches", description_.caches.summary());
    store_.set_fact(subject, "caches_json", caches_as_json_members(description_.caches));
}

void DaemonLink::update_task(const daemon_task& task) {
    const Path path = wire::from_wire(task.path);
    if (path.empty()) fail("it described an impossible process");
    const NodeId id = store_.task_named(path, run_time(task.at));
    store_.identify_task(id, node_, task.id, task.rank, to_program_role(task.role));
    store_.set_task_state(id, task.state, run_time(task.at));

    auto& living = path.size() == 1 ? processes_ : threads_;
    if (task.state == WIRE_RUNNING || task.state == WIRE_PAUSED) {
        // The thread from before an exec may be announced after the one that now has its number.
        NodeId& holder = living.try_emplace(task.id, id).first->second;
        if (store_.resources[holder].life.begin <= store_.resources[id].life.begin) holder = id;
        idle_ = false;
        return;
    }
    // After an exec the number already belongs to the next program.
    if (const auto found = living.find(task.id); found != living.end() && found->second == id) living.erase(found);
    store_.retire(id);
}

void DaemonLink::add_metric(const wire_metric& metric) {
    if (metrics_.size() == MetricCatalog::most) fail("it defined too many metrics");
    metrics_.push_back(store_.add_metric(wire::from_wire(metric)));
}

void DaemonLink::open_series(const daemon_series& series) {
    if (series.metric >= metrics_.size() || series.series >= DAEMON_MAX_SERIES) fail("it opened an impossible series");
    if (series.series >= series_.size()) series_.resize(series.series + 1, closed);
    if (series_[series.series] != closed) fail("it opened series {} twice", series.series);
    const auto id = store_.histogram({metrics_[series.metric], store_.add_focus(wire::from_wire(series.focus))});
    if (!id) return handlers_.store_full();
    context_.coverage.histogram_opened(*id);
    series_[series.series] = *id;
    edges_[series.series].since = run_time(series.since);
    store_.series_opened(*id);
    take_marks(series.series, series.marks);
}

void DaemonLink::take_marks(unsigned series, Marks marks) {
    const HistogramId id = histogram_of(series);
    if (id == closed) return;
    if (marks & (refused | withheld))
        unmeasured_.insert(series);
    else
        unmeasured_.erase(series);
    context_.coverage.mark(id, marks & (estimated | partial));
    if (marks & withheld) context_.requests.withhold(id);
}

void DaemonLink::take_tick(const daemon_tick& tick) {
    // Ticks must join up, though the offset may have changed since the last.
    const Nanos begin = reported_.value_or(run_time(tick.span.begin));
    const Span span{begin, std::max(run_time(tick.span.end), begin + 1)};
    store_.expect(span);
    add_values(span);

    for (const unsigned series : unmeasured_) edges_.try_emplace(series);
    std::size_t next = 0;
    for (const auto& [series, edges] : edges_) {
        add_steady_series(tick, span, next, series);
        add_edged_series(tick, span, series, edges);
        next = series + std::size_t{1};
    }
    edges_.clear();
    add_steady_series(tick, span, next, series_.size());
    keep_stacks(span);
    reported_ = span.end;
    handlers_.data_received(*this, span.end);
}

void DaemonLink::take_late(const daemon_late& late) {
    if (!reported_) fail("it sent late data before any tick");
    const Nanos end = std::clamp<Nanos>(run_time(late.span.end), 1, *reported_);
    const Span span{std::min(run_time(late.span.begin), end - 1), end};
    store_.expect(span);
    for (const daemon_late_amount& one : wire::items(late.amounts)) {
        const HistogramId id = histogram_of(one.series);
        if (id == closed || unmeasured_.contains(one.series)) continue;
        if (store_.data(id).kind() != MetricKind::rate) fail("it sent late data that is no rate");
        store_.add(id, Edges{run_time(one.since)}.part_of(span), one.amount);
    }
    keep_stacks(span);
}

void DaemonLink::keep_stacks(Span span) {
    for (const auto& [task, call, activity, time, squares, nodes] : tick_stacks_)
        store_.keep_sample(store_.resources.exists(task) ? task : root::process, call, activity, span, time, squares,
                           nodes);
    tick_stacks_.clear();
}

// With many hosts this waits for memory, so it asks ahead: first for the histograms, then for their newest buckets.
void DaemonLink::add_steady_series(const daemon_tick& tick, Span span, std::size_t first, std::size_t end) {
    constexpr std::size_t lead = 16;
    std::size_t located = first, fetched = first;
    for (std::size_t series = first; series < end; ++series) {
        for (; located < std::min(series + 2 * lead, end); ++located)
            if (series_[located] != closed) prefetch_whole(store_.data(series_[located]));
        for (; fetched < std::min(series + lead, end); ++fetched)
            if (series_[fetched] != closed) store_.data(series_[fetched]).prefetch();
        if (series_[series] != closed) store_.add(series_[series], span, wire::amount_of(tick, series));
    }
}

void DaemonLink::add_edged_series(const daemon_tick& tick, Span span, unsigned series, Edges edges) {
    const HistogramId id = series_[series];
    if (!unmeasured_.contains(series)) {
        if (edges.since) store_.add_quiet_past(id, {*edges.since, span.begin});
        store_.add(id, edges.part_of(span), wire::amount_of(tick, series));
    }
    if (edges.until == forever) return;
    store_.series_closed(id);
    series_[series] = closed;
    unmeasured_.erase(series);
}

void DaemonLink::take_values(const daemon_values& values) {
    const HistogramId id = histogram_of(values.series);
    if (id == closed) return;
    const auto packed = wire::items(values.packed);
    Distribution read = Distribution::unpack({packed.data(), packed.size()});
    constexpr std::uint64_t most_in_tick = std::uint64_t{1} << 40;
    if (store_.data(id).kind() != MetricKind::distribution || read.count() > most_in_tick)
        fail("it sent impossible values");
    tick_values_[values.series] = std::move(read);
}

void DaemonLink::add_values(Span span) {
    for (const auto& [series, values] : tick_values_) {
        if (unmeasured_.contains(series)) continue;
        const auto edges = edges_.find(series);
        store_.add(series_[series], edges == edges_.end() ? span : edges->second.part_of(span), values);
    }
    tick_values_.clear();
}

void DaemonLink::add_frame(const daemon_frame& frame) {
    const NodeId procedure = store_.add_path(root::procedure, wire::from_wire(frame.procedure));
    store_.set_code_kind(procedure, CodeKind::unpack(frame.kind));
    frames_[frame.frame] = procedure;
}

NodeListId DaemonLink::nodes_of(const daemon_stack& stack) {
    std::vector<NodeId> nodes;
    for (const unsigned number : wire::items(stack.nodes)) {
        if (number >= refinements_.size()) fail("it used refinement {} without naming it", number);
        nodes.insert(nodes.end(), refinements_[number].begin(), refinements_[number].end());
    }
    return store_.add_node_list(nodes);
}

void DaemonLink::take_stack(const daemon_stack& stack) {
    const auto frames = wire::items(stack.frames);
    std::vector<NodeId> procedures;
    procedures.reserve(frames.size());
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        const auto procedure = frames_.find(*frame & ~inlined_frame);
        if (procedure == frames_.end()) fail("it used frame {} without naming it", *frame);
        procedures.push_back(procedure->second | (*frame & inlined_frame ? CallTree::inlined_bit : 0));
    }
    const CallId call = store_.add_calls(procedures);
    NodeId task = root::process;
    if (const auto thread = threads_.find(stack.tid); thread != threads_.end())
        task = thread->second;
    else if (const auto process = processes_.find(stack.pid); process != processes_.end())
        task = process->second;
    constexpr Nanos longest = Nanos{1} << 50;
    if (stack.time > longest || !(stack.squares >= 0 && stack.squares <= std::pow(longest, 2)))
        fail("it sent an impossible sample");
    if (tick_stacks_.size() == CallTree::most_places) fail("it sent too many stacks for one tick");
    tick_stacks_.push_back({task, call, stack.activity, stack.time, stack.squares, nodes_of(stack)});
    SampledTimes times{};
    times[stack.activity] = stack.time;
    times.squares[stack.activity] = stack.squares;
    const Nanos middle_of_next_tick = reported_.value_or(0) + context_.period / 2;
    store_.add_stack(task, call, times, middle_of_next_tick);
}

} // namespace pleat

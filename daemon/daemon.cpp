#include "daemon/daemon.hpp"

#include "common/error.hpp"
#include "common/log.hpp"
#include "common/wire/source_codec.hpp"

#include <sys/utsname.h>

namespace pleat {

namespace {

/// Requests that come this close together are one batch, for which the sources are collected once.
constexpr Nanos batch_time = 2 * millisecond;
constexpr Nanos longest_period = 86'400 * second;
/// Each further backlog of this size doubles the time between ticks, so it grows ever more slowly.
constexpr std::size_t backlog_step = std::size_t{4} << 20;
constexpr std::size_t max_doublings = 24;
/// Only a tick frees ended tasks, so this many bring one about whatever the backlog.
constexpr std::size_t max_ended_tasks = 10'000;

std::string describe_system() {
    utsname system{};
    uname(&system);
    return fmt::format("{} {} for {}", system.sysname, system.release, system.machine);
}

/// Nothing if it names a hierarchy that this host lacks. The frontend tells the user if that is a mistake.
std::optional<Focus> focus_of(const daemon_enable& enable, const Hierarchies& declared) {
    if (*enable.typed_focus == 0) return wire::from_wire(enable.focus);
    try {
        return with_tails(Focus::parse(enable.typed_focus, declared), declared);
    } catch (const Error&) {
        return std::nullopt;
    }
}

} // namespace

Daemon::Daemon(EventLoop& loop, wire::Channel& frontend, const MakeMachine& make_machine, const std::string& host_name)
    : loop_(loop), frontend_(frontend), tick_timer_(loop), news_timer_(loop),
      collector_(outbox_, [this] { announce_news(); }), listings_(loop), source_reads_(loop), work_(loop) {
    outbox_.put({DAEMON_HELLO, {.hello = wire::hello()}});
    machine_ = make_machine(loop, collector_);
    collector_.task_table.take_roles_from(*machine_);
    collector_.resource_table.take_kinds_from(*machine_);
    collector_.task_table.name_host(host_name.empty() ? machine_->name() : host_name);
    const std::string architecture = machine_->architecture();
    const daemon_host host{wire::text(collector_.task_table.host_name()), wire::text(architecture),
                           wire::to_wire(machine_->caches())};
    outbox_.put({DAEMON_HOST, {.host = host}});
    flush();
}

void Daemon::in_turn(std::function<void()> work) {
    work_.push([this, work = std::move(work)] {
        const Yielding yielding(false);
        work();
        flush();
    });
}

void Daemon::receive(std::string_view frame) {
    in_turn([this, kept = std::string(frame)] { act_on(kept); });
}

void Daemon::act_on(std::string_view frame) {
    const wire::Received<to_daemon> message(frame);
    const auto& body = message->to_daemon_u;
    if (!greeted_ && message->kind != TO_DAEMON_HELLO) fail("the frontend did not begin with a hello");
    switch (message->kind) {
    case TO_DAEMON_HELLO:
        wire::check_hello(body.hello, "the frontend");
        greeted_ = true;
        break;
    case TO_DAEMON_LOG:
        log_.emplace(loop_, frontend_);
        PLEAT_LOG("pleatd {} is process {} of user {}, on {}", PLEAT_VERSION, getpid(), geteuid(), describe_system());
        break;
    case TO_DAEMON_TRUST_SANDBOXES: machine_->trust_sandboxes(); break;
    case TO_DAEMON_SCHEDULE: schedule(body.schedule); break;
    case TO_DAEMON_METRIC: define(body.metric); break;
    case TO_DAEMON_ENABLE: enable(body.enable); break;
    case TO_DAEMON_DISABLE: disable(body.request); break;
    case TO_DAEMON_ATTACH:
        answer(body.attach.token, [&] {
            PLEAT_LOG("attaching to {}", body.attach.target);
            const Nanos began = now();
            machine_->attach(body.attach.target, body.attach.descendants != 0);
            collector_.task_table.backdate_threads(began);
            settle();
        });
        break;
    case TO_DAEMON_ADOPT:
        PLEAT_LOG("adopting process {}", body.adopt.pid);
        answer(body.adopt.token, [&] { machine_->adopt(body.adopt.pid); });
        break;
    case TO_DAEMON_CONTROL: answer(body.control.token, [&] { control(body.control); }); break;
    case TO_DAEMON_LIST_PROCEDURES: list_procedures(body.list_token); break;
    case TO_DAEMON_DESCRIBE: answer(body.describe.token, [&] { describe(body.describe); }); break;
    case TO_DAEMON_SOURCE: read_source(body.source); break;
    case TO_DAEMON_EXPLAIN: explain(body.explain); break;
    case TO_DAEMON_PRELOAD: preload(body.preload); break;
    case TO_DAEMON_FINISH: answer(body.finish_token, [&] { let_go(); }); break;
    }
}

void Daemon::answer(unsigned token, const std::function<void()>& work) {
    std::string problem;
    try {
        work();
    } catch (const Error& error) {
        problem = bounded(error.what(), WIRE_MAX_TEXT);
        PLEAT_LOG("failed: {}", problem);
    }
    outbox_.put({DAEMON_DONE, {.done = {token, wire::text(problem)}}});
}

void Daemon::for_each_source(const std::function<void(Source&)>& work) {
    for (Source* const source : machine_->sources()) {
        try {
            work(*source);
        } catch (const Error& error) {
            collector_.notice(error.what());
        }
    }
}

void Daemon::schedule(const daemon_schedule& schedule) {
    if (schedule.period <= 0 || schedule.period > longest_period)
        fail("the frontend asked for ticks {} ns apart", schedule.period);
    origin_ = schedule.origin % schedule.period;
    period_ = schedule.period;
    for_each_source([&](Source& source) { source.limit_cost({schedule.cost_limit, schedule.limit_all != 0}); });
    await_tick();
}

void Daemon::define(const daemon_metric& metric) {
    Metric defined = wire::from_wire(metric.metric);
    for (const daemon_recipe& recipe : wire::items(metric.recipes)) {
        if (recipe.sum > static_cast<unsigned>(Recipe::Sum::result)) fail("metric {} has an unknown sum", defined.name);
        const auto functions = wire::items(recipe.functions);
        defined.recipes.push_back({{functions.begin(), functions.end()},
                                   static_cast<Recipe::Sum>(recipe.sum),
                                   recipe.operand,
                                   recipe.condition});
    }
    collector_.resources().define(defined);
}

void Daemon::enable(const daemon_enable& enable) {
    const std::optional<MetricId> metric = collector_.metrics().find(enable.metric);
    const std::optional<Focus> focus = focus_of(enable, collector_.resource_table.hierarchies());
    if (!metric || !focus || !collector_.covers_host(*focus)) return;
    const Request request{enable.request, *metric, *focus, enable.function, enable.optional != 0};
    catch_up();
    collector_.series.add_request(request);
    for_each_source([&](Source& source) { source.enable(request); });
    collector_.series.start_request(request.id);
    caught_up_ = now();
}

void Daemon::disable(RequestId id) {
    const Request* const request = collector_.series.find_request(id);
    if (!request) return;
    catch_up();
    for_each_source([&](Source& source) { source.disable(*request); });
    const Yielding yielding(true);
    collector_.series.remove_request(id);
}

void Daemon::control(const daemon_control& control) {
    constexpr std::array verbs{"pausing", "continuing", "detaching from"};
    PLEAT_LOG("{} process {} (0 is all)", verbs.at(control.action), control.pid);
    switch (control.action) {
    case WIRE_PAUSE: return machine_->pause(control.pid);
    case WIRE_CONTINUE: return machine_->resume(control.pid);
    case WIRE_DETACH: return machine_->detach(control.pid);
    }
}

void Daemon::list_procedures(unsigned token) {
    listings_.push([this, token] {
        answer(token, [&] { collector_.list_procedures(); });
        // Not at once, as a tick may be half written.
        in_turn([] {});
    });
}

void Daemon::explain(const daemon_explain& question) {
    listings_.push([this, token = question.token, function = std::string(question.function)] {
        answer(token, [&] { throw Error(machine_->why_missing(function)); });
        in_turn([] {});
    });
}

void Daemon::preload(const std::string& file) {
    const Yielding yielding(true);
    machine_->preload(file);
}

void Daemon::describe(const daemon_describe& question) {
    const Yielding yielding(true);
    auto facts = machine_->describe(collector_.resources().procedure(wire::from_wire(question.procedure)),
                                    collector_.resources().procedure(wire::from_wire(question.callee)));
    if (!facts) return;
    facts->symbols.resize(std::min<std::size_t>(facts->symbols.size(), DAEMON_MAX_SYMBOLS));
    std::vector<char*> symbols;
    for (std::string& symbol : facts->symbols) {
        symbol = bounded(symbol);
        symbols.push_back(wire::text(symbol));
    }
    facts->line = bounded(facts->line);
    daemon_description description{
        question.procedure,     question.callee, facts->address, facts->size, wire::text(facts->build_id), {},
        wire::text(facts->line)};
    wire::lend(description.symbols, symbols);
    outbox_.put({DAEMON_DESCRIPTION, {.description = description}});
}

void Daemon::read_source(const daemon_read_source& request) {
    source_reads_.push([this, token = request.token, question = wire::from_wire(request.question)] {
        answer(token, [&] {
            SourceFile file;
            machine_->read_source(question, file);
            std::string packed;
            in_background([&] { packed = file.pack(); });
            for (const wire_source_part& part : wire::parts_of(packed)) {
                outbox_.put({DAEMON_SOURCE, {.source = {token, part}}});
                yield_if_due();
            }
        });
        in_turn([] {});
    });
}

void Daemon::collect() {
    for_each_source([](Source& source) { source.collect(); });
    const Nanos earlier = std::exchange(own_cpu_time_, read_clock(CLOCK_PROCESS_CPUTIME_ID));
    if (collector_.task_table.host().life.begin != forever)
        collector_.add(metric::observed_cost, {}, own_cpu_time_ - earlier, 0);
}

void Daemon::settle() {
    collect();
    const Yielding yielding(true);
    collector_.series.settle(now());
}

/// What happened before a request began or ended must reach the series that were open then.
void Daemon::catch_up() {
    if (now() - caught_up_ < batch_time) return;
    settle();
    caught_up_ = now();
}

void Daemon::tick() {
    ticked_ = now();
    collect();
    const Yielding yielding(true);
    collector_.tick(ticked_);
}

void Daemon::await_tick() {
    if (finished_) return;
    const Nanos time = now();
    const Nanos into_period = ((time - origin_) % period_ + period_) % period_;
    tick_timer_.at(time - into_period + period_, [this] {
        in_turn([this] {
            if (!finished_ && is_tick_worth_sending()) tick();
            await_tick();
        });
    });
}

bool Daemon::is_tick_worth_sending() const {
    const std::size_t doublings = std::min(frontend_.queued() / backlog_step, max_doublings);
    return doublings == 0 || (now() - ticked_) >> doublings >= period_ ||
           collector_.task_table.ended_count() >= max_ended_tasks;
}

void Daemon::announce_news() {
    if (news_is_due_) return;
    news_is_due_ = true;
    news_timer_.at(0, [this] { in_turn([this] { send_urgent_news(); }); });
}

void Daemon::send_urgent_news() {
    news_is_due_ = false;
    if (const int processes = collector_.take_gone_live(); processes > 0) {
        settle();
        PLEAT_LOG("{} more processes have their first probes", processes);
        for (int i = 0; i < processes; ++i) outbox_.put({DAEMON_LIVE, {}});
    }
    // An exec ends one task and starts another, but both before the event loop comes here.
    if (collector_.take_emptied()) {
        // A batch system may kill the daemon as soon as the last rank has ended.
        if (!finished_) tick();
        outbox_.put({DAEMON_EMPTY, {}});
    }
}

void Daemon::finish() {
    in_turn([this] { let_go(); });
    // More work can be queued behind the stop, as when the program ends meanwhile.
    while (!work_.is_idle()) {
        in_turn([this] { loop_.stop(); });
        loop_.run();
    }
}

void Daemon::let_go() {
    if (finished_) return;
    finished_ = true;
    tick_timer_.cancel();
    PLEAT_LOG("detaching from all processes");
    try {
        machine_->detach(0);
    } catch (const Error& error) {
        collector_.notice(error.what());
    }
    PLEAT_LOG("detached");
    wait_until([this] { return listings_.is_idle(); });
    tick();
}

void Daemon::flush() {
    for (std::string& records : outbox_.take()) frontend_.send(std::move(records));
}

} // namespace pleat

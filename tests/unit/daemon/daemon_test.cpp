#include "common/error.hpp"
#include "common/wire/framing.hpp"
#include "daemon/daemon.hpp"

#include <catch2/catch.hpp>
#include <malloc.h>

using namespace pleat;

namespace {

/// A machine on which nothing happens but what the test tells the sink.
struct IdleMachine final : Machine {
    std::string name() const override { return "h"; }
    std::string architecture() const override { return "none"; }
    std::vector<Source*> sources() override { return {}; }
    void attach(const std::string& target, bool) override { fail("there is no process {}", target); }
    void adopt(int) override {}
    void pause(int) override {}
    void resume(int) override {}
    void detach(int) override {}
};

/// A daemon, and what a frontend would make of its messages.
struct Rig final : wire::Channel {
    struct Series {
        std::string name;
        Span span{0, forever};
    };

    Rig() {
        daemon.emplace(
            loop, *this,
            [this](EventLoop&, Sink& given) {
                sink = &given;
                return std::make_unique<IdleMachine>();
            },
            "");
        tell({TO_DAEMON_HELLO, {.hello = wire::hello()}});
        tell({TO_DAEMON_SCHEDULE, {.schedule = {0, millisecond, 0.05, 0}}});
    }

    void tell(const to_daemon& message) {
        daemon->receive(wire::encode(message).substr(wire::record_mark_size));
        finish_work();
    }

    void finish_work() const {
        wait_until([this] { return daemon->is_idle(); });
    }

    RequestId enable(MetricId metric, const std::string& focus, const std::string& function = "") {
        const Focus parsed = focus.empty() ? Focus{} : Focus::parse(focus, declared);
        tell({TO_DAEMON_ENABLE,
              {.enable = {++requests, wire::text(sink->metrics()[metric].name), wire::to_wire(parsed),
                          wire::text(function), 0, wire::text("")}}});
        return requests;
    }

    void tick() {
        for (const int before = ticks; ticks == before;) loop.run();
        finish_work();
    }

    std::size_t queued() const override { return 0; }

    void send(std::string records) override {
        wire::FrameReader reader;
        reader.feed(records);
        while (const auto frame = reader.next()) take(*wire::Received<from_daemon>(*frame));
    }

    void take(const from_daemon& message) {
        const auto& body = message.from_daemon_u;
        switch (message.kind) {
        case DAEMON_SERIES: {
            const Series opened{wire::from_wire(body.series.focus).name(), {body.series.since, forever}};
            if (!open.emplace(body.series.series, opened).second) FAIL("a series was opened twice");
            if (body.series.marks != 0) marks[opened.name] = body.series.marks;
            break;
        }
        case DAEMON_CLOSING: open.at(body.closing.series).span.end = body.closing.until; break;
        case DAEMON_SERVES: served[body.serves.request].insert(open.at(body.serves.series).name); break;
        case DAEMON_MARKS: marks[open.at(body.marks.series).name] = body.marks.marks; break;
        case DAEMON_HIERARCHY: declared.declare(wire::from_wire(body.hierarchy)); break;
        case DAEMON_VALUES: {
            const auto packed = wire::items(body.values.packed);
            values[open.at(body.values.series).name] += Distribution::unpack({packed.data(), packed.size()});
            break;
        }
        case DAEMON_TICK: take(body.tick); break;
        case DAEMON_LATE:
            late_span = {body.late.span.begin, body.late.span.end};
            for (const daemon_late_amount& one : wire::items(body.late.amounts))
                late[open.at(one.series).name] += one.amount;
            break;
        case DAEMON_TASK:
            news.push_back(wire::from_wire(body.task.path).back() + (body.task.state == WIRE_ENDED ? " ended" : ""));
            break;
        case DAEMON_EMPTY: news.emplace_back("empty"); break;
        case DAEMON_DONE: news.emplace_back(body.done.error); break;
        default: break;
        }
    }

    void take(const daemon_tick& tick) {
        if (ticks++ > 0 && tick.span.begin != ticked) FAIL("the ticks have a gap");
        ticked = tick.span.end;
        for (const auto& [id, series] : open) {
            const std::int64_t amount = wire::amount_of(tick, id);
            const Nanos measured = series.span.overlap({tick.span.begin, tick.span.end}).length();
            if (measured == 0 && amount != 0) FAIL("an amount has no time");
            totals[series.name] += amount;
            integrals[series.name] += static_cast<double>(amount) * static_cast<double>(measured);
            times[series.name] += static_cast<double>(measured);
        }
        std::erase_if(open, [](const auto& entry) { return entry.second.span.end != forever; });
        loop.stop();
    }

    EventLoop loop;
    Sink* sink = nullptr;
    RequestId requests = 0;
    int ticks = 0;
    Nanos ticked = 0;
    std::map<unsigned, Series> open;
    std::map<std::string, std::int64_t> totals, late;
    Span late_span{};
    std::map<std::string, double> integrals, times;
    std::map<std::string, Distribution> values;
    Hierarchies declared;
    std::map<std::string, Marks> marks;
    std::map<RequestId, std::set<std::string>> served;
    std::vector<std::string> news;
    std::optional<Daemon> daemon;
};

using Totals = std::map<std::string, std::int64_t>;
using Names = std::set<std::string>;
using News = std::vector<std::string>;
const std::string whole = "<Machine,Process,Procedure>";

} // namespace

TEST_CASE("amounts are summed up the tasks, for each resource that a request fits") {
    Rig rig;
    for (const char* focus : {"", "Machine/*", "Machine/other", "Process/*", "Process/b:2@h/*", "Procedure/*"})
        rig.enable(metric::cpu, focus);
    const TaskId a = rig.sink->tasks().process_started(1, "a", -1);
    const TaskId b = rig.sink->tasks().process_started(2, "b", -1);
    rig.sink->add(metric::cpu, {rig.sink->tasks().thread_started(a, 1, "t")}, 1);
    rig.sink->add(metric::cpu, {rig.sink->tasks().thread_started(b, 3, "u")}, 10, estimated);
    rig.sink->add(metric::cpu, {b}, 100);
    rig.sink->add(metric::cpu, {a, rig.sink->resources().procedure({"main"})}, 1000);
    rig.sink->add(metric::cpu, {a, rig.sink->resources().procedure({"libc.so.6", "malloc"})}, 10000);
    rig.sink->add(metric::io_ops, {a}, 100000);
    rig.tick();
    CHECK(rig.totals == Totals{{whole, 111},
                               {"<Machine/h,Process,Procedure>", 111},
                               {"<Machine,Process/a:1@h,Procedure>", 1},
                               {"<Machine,Process/b:2@h,Procedure>", 110},
                               {"<Machine,Process/b:2@h/u:3,Procedure>", 10},
                               {"<Machine,Process,Procedure/main>", 1000}});
    CHECK(rig.marks[whole] == estimated);
    CHECK(rig.marks["<Machine,Process/a:1@h,Procedure>"] == 0);
}

TEST_CASE("a backdated amount is sent for its own span, and only to the series that were open then") {
    Rig rig;
    rig.enable(metric::cpu, "");
    const TaskId process = rig.sink->tasks().process_started(1, "a", -1);
    rig.sink->add(metric::cpu, {process}, 1);
    rig.tick();
    const Span earlier{rig.ticked - microsecond, rig.ticked};
    rig.tick();
    rig.enable(metric::cpu, "Process/*");
    rig.sink->add(metric::cpu, {process}, 10);
    rig.sink->backdate(earlier, [&] { rig.sink->add(metric::cpu, {process}, 100); });
    rig.tick();
    CHECK(rig.late == Totals{{whole, 100}});
    CHECK(rig.late_span.begin == earlier.begin);
    CHECK(rig.late_span.end == earlier.end);
    CHECK(rig.totals[whole] == 11);
}

TEST_CASE("requests that overlap share a series, which closes with the last of them") {
    Rig rig;
    const std::string name = "<Machine,Process,Procedure/f>";
    const Place place{rig.sink->tasks().process_started(1, "a", -1), rig.sink->resources().procedure({"f"})};
    const RequestId by_function = rig.enable(metric::procedure_calls, "", "f*");
    rig.sink->resources().resolved(by_function, place.procedure);
    rig.sink->add(metric::procedure_calls, place, 1);
    rig.tick();
    const RequestId by_focus = rig.enable(metric::procedure_calls, "Procedure/f");
    rig.tick();
    CHECK(rig.served[by_function] == Names{name});
    CHECK(rig.served[by_focus] == Names{name});

    rig.tell({TO_DAEMON_DISABLE, {.request = by_function}});
    rig.sink->add(metric::procedure_calls, place, 10);
    rig.tell({TO_DAEMON_DISABLE, {.request = by_focus}});
    rig.sink->add(metric::procedure_calls, place, 100);
    rig.tick();
    CHECK(rig.totals == Totals{{name, 11}});
    CHECK(rig.open.empty());
}

TEST_CASE("a level counts for as long as its task lives") {
    Rig rig;
    rig.enable(metric::active_processes, "");
    rig.enable(metric::active_processes, "Process/*");
    rig.sink->level(metric::active_processes, rig.sink->tasks().process_started(1, "long", -1), 1);
    rig.tick();
    const TaskId brief = rig.sink->tasks().process_started(2, "brief", -1);
    rig.sink->level(metric::active_processes, brief, 1);
    usleep(300);
    rig.sink->tasks().set_state(brief, TaskState::ended);
    rig.tick();
    rig.tick();

    const std::string long_name = "<Machine,Process/long:1@h,Procedure>";
    const std::string brief_name = "<Machine,Process/brief:2@h,Procedure>";
    const double one = 1 / rig.sink->metrics()[metric::active_processes].scale;
    CHECK(rig.integrals[brief_name] / rig.times[brief_name] == Approx(one));
    CHECK(rig.integrals[whole] / one == Approx(rig.times[long_name] + rig.times[brief_name]).epsilon(0.001));
}

TEST_CASE("a task can be renamed until it is announced") {
    Rig rig;
    rig.enable(metric::cpu, "Process/*/*");
    const TaskId process = rig.sink->tasks().process_started(1, "sh", -1);
    rig.sink->add(metric::cpu, {rig.sink->tasks().thread_started(process, 1, "t")}, 5);
    CHECK(rig.sink->tasks().rename(process, "ls", -1));
    rig.tick();
    CHECK_FALSE(rig.sink->tasks().rename(process, "cat", -1));
    CHECK(rig.news == News{"ls:1@h", "t:1"});
    CHECK(rig.totals == Totals{{"<Machine,Process/ls:1@h/t:1,Procedure>", 5}});
}

TEST_CASE("an exec under the same name is neither an end nor an empty host") {
    Rig rig;
    const TaskId before = rig.sink->tasks().process_started(1, "a", -1);
    rig.tick();
    rig.sink->tasks().set_state(before, TaskState::ended);
    const TaskId after = rig.sink->tasks().process_started(1, "a", -1);
    rig.tick();
    CHECK(rig.news == News{"a:1@h", "a:1@h"});
    rig.sink->tasks().set_state(after, TaskState::ended);
    rig.tick();
    rig.tick();
    CHECK(rig.news == News{"a:1@h", "a:1@h", "a:1@h ended", "empty"});
}

TEST_CASE("memory stays flat however many tasks come and go") {
    Rig rig;
    rig.enable(metric::cpu, "");
    rig.enable(metric::cpu, "Process/*");
    int pid = 0;
    std::int64_t total = 0;
    const auto memory_after = [&](int rounds) {
        for (int round = 0; round < rounds; ++round) {
            for (int i = 0; i < 50; ++i) {
                const TaskId process = rig.sink->tasks().process_started(++pid, "p", -1);
                const TaskId thread = rig.sink->tasks().thread_started(process, pid, "t");
                rig.sink->add(metric::cpu, {thread}, 1);
                rig.sink->level(metric::active_threads, thread, 1);
                rig.sink->tasks().set_state(process, TaskState::ended);
            }
            rig.tick();
            total += rig.totals[whole];
            rig.totals = {}, rig.integrals = rig.times = {}, rig.served = {}, rig.news = {};
        }
        return mallinfo2().uordblks;
    };
    const std::size_t early = memory_after(10);
    CHECK(memory_after(100) < early + 16384);
    CHECK(total == pid);
}

TEST_CASE("threads cost no memory by procedure until a request tells them apart") {
    Rig rig;
    rig.enable(metric::cpu, "Procedure/*");
    const TaskId process = rig.sink->tasks().process_started(1, "p", -1);
    std::vector<TaskId> threads;
    for (int tid = 1; tid <= 200; ++tid) threads.push_back(rig.sink->tasks().thread_started(process, tid, "t"));
    const auto add_to = [&](TaskId task) {
        for (int i = 0; i < 200; ++i)
            rig.sink->add(metric::cpu, {task, rig.sink->resources().procedure({std::to_string(i)})}, 1);
    };
    add_to(process);
    rig.tick();
    const std::size_t early = mallinfo2().uordblks;
    for (const TaskId thread : threads) add_to(thread);
    CHECK(mallinfo2().uordblks < early + 16384);

    rig.enable(metric::cpu, "Process/*/*,Procedure/7");
    add_to(threads[2]);
    rig.tick();
    CHECK(rig.totals["<Machine,Process,Procedure/7>"] == 202);
    CHECK(rig.totals["<Machine,Process/p:1@h/t:3,Procedure/7>"] == 1);
}

TEST_CASE("a later request finds the levels, and a forgotten task's amounts count for the host") {
    Rig rig;
    rig.enable(metric::cpu, "");
    const TaskId process = rig.sink->tasks().process_started(1, "p", -1);
    rig.sink->level(metric::active_threads, rig.sink->tasks().thread_started(process, 1, "t"), 1);
    rig.tick();
    rig.enable(metric::active_threads, "Process/*/*");
    rig.tick();
    CHECK(rig.totals["<Machine,Process/p:1@h/t:1,Procedure>"] > 0);
    rig.sink->tasks().set_state(process, TaskState::ended);
    rig.tick();
    rig.sink->add(metric::cpu, {process}, 5);
    rig.tick();
    CHECK(rig.totals[whole] == 5);
}

TEST_CASE("a refusal is an answer, and a broken protocol an error") {
    Rig rig;
    const std::string target = "nobody";
    rig.tell({TO_DAEMON_ATTACH, {.attach = {1, wire::text(target)}}});
    CHECK(rig.news == News{"there is no process nobody"});
    CHECK_THROWS_AS(rig.tell({TO_DAEMON_SCHEDULE, {.schedule = {}}}), Error);
}

TEST_CASE("a level's repeated part counts for its task, and not for the host") {
    Rig rig;
    rig.enable(metric::memory, "");
    rig.enable(metric::memory, "Process/*");
    rig.sink->level(metric::memory, rig.sink->tasks().process_started(1, "a", -1), 100);
    rig.sink->level(metric::memory, rig.sink->tasks().process_started(2, "b", -1), 80, 70);
    rig.tick();
    rig.totals.clear();
    rig.tick();
    const double scale = MetricCatalog()[metric::memory].scale;
    CHECK(static_cast<double>(rig.totals[whole]) * scale == Approx(110));
    CHECK(static_cast<double>(rig.totals["<Machine,Process/b:2@h,Procedure>"]) * scale == Approx(80));
}

TEST_CASE("a sum is refused until any of its places is measured, and partial from then on") {
    Rig rig;
    rig.enable(metric::wall_time, "Procedure/f");
    const ProcedureId procedure = rig.sink->resources().procedure({"f"});
    const std::string name = "<Machine,Process,Procedure/f>";
    rig.sink->add(metric::wall_time, {rig.sink->tasks().process_started(1, "a", -1), procedure}, 0, refused);
    rig.tick();
    CHECK(rig.marks[name] == (refused | partial));
    rig.sink->add(metric::wall_time, {rig.sink->tasks().process_started(2, "b", -1), procedure}, 0);
    rig.tick();
    CHECK(rig.marks[name] == partial);
}

TEST_CASE("an amount counts for exactly its nodes of further hierarchies") {
    Rig rig;
    ResourceSink& resources = rig.sink->resources();
    CHECK_THROWS_WITH(resources.refinement({{"Peer", {"1"}}}), Catch::Contains("has not declared"));
    resources.declare({"Peer", {"msgs"}});
    resources.declare({"Sync", {"msgs"}});
    rig.tick();
    for (const char* focus : {"", "Peer/*", "Peer/*,Sync/Message/world/*"}) rig.enable(metric::msgs, focus);
    const TaskId a = rig.sink->tasks().process_started(1, "a", -1);
    const auto add = [&](const Refinement& nodes, int amount) {
        rig.sink->add(metric::msgs, {a, any_procedure, resources.refinement(nodes)}, amount);
    };
    add({}, 1);
    add({{"Peer", {"1"}}}, 2);
    add({{"Peer", {"1"}}, {"Sync", {"Message", "world", "7"}}}, 4);
    add({{"Peer", {"1"}}, {"Sync", {"Message", "self", "7"}}}, 8);
    add({{"Sync", {"Message", "world", "7"}}}, 16);
    rig.tick();
    CHECK(rig.totals == Totals{{whole, 1},
                               {"<Machine,Process,Procedure,Peer/1>", 2},
                               {"<Machine,Process,Procedure,Peer/1,Sync/Message/world/7>", 4}});
}

TEST_CASE("a distribution's values are gathered up the tasks") {
    Rig rig;
    const MetricId delay = rig.sink->resources().define({.name = "delay", .kind = MetricKind::distribution});
    for (const char* focus : {"", "Process/b:2@h"}) rig.enable(delay, focus);
    const TaskId a = rig.sink->tasks().process_started(1, "a", -1);
    const TaskId b = rig.sink->tasks().process_started(2, "b", -1);
    for (const auto& [task, value] : {std::pair{a, 900}, {b, 20}, {rig.sink->tasks().thread_started(b, 3, "t"), 30}}) {
        Distribution one;
        one.add(value);
        rig.sink->add_values(delay, {task}, one);
    }
    rig.tick();
    const auto figures = [](const Distribution& all) { return std::array{all.count(), all.sum(), all.max()}; };
    CHECK(figures(rig.values[whole]) == std::array<std::uint64_t, 3>{3, 950, 900});
    CHECK(figures(rig.values["<Machine,Process/b:2@h,Procedure>"]) == std::array<std::uint64_t, 3>{2, 50, 30});
}

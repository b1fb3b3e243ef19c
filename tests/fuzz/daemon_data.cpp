// What the frontend does with all that daemons send.
#include "frontend/hosts/hosts.hpp"
#include "frontend/recording/recorder.hpp"
#include "tests/fuzz/messages.hpp"

#include <unistd.h>
#include <utility>

namespace pleat::fuzz {
namespace {

constexpr int bins = 8;

/// Two daemons take turns: each hello passes the word to the other. `between` is called after each message.
void hear_daemons(Store& store, std::string_view input, const std::function<void()>& between) {
    EventLoop loop;
    CheckedChannel<to_daemon> channel;
    Hosts hosts(loop, store, {}, {[](const std::string&) {}, [] {}, [] {}});
    hosts.request({metric::procedure_calls, {}, "f"}, false);
    std::array links{&hosts.add(channel, "a", 0), &hosts.add(channel, "b", 0)};
    for (DaemonLink* const link : links) link->adopt(1, [](const std::string&) {});
    store.start_phase("later", second);

    for (const std::string& record : records<from_daemon>(input)) {
        if (wire::Received<from_daemon>(frame_of(record))->kind == DAEMON_HELLO) std::swap(links[0], links[1]);
        links[0]->receive(frame_of(record));
        between();
    }
    for (DaemonLink* const link : links) link->lost("");
    store.end();
}

void store_and_present(std::string_view input) {
    Store store(MetricCatalog(), bins, 100 * millisecond);
    hear_daemons(store, input, [] {});
    present(store);
}

/// Whatever the store has taken in must come back from its recording.
void record_and_read(std::string_view input) {
    const std::string file = "recorded.pleat";
    unlink(file.c_str());
    Store store(MetricCatalog(), bins, 100 * millisecond);
    Recorder recorder(store, file);
    Nanos saved = 0;
    hear_daemons(store, input, [&] {
        if (std::exchange(saved, store.complete()) != store.complete()) recorder.flush();
    });
    recorder.flush();

    std::unique_ptr<Store> copy;
    try {
        copy = read_recording(file);
    } catch (const Error& error) {
        fmt::print(stderr, "{}\n", error.what());
    }
    require(copy != nullptr);
    for (HistogramId id = 0; id < store.infos().size(); ++id) {
        const HistogramInfo& info = store.infos()[id];
        if (info.serial == 0 || store.data(id).measured() == 0) continue;
        const auto nodes = copy->resources.find(store.resources.focus(info.focus));
        const auto copied =
            nodes ? copy->find({copy->metrics.require(store.metrics[info.metric].name), *nodes}) : std::nullopt;
        require(copied && copy->infos()[*copied].marks == info.marks);
        // A level's sum depends on the order in which it is added up.
        if (store.metrics[info.metric].kind != MetricKind::level)
            require(copy->data(*copied).exact_total() == store.data(id).exact_total());
        require(copy->data(*copied).measured() == store.data(id).measured());
    }
}

std::string one_hosts_run(char* host, char* process) {
    std::array<std::int64_t, 3> amounts{5, 70'000, 3};
    daemon_tick first{{0, 700 * millisecond}, {}};
    wire::lend_amounts(first, amounts);
    const daemon_tick next{{first.span.end, 2 * second}, first.amounts};
    std::array names{"f"_text, "g"_text};
    std::array frames{0U, 1U};
    daemon_stack stack{1, 2, WIRE_IO_WAIT, millisecond, {2, frames.data()}};
    wire_trace_row row{WIRE_ADDRESSES, 0x1000, 7, "nop"_text, "f+2"_text};
    Distribution delays;
    delays.add(1000, 3);
    delays.add(70'000);
    const std::string packed = delays.pack();
    daemon_values values{4};
    wire::lend(values.packed, packed);
    const Hierarchy loops{"Loop", {"cpu"}};
    const Focus inner = Focus::of("Loop", {"f", "a.c:1", "a.c:2"});
    const wire_path thread = path(process, "t:2"_text);
    daemon_late_amount late{2, 0, 40};
    return from_messages<from_daemon>({
        {DAEMON_HELLO, {.hello = wire::hello()}},
        {DAEMON_HIERARCHY, {.hierarchy = wire::to_wire(loops)}},
        {DAEMON_METRIC, {.metric = {"delay"_text, "seconds"_text, ""_text, WIRE_DISTRIBUTION, 1e-9}}},
        {DAEMON_HOST, {.host = {host, "x86_64"_text, {1, 1, 1, {{0, 1, 32768, 64, 8}}}}}},
        {DAEMON_DONE, {.done = {1, ""_text}}},
        {DAEMON_TASK, {.task = {path(process), 1, 0, WIRE_RUNNING, 0}}},
        {DAEMON_TASK, {.task = {thread, 2, -1, WIRE_RUNNING, 0}}},
        {DAEMON_MODULE, {.module = {"libc.so"_text, "/libc.so"_text, "ab"_text, 0}}},
        {DAEMON_PROCEDURES, {.procedures = {"libc.so"_text, {2, names.data()}}}},
        {DAEMON_SERIES, {.series = {0, metric::procedure_calls, focus(path(), path("f"_text)), 0, 0}}},
        {DAEMON_SERIES, {.series = {1, metric::memory, focus(), 0, 0}}},
        {DAEMON_SERIES, {.series = {2, metric::cpu, focus(thread), 0, 0}}},
        {DAEMON_NODES, {.nodes = wire::to_wire(inner.further)}},
        {DAEMON_SERIES, {.series = {3, metric::cpu, wire::to_wire(inner), 0, 0}}},
        {DAEMON_SERIES, {.series = {4, metric::built_in_count, focus(), 0, 0}}},
        {DAEMON_VALUES, {.values = values}},
        {DAEMON_SERVES, {.serves = {1, 0}}},
        {DAEMON_LIVE, {}},
        {DAEMON_FRAME, {.frame = {0, path("libc.so"_text, "g"_text), CodeKind{CodeKind::Form::python}.pack()}}},
        {DAEMON_FRAME, {.frame = {1, path("f"_text)}}},
        {DAEMON_STACKS, {.stacks = {1, &stack}}},
        {DAEMON_TICK, {.tick = first}},
        {DAEMON_STACKS, {.stacks = {1, &stack}}},
        {DAEMON_LATE, {.late = {{0, 300 * millisecond}, {1, &late}}}},
        {DAEMON_TITLE, {.title = {path(process), "p: idle"_text}}},
        {DAEMON_MARKS, {.marks = {2, estimated}}},
        {DAEMON_TRACE, {.trace = {1, &row}}},
        {DAEMON_NOTICE, {.notice = "look"_text}},
        {DAEMON_CLOSING, {.closing = {2, second}}},
        {DAEMON_TICK, {.tick = next}},
        {DAEMON_TASK, {.task = {thread, 2, -1, WIRE_ENDED, second}}},
        {DAEMON_EMPTY, {}},
    });
}

Inputs runs() {
    const std::string first = one_hosts_run("a"_text, "p:1@a"_text);
    return {first, from_pieces({first, one_hosts_run("b"_text, "p:1@b"_text)})};
}

const Fuzzer daemon_data("daemon_data", store_and_present, runs);
const Fuzzer recorder("recorder", record_and_read, runs);

} // namespace
} // namespace pleat::fuzz

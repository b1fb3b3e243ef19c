#include "tests/support/sample_run.hpp"

namespace pleat {
namespace {

constexpr Nanos tick = 100 * millisecond;
constexpr int ticks = 16;
constexpr int beta_lost_at = 6;

NodeId add_host(Store& store, const std::string& name, wire_state state) {
    store.set_fact("Machine/" + name, "architecture", name == "board" ? "m68020" : "x86_64");
    return store.add_host(name, state);
}

NodeId add_task(Store& store, const Path& path, NodeId host, int system_id, int rank) {
    const NodeId task = store.add_path(root::process, path);
    store.identify_task(task, host, system_id, rank);
    store.set_task_state(task, WIRE_RUNNING, 5);
    return task;
}

void add_notes(Store& store) {
    const Focus solve{.procedure = {"solve"}};
    store.resolve("sol*", store.add_node(root::procedure, "solve"));
    store.add_module({"app", "/opt/app", "a1b2", true});
    store.add_notice("lost the daemon on beta");
    store.add_notice("go.f cannot be timed");
    store.set_findings({{{"cpu_bound", solve, 0.75, {{"cpu", solve}}}, 3 * tick, {tick, 9 * tick}, "solve computes"}},
                       {{{"cpu_bound", {}, 1, {}}, -1, SearchStep::Verdict::holds},
                        {{"cpu_bound", solve, 0.75, {{"cpu_inclusive", solve}}}, 0, SearchStep::Verdict::held},
                        {{"io_wait", {}, 0, {}}, -1, SearchStep::Verdict::refuted},
                        {{"imbalance", {}, 0, {}}, -1, SearchStep::Verdict::testing}});
    store.add_trace_row("board", {TraceTable::opcodes, 0x7001, 112, "moveq #1,d0", "MOVEQ"});
    store.add_trace_row("board", {TraceTable::addresses, 0x20'0000, 112, "moveq #1,d0", "solve+2"});
    store.add_trace_row("board", {TraceTable::registers, 0, UINT64_MAX, "d0", ""});
}

} // namespace

std::unique_ptr<Store> empty_sample_store() {
    MetricCatalog metrics;
    metrics.define({"written", "bytes/sec", "What is written", MetricKind::rate, 1});
    metrics.define({"delay", "seconds", "How long an answer takes", MetricKind::distribution, 1e-9});
    auto store = std::make_unique<Store>(metrics, 4, tick);
    store->set_title("./app -n 2");
    store->set_named({{metric::procedure_calls, {}, "sol*"}, {metric::memory, {.machine = {"*"}}}});
    store->set_traces_instructions(true);
    return store;
}

void add_sample_run(Store& store, const std::function<void()>& after_each_tick) {
    store.declare(opcode_hierarchy(true));
    store.declare({"Route", {"delay"}});
    const NodeId alpha = add_host(store, "alpha", WIRE_RUNNING), beta = add_host(store, "beta", WIRE_LOST);
    add_host(store, "board", WIRE_RUNNING);
    add_task(store, {"app:100@alpha"}, alpha, 100, 0);
    const NodeId thread = add_task(store, {"app:100@alpha", "w\xff\n:101"}, alpha, 101, -1);
    const NodeId lost = add_task(store, {"app:200@beta"}, beta, 200, 1);
    store.add_module({"libc.so.6", "/lib/libc.so.6", "c3d4", false});
    const std::array frames{store.add_path(root::procedure, {"solve"}),
                            store.add_path(root::procedure, {"libc.so.6", "malloc"})};
    store.set_code_kind(frames[0], {CodeKind::Form::native, CodeKind::Owner::user});
    for (const NodeId in_libc : {frames[1], store.resources[frames[1]].parent})
        store.set_code_kind(in_libc, {CodeKind::Form::native, CodeKind::Owner::runtime});
    const CallId in_solve = store.add_calls(std::span(frames).first(1));
    const CallId in_malloc = store.add_calls(frames);
    const NodeListId in_cart = store.add_node_list(store.add_nodes({{"Route", {"shop", "cart"}}}));

    const auto open = [&](MetricId metric, const Focus& focus, Marks marks = 0) {
        const HistogramId id = *store.histogram({metric, store.add_focus(focus)});
        store.mark(id, marks);
        return id;
    };
    const HistogramId calls = open(metric::procedure_calls, {.procedure = {"solve"}});
    const HistogramId memory = open(metric::memory, {.machine = {"alpha"}});
    const HistogramId all_cpu = open(metric::cpu, {}, partial);
    const HistogramId malloc_cpu = open(metric::cpu, {.procedure = {"libc.so.6", "malloc"}}, estimated | partial);
    const HistogramId lost_cpu = open(metric::cpu, {.process = {"app:200@beta"}});
    const HistogramId written = open(store.metrics.require("written"), {.process = store.resources.path(thread)});
    const HistogramId moves =
        open(metric::instructions, {.machine = {"board"}, .further = {{"Opcode", {"MOVEQ"}}}}, estimated);
    const HistogramId delay = open(store.metrics.require("delay"), Focus::of("Route", {"shop", "cart", "add"}));

    for (int number = 0; number < ticks; ++number) {
        const Span span{number * tick, (number + 1) * tick};
        if (number == 8) store.start_phase("solve", span.begin);
        if (number == 12) store.start_phase("output", span.begin);
        if (number == beta_lost_at) store.set_task_state(lost, WIRE_LOST, span.begin);
        store.expect(span);
        if (number < 4 || number > 7) store.add(calls, span, 10 * (number + 1));
        if (number < beta_lost_at) store.add(lost_cpu, span, tick);
        store.add(memory, span, number < 10 ? 1'000'000 : 3'000'000);
        store.add(all_cpu, span, tick);
        store.add(malloc_cpu, span, tick / 4);
        store.add(written, span, number == 0 ? (std::int64_t{1} << 53) + 1 : 0);
        store.add(moves, span, 7);
        Distribution delays;
        delays.add((number + 1) * microsecond, 2);
        store.add(delay, span, delays);
        store.add_stack(thread, in_solve, {{tick, 0, 0, 0, 0}}, span.begin);
        store.add_stack(thread, in_malloc, {{1, 2, 3, 4, 5}}, span.begin);
        store.keep_sample(thread, in_solve, WIRE_COMPUTING, span, tick, 1e7 * tick, in_cart);
        store.advance(span.end);
        after_each_tick();
    }
    store.set_task_state(thread, WIRE_ENDED, ticks * tick);
    add_notes(store);
}

} // namespace pleat

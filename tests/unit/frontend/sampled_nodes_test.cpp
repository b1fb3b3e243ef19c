#include "frontend/recording/recorder.hpp"
#include "frontend/store/sampled_past.hpp"
#include "frontend/store/sampling_errors.hpp"
#include "frontend/store/selection_checks.hpp"

#include <catch2/catch.hpp>
#include <unistd.h>

using namespace pleat;

namespace {

constexpr Nanos tick = 100 * millisecond;

/// A thread whose samples have nodes of two hierarchies that the frontend has never heard of.
class SampledRun {
public:
    SampledRun() {
        store.declare({.name = "Table", .metrics = {"cpu"}, .sampled = true});
        store.declare({.name = "Script", .metrics = {"cpu"}, .sampled = true, .of_files = true});
        store.declare({.name = "Route", .metrics = {"cpu"}});
        store.set_task_state(task_, WIRE_RUNNING, 0);
    }

    /// One tick of ten samples. A procedure that begins with `+` is inlined.
    void add(const std::vector<std::string>& procedures, const std::vector<std::string>& foci) {
        std::vector<NodeId> frames, nodes;
        for (const std::string& name : procedures) {
            const bool inlined = name.starts_with('+');
            frames.push_back(store.add_node(root::procedure, name.substr(inlined)) |
                             (inlined ? CallTree::inlined_bit : 0));
        }
        for (const std::string& focus : foci)
            nodes.push_back(store.add_nodes(Focus::parse(focus, store.hierarchies()).further).at(0));
        const Span span{store.complete(), store.complete() + tick};
        const CallId call = store.add_calls(frames);
        SampledTimes times{{tick}};
        times.squares[WIRE_COMPUTING] = 1e15;
        store.expect(span);
        store.add(*store.histogram({metric::cpu}), span, tick);
        store.add_stack(task_, call, times, span.begin);
        store.keep_sample(task_, call, WIRE_COMPUTING, span, tick, 1e15, store.add_node_list(nodes));
        store.advance(span.end);
    }

    Store store{MetricCatalog(), 1000, tick};

private:
    NodeId task_ = store.add_node(root::process, "app:1@host");
};

using Ticks = std::map<std::string, long>;

Ticks ask(Store& store, const std::string& text) {
    Selection selection = parse_selection(store.metrics, text, store.hierarchies());
    selection.focus = resolve_tails(store.resources, selection.focus);
    add_sampled_past(store, selection);
    Ticks ticks;
    for (const HistogramId id : store.select(selection))
        ticks[store.resources.brief_name(store.resources.focus(store.infos()[id].focus))] =
            std::lround(store.data(id).total() / to_seconds(tick));
    return ticks;
}

void add_usual(SampledRun& run) {
    run.add({"main", "+scan"}, {"Table/shop/orders", "Table/shop/items", "Script//srv/a/q.sql/3"});
    run.add({"main", "scan"}, {"Table/shop/orders", "Script//srv/b/q.sql/3"});
    run.add({"main"}, {"Script//srv/b/q.sql/4"});
    run.store.end();
}

} // namespace

TEST_CASE("a sample counts once for each of its nodes, and for those above them") {
    SampledRun run;
    add_usual(run);
    CHECK(ask(run.store, "cpu@Table/*") == Ticks{{"Table/shop", 2}});
    CHECK(ask(run.store, "cpu@Table/shop/*") == Ticks{{"Table/shop/items", 1}, {"Table/shop/orders", 2}});
    CHECK(ask(run.store, "cpu@Table/*/items,Script/*") == Ticks{{"Script//srv/a/q.sql,Table/shop/items", 1}});
    CHECK(ask(run.store, "cpu@Procedure/*,Table/shop") ==
          Ticks{{"Procedure/main,Table/shop", 1}, {"Procedure/scan,Table/shop", 1}});
    CHECK(ask(run.store, "cpu_inclusive@Procedure/scan") == Ticks{{"Procedure/scan", 2}});
    CHECK(ask(run.store, "cpu@Route/*").empty());
}

TEST_CASE("a file goes by any tail that is its alone") {
    SampledRun run;
    add_usual(run);
    CHECK(ask(run.store, "cpu@Script/b/q.sql") == Ticks{{"Script//srv/b/q.sql", 2}});
    CHECK(ask(run.store, "cpu@Script/./a/q.sql/*") == Ticks{{"Script//srv/a/q.sql/3", 1}});
    CHECK(ask(run.store, "cpu@Script/*/q.sql/3") == Ticks{{"Script//srv/a/q.sql/3", 1}, {"Script//srv/b/q.sql/3", 1}});
    CHECK(ask(run.store, "cpu@Script/.sql").empty());
    CHECK_THROWS_WITH(ask(run.store, "cpu@Script/q.sql"), Catch::Contains("/srv/a/q.sql or /srv/b/q.sql"));
    for (const Path& path : std::vector<Path>{{"/a/12"}, {"/a/12", "3"}, {"<string>", "1"}, {"/x, Table/y.c"}, {"7"}}) {
        const Focus focus{.procedure = {"f"}, .further = {{"Script", path}, {"Table", {"t"}}}};
        CHECK(Focus::parse(run.store.resources.name(focus), run.store.hierarchies()) == focus);
    }
}

TEST_CASE("time of which the node is unknown makes the others partial") {
    SampledRun run;
    run.add({"main"}, {"Table/(unknown)", "Script/q.sql/1"});
    add_usual(run);
    const auto is_partial = [&](const std::string& text) {
        ask(run.store, text);
        const Selection selection = parse_selection(run.store.metrics, text, run.store.hierarchies());
        return (run.store.infos()[run.store.select(selection).at(0)].marks & partial) != 0;
    };
    CHECK(is_partial("cpu@Table/shop"));
    CHECK(!is_partial("cpu@Script/q.sql"));
}

TEST_CASE("a recording keeps the samples' nodes, and what is inlined") {
    const std::string path = "/tmp/pleat-nodes." + std::to_string(getpid());
    SampledRun run;
    add_usual(run);
    Recorder(run.store, path).flush();
    const std::unique_ptr<Store> read = read_recording(path, SampleTimes::always);
    unlink(path.c_str());
    const std::string question = "cpu@Procedure/*,Script/*/*,Table/*/*";
    CHECK(ask(*read, question).size() == 3);
    CHECK(ask(*read, question) == ask(run.store, question));
}

TEST_CASE("past their limit, lists keep their last node") {
    NodeLists lists;
    const NodeListId early = lists.number(std::array<NodeId, 2>{1, 2});
    for (NodeId node = 10; !lists.is_full(); ++node) lists.number(std::array{node});
    CHECK(lists.number(std::array<NodeId, 2>{1, 2}) == early);
    CHECK(lists.nodes(lists.number(std::array<NodeId, 3>{1, 2, 3})) == std::vector<NodeId>{3});
}

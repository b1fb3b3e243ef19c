#include "frontend/recording/recorder.hpp"

#include <catch2/catch.hpp>
#include <list>
#include <random>
#include <sys/stat.h>
#include <unistd.h>

using namespace pleat;

namespace {

constexpr Nanos width = 10 * millisecond;

/// Feeds a store at random, with processes that come and go, late data and phases, and keeps its own tally.
class Simulation {
public:
    explicit Simulation(unsigned seed)
        : random_(seed), store(MetricCatalog(), 2 + static_cast<int>(number(20)), width) {}

    void tick(int new_processes) {
        const Span span{time_, time_ + 1 + number(3 * width)};
        time_ = span.end;
        store.expect(span);
        add(whole_program, span);
        if (number(5) == 0) {
            const Span late{number(span.begin), span.end};
            store.expect(late);
            add(whole_program, late);
        }
        for (; new_processes > 0; --new_processes) {
            const NodeId process = store.add_node(root::process, "job:" + std::to_string(++pids_) + "@host");
            store.identify_task(process, store.add_node(root::machine, "host"), pids_, -1);
            store.set_task_state(process, WIRE_RUNNING, span.begin);
            add({{root::machine, process, root::procedure}}, span);
            store.add_stack(process, store.add_calls(std::array{store.add_node(root::procedure, "main")}), {{7}}, 0);
            store.set_task_state(process, WIRE_ENDED, span.end);
            store.retire(process);
        }
        store.advance(time_);
        if (number(30) == 0) store.start_phase("next", time_);
    }

    Nanos number(Nanos most) { return std::uniform_int_distribution<Nanos>(0, most)(random_); }
    Nanos time() const { return time_; }
    int processes() const { return pids_; }

private:
    void add(const FocusNodes& focus, Span span) {
        const std::int64_t amount = number(1'000'000'000'000);
        store.add(*store.histogram({metric::io_ops, focus}), span, amount);
        store.add(*store.histogram({metric::memory, focus}), span, amount);
        (focus == whole_program ? whole_total : parts_total) += amount;
    }

    std::mt19937 random_;
    Nanos time_ = 0;
    int pids_ = 0;

public:
    Store store;
    std::int64_t whole_total = 0;
    std::int64_t parts_total = 0;
};

/// Every histogram's buckets in every phase, by name.
auto contents(const Store& store) {
    std::map<std::string, std::vector<std::int64_t>> all;
    for (HistogramId id = 0; id < store.infos().size(); ++id) {
        if (store.infos()[id].serial == 0) continue;
        auto& numbers = all[store.metrics[store.infos()[id].metric].name + store.focus_name(id)];
        for (std::size_t phase = 0; phase < store.phases().size(); ++phase) {
            const Histogram& histogram = store.data(id, phase);
            if (histogram.last_bucket() < 0) continue;
            const Slice slice = histogram.slice(0, store.bins - 1);
            numbers.insert(numbers.end(), slice.words.begin(), slice.words.end());
            numbers.insert(numbers.end(), {histogram.width(), histogram.measured()});
        }
    }
    return all;
}

std::int64_t size_of(const std::string& name) {
    struct stat file {};
    REQUIRE(stat(name.c_str(), &file) == 0);
    return file.st_size;
}

const std::string path = std::string(P_tmpdir) + "/pleat-store-test." + std::to_string(getpid());

} // namespace

TEST_CASE("totals stay exact through folds, late data and merging, and a recording holds the same buckets") {
    const unsigned seed = GENERATE(range(0U, 12U));
    Simulation run(seed);
    Store& store = run.store;
    Recorder recorder(store, path);
    for (int tick = 0; tick < 120; ++tick) {
        run.tick(seed % 4 == 0 ? 8 : 0);
        if (run.number(4) == 0) seed % 2 == 0 ? recorder.flush() : recorder.save();
    }
    store.end();
    recorder.flush();
    const std::unique_ptr<Store> read = read_recording(path);
    recorder.discard();

    INFO("seed " << seed);
    CHECK(contents(*read) == contents(store));
    for (const Store* one : {&store, read.get()}) {
        const Histogram& whole = one->data(*one->find({metric::io_ops}));
        CHECK(whole.width() > width);
        CHECK(whole.exact_total() == run.whole_total);
        CHECK(whole.measured() == run.time());

        std::int64_t parts = 0;
        for (const HistogramId id : one->select({metric::io_ops, {.process = {"*"}}}))
            parts += one->data(id).exact_total();
        CHECK(parts == run.parts_total);
        CHECK(one->resources[root::process].children.size() <= Store::ended_tasks_kept + 2);
        CHECK(one->stacks.own_times(one->resources, whole_program).back()[WIRE_COMPUTING] == 7 * run.processes());
    }
}

TEST_CASE("a process id that comes round again is another process, and one that calls exec is not") {
    Store store(MetricCatalog(), 1000, second);
    const auto live = [&](Span life) {
        const NodeId process = store.task_named({"job:7@host"}, life.begin);
        store.identify_task(process, store.add_node(root::machine, "host"), 7, -1);
        store.set_task_state(process, WIRE_RUNNING, life.begin);
        const HistogramId id = *store.histogram({metric::io_ops, {{root::machine, process, root::procedure}}});
        store.expect(life);
        store.add(id, life, 5);
        store.set_task_state(process, WIRE_ENDED, life.end);
        store.retire(process);
        return store.data(id).exact_total();
    };
    CHECK(live({second, 2 * second}) == 5);
    CHECK(live({2 * second, 3 * second}) == 10);
    CHECK(live({60 * second, 61 * second}) == 5);
    CHECK(store.data(store.select({metric::io_ops, {.process = {"job:(ended)@host"}}}).at(0)).exact_total() == 10);
}

TEST_CASE("a long run's recording stays small, and holds the same buckets") {
    constexpr int histograms = 300, bins = 100;
    Store store(MetricCatalog(), bins, width);
    for (int number = 0; number < histograms; ++number) {
        const NodeId procedure = store.add_node(root::procedure, std::to_string(number));
        store.histogram({metric::cpu, {{root::machine, root::process, procedure}}});
    }
    Recorder recorder(store, path);
    for (int tick = 1; tick <= 1000; ++tick) {
        const Span span{store.complete(), tick * 7 * width};
        store.expect(span);
        for (HistogramId id = 0; id < histograms; ++id) store.add(id, span, 1'000'000 + id);
        store.advance(span.end);
        recorder.flush();
        if (tick % 97 == 0) REQUIRE(contents(*read_recording(path)) == contents(store));
    }
    // Kept whole, the log would take 1.5 MB: 5 bytes for each histogram in each save.
    CHECK(size_of(path) < 800'000);
    recorder.discard();
}

TEST_CASE("processes that come and go leave a recording small") {
    Store store(MetricCatalog(), 3000, width);
    Recorder recorder(store, path);
    for (int tick = 0; tick < 3000; ++tick) {
        const Span span{tick * width, (tick + 1) * width};
        const NodeId process = store.add_node(root::process, fmt::format("job:{}@host", tick));
        store.identify_task(process, root::machine, tick, -1);
        store.set_task_state(process, WIRE_RUNNING, span.begin);
        store.expect(span);
        store.add(*store.histogram({metric::cpu, {{root::machine, process, root::procedure}}}), span, 1 << 20);
        store.set_task_state(process, WIRE_ENDED, span.end + (tick < 600 ? second : 0));
        store.retire(process);
        store.advance(span.end);
        if (tick % 10 == 9) recorder.flush();
    }
    CHECK(contents(*read_recording(path)) == contents(store));
    CHECK(size_of(path) < 400'000);
    recorder.discard();
}

// The soak in small: phases begin in the first quarter, and the tasks that are kept give way to longer-lived ones.
TEST_CASE("a recording with many phases stays close to the size of its contents, so it levels off with them") {
    constexpr int ticks = 1200;
    Store store(MetricCatalog(), 100, width);
    Recorder recorder(store, path);
    std::mt19937 random(1);
    std::int64_t size_at_two_thirds = 0;
    for (int tick = 0; tick < ticks; ++tick) {
        const Span span{tick * width, (tick + 1) * width};
        store.expect(span);
        for (int number = 3 * tick; number < 3 * tick + 3; ++number) {
            const NodeId process = store.add_node(root::process, fmt::format("job:{}@host", number));
            store.identify_task(process, root::machine, number, -1);
            store.set_task_state(process, WIRE_RUNNING, span.begin);
            for (MetricId metric = 0; metric < 8; ++metric)
                store.add(*store.histogram({metric, {{root::machine, process, root::procedure}}}), span, 1 << 20);
            store.set_task_state(process, WIRE_ENDED, span.end + static_cast<Nanos>(random() % width));
            store.retire(process);
        }
        store.advance(span.end);
        if (tick < ticks / 4 && tick % 20 == 19) store.start_phase("next", span.end);
        recorder.flush();
        if (tick == 2 * ticks / 3) size_at_two_thirds = size_of(path);
    }
    Recorder afresh(store, path + ".afresh");
    afresh.flush();
    CHECK(size_of(path) <= size_at_two_thirds * 105 / 100);
    // A quarter more for rows that are out of date, and room for the copy that a sweep makes.
    CHECK(size_of(path) < 2 * size_of(path + ".afresh"));
    CHECK(contents(*read_recording(path)) == contents(store));
    afresh.discard();
    recorder.discard();
}

TEST_CASE("a recording that others keep locking holds the same buckets as the store") {
    Simulation run(GENERATE(1U, 2U));
    Recorder recorder(run.store, path);
    std::list<Database> readers;
    for (int tick = 0; tick < 90; ++tick) {
        run.tick(8);
        recorder.flush();
        if (tick % 40 != 9) continue;
        readers.emplace_back(path, Database::Use::reading).run_script("BEGIN; SELECT * FROM run");
    }
    run.store.end();
    recorder.flush();
    CHECK(recorder.has_replaced_file());
    const std::unique_ptr<Store> read = read_recording(path);
    CHECK(contents(*read) == contents(run.store));
    CHECK(read->stacks.own_times(read->resources, whole_program).back()[WIRE_COMPUTING] == 7 * run.processes());
    recorder.discard();
}

TEST_CASE("ranks that end together all keep their entries") {
    Store store(MetricCatalog(), 10, width);
    std::vector<NodeId> ranks;
    for (int rank = 0; rank < 2000; ++rank) ranks.push_back(store.add_node(root::process, std::to_string(rank)));
    for (const NodeId rank : ranks) store.set_task_state(rank, WIRE_RUNNING, 1);
    for (const NodeId rank : ranks) {
        store.set_task_state(rank, WIRE_ENDED, second);
        store.retire(rank);
    }
    CHECK(store.resources[root::process].children.size() == ranks.size());
}

TEST_CASE("tasks that ran one after another do not raise the limit, though one tick tells of them all") {
    Store store(MetricCatalog(), 10, width);
    std::vector<NodeId> jobs;
    for (Nanos job = 1; job <= 2000; ++job) {
        jobs.push_back(store.add_node(root::process, fmt::format("job:{}@host", job)));
        store.identify_task(jobs.back(), root::machine, static_cast<int>(job), -1);
        store.set_task_state(jobs.back(), WIRE_RUNNING, 10 * job + 1);
    }
    for (const NodeId job : jobs) {
        store.set_task_state(job, WIRE_ENDED, store.resources[job].life.begin + 5);
        store.retire(job);
    }
    // One ran at a time, and one entry has the rest.
    CHECK(store.resources[root::process].children.size() == Store::ended_tasks_kept + 2);
}

TEST_CASE("merged tasks' rates are taken over whole buckets, in every phase") {
    constexpr Nanos step = width / 10, phase_begin = 1003 * step;
    constexpr int tasks = 2005;
    Store store(MetricCatalog(), 1000, width);
    Recorder recorder(store, path);
    for (int task = 0; task < tasks; ++task) {
        // The first ones live longest, so each of the others is merged as it ends.
        const Span life{task * step, task * step + (task <= 500 ? step : step / 10)};
        if (life.begin == phase_begin) store.start_phase("late", phase_begin);
        const NodeId process = store.add_node(root::process, fmt::format("job:{}@host", task + 1));
        store.identify_task(process, root::machine, task + 1, -1);
        store.set_task_state(process, WIRE_RUNNING, life.begin);
        store.expect({life.begin, life.begin + step});
        for (const MetricId id : {metric::io_ops, metric::memory})
            store.add(*store.histogram({id, {{root::machine, process, root::procedure}}}), life, 2);
        store.set_task_state(process, WIRE_ENDED, life.end);
        store.retire(process);
        store.advance(life.begin + step);
        if (task % 97 == 0) recorder.flush();
    }
    recorder.flush();
    CHECK(contents(*read_recording(path)) == contents(store));
    recorder.discard();

    const auto merged = [&](MetricId id, std::size_t phase) -> const Histogram& {
        const std::vector<HistogramId> ids = store.select({id, {.process = {"*"}}});
        const auto is_heir = [&](HistogramId one) {
            return store.focus_name(one).find("(ended)") != std::string::npos;
        };
        const auto heir = std::find_if(ids.begin(), ids.end(), is_heir);
        REQUIRE(heir != ids.end());
        return store.data(*heir, phase);
    };
    CHECK(merged(metric::io_ops, 0).exact_total() == 2 * (tasks - 501));
    CHECK(merged(metric::io_ops, 0).measured() == (tasks - 500) * step);
    CHECK(merged(metric::io_ops, 1).measured() == tasks * step - phase_begin);
    CHECK(merged(metric::io_ops, 1).mean() == Approx(2 / to_seconds(step)));
    CHECK(merged(metric::memory, 0).mean() == Approx(2 * store.metrics[metric::memory].scale));
}

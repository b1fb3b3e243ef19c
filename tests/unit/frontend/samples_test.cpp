#include "frontend/recording/recorder.hpp"
#include "frontend/report/presentation.hpp"
#include "frontend/store/sampled_past.hpp"
#include "frontend/store/sampling_errors.hpp"

#include <catch2/catch.hpp>
#include <unistd.h>

using namespace pleat;

namespace {

constexpr Nanos tick = 100 * millisecond;

/// A thread that computes all the time, under `main`, in `hot` or in `rest`.
class SampledRun {
public:
    explicit SampledRun(unsigned seed, std::size_t budget = KeptSamples::usual_budget) : random_(seed) {
        store.set_sample_budget(budget);
        start_process();
    }

    void start_process() {
        task = store.add_node(root::process, "app:" + std::to_string(++pids_) + "@host");
        store.identify_task(task, root::machine, pids_, -1);
        store.set_task_state(task, WIRE_RUNNING, store.complete());
    }

    /// The samples of one tick share its time equally, as the daemon's ledger has it.
    void run(int ticks, double hot_share, int most_samples) {
        for (; ticks > 0; --ticks) {
            const Span span{store.complete(), store.complete() + tick};
            const int samples = std::uniform_int_distribution<int>(1, most_samples)(random_);
            const int hot = std::binomial_distribution<int>(samples, hot_share)(random_);
            store.expect(span);
            store.add(*store.histogram({metric::cpu}), span, tick);
            add("hot", span, hot, tick / samples);
            add("rest", span, samples - hot, tick / samples);
            store.advance(span.end);
        }
    }

    Store store{MetricCatalog(), 1000, tick};
    NodeId task = 0;

private:
    void add(const char* name, Span span, int samples, Nanos weight) {
        if (samples == 0) return;
        const std::array frames{store.add_node(root::procedure, "main"), store.add_node(root::procedure, name)};
        const CallId call = store.add_calls(frames);
        SampledTimes times{{samples * weight}};
        times.squares[WIRE_COMPUTING] = samples * std::pow(weight, 2);
        store.add_stack(task, call, times, span.begin);
        store.keep_sample(task, call, WIRE_COMPUTING, span, times[WIRE_COMPUTING], times.squares[WIRE_COMPUTING]);
    }

    std::mt19937 random_;
    int pids_ = 0;
};

HistogramId ask(Store& store, const std::string& procedure, MetricId metric = metric::cpu) {
    store.add_node(root::procedure, procedure);
    const Selection selection{metric, {.procedure = {procedure}}};
    add_sampled_past(store, selection);
    return store.select(selection).at(0);
}

/// The share of many runs in which the interval of `hot` holds its true time.
double coverage(int ticks, double share, int most_samples, std::size_t budget, Span stretch) {
    constexpr int runs = 1000;
    int held = 0;
    for (int seed = 0; seed < runs; ++seed) {
        SampledRun run(seed, budget);
        run.run(ticks, share, most_samples);
        run.store.end();
        if (stretch.end != forever) limit_to_stretch(run.store, stretch);
        const HistogramId id = ask(run.store, "hot");
        const double truth = share * to_seconds(stretch.overlap({0, ticks * tick}).length());
        held += std::abs(run.store.data(id).total() - truth) <= HistogramErrors(run.store).of_total(id);
    }
    return static_cast<double>(held) / runs;
}

std::string line_of(Store& store) {
    const HistogramId id = ask(store, "hot");
    return sparkline(store.data(id), 0, store.data(id).last_bucket(), 10, HistogramErrors(store).precision(id));
}

} // namespace

// With 1,000 runs, a true 95% comes out between 93% and 97%.
TEST_CASE("95% intervals hold about 95% of the time") {
    const double share = GENERATE(0.1, 0.5, 0.9);
    CAPTURE(share);
    const auto about_95 = Approx(0.955).margin(0.025);
    CHECK(coverage(300, share, 1, KeptSamples::usual_budget, {0, forever}) == about_95);
    CHECK(coverage(100, share, 20, KeptSamples::usual_budget, {0, forever}) == about_95);
    CHECK(coverage(300, share, 5, KeptSamples::usual_budget, {5050 * millisecond, 25030 * millisecond}) == about_95);
}

TEST_CASE("they do so for a handful of samples, and after thinning") {
    CHECK(coverage(40, 0.05, 1, KeptSamples::usual_budget, {0, forever}) >= 0.93);
    CHECK(coverage(1000, 0.3, 5, 0, {0, forever}) == Approx(0.955).margin(0.025));
}

TEST_CASE("thinning keeps to the budget, and favours no time and no size of sample") {
    constexpr std::size_t budget = 1'000'000;
    KeptSamples samples;
    samples.set_budget(budget);
    constexpr Nanos count = 1'000'000;
    std::size_t most = 0;
    for (Nanos number = 0; number < count; ++number) {
        const Span span{number * tick, (number + 1) * tick};
        samples.add(root::process, number % 2, WIRE_COMPUTING, span, number % 2 == 0 ? millisecond : 9 * millisecond,
                    0);
        samples.add(root::process, 0, WIRE_IDLE, span, tick, 0);
        most = std::max(most, samples.size());
    }
    CHECK(most * sizeof(KeptSamples::Sample) <= budget);
    for (const Span half : {Span{0, count / 2 * tick}, Span{count / 2 * tick, count * tick}}) {
        std::array<double, 2> times{}, variances{};
        samples.each(WIRE_COMPUTING, half, [&](const KeptSamples::Estimate& sample) {
            times.at(sample.call) += sample.time;
            variances.at(sample.call) += sample.variance;
        });
        CHECK(times[0] == Approx(count / 4 * millisecond).margin(3 * std::sqrt(variances[0])));
        CHECK(times[1] == Approx(count / 4 * 9 * millisecond).margin(3 * std::sqrt(variances[1])));
        CHECK(std::sqrt(variances[0]) < 0.1 * times[0]);
    }
}

TEST_CASE("a recording has the same samples as its run, through thinning and the merging of processes") {
    const std::string path = "samples." + std::to_string(getpid()) + ".pleat";
    SampledRun run(1, 30'000);
    Recorder recorder(run.store, path);
    for (int process = 0; process < 900; ++process) {
        run.run(2, 0.3, 5);
        run.store.set_task_state(run.task, WIRE_ENDED, run.store.complete());
        run.store.retire(run.task);
        run.start_process();
        if (process % 50 == 0) recorder.flush();
    }
    run.store.end();
    recorder.flush();
    const auto read = read_recording(path);
    unlink(path.c_str());

    const auto by_process = [](const Store& store) {
        std::map<std::string, Nanos> times;
        each_sample(store, {0, forever}, [&](NodeId task, CallId, NodeListId, const SampledTimes& sample) {
            times[store.resources[task].name] += sample[WIRE_COMPUTING];
        });
        return times;
    };
    REQUIRE(run.store.samples.generation() > 1);
    CHECK(by_process(*read) == by_process(run.store));
    // 501 keep their own entries.
    CHECK(to_seconds(by_process(*read).at("app:(ended)@Machine")) == Approx(399 * 0.2).epsilon(0.2));
}

TEST_CASE("a recursion counts once, and a caller has no time of its own") {
    SampledRun run(1);
    run.run(10, 0.5, 1);
    const NodeId main = run.store.add_node(root::procedure, "main");
    const CallId deep = run.store.add_calls(std::array{main, main, main});
    run.store.keep_sample(run.task, deep, WIRE_COMPUTING, {0, tick}, tick, 0);
    CHECK(run.store.data(ask(run.store, "main", metric::cpu_inclusive)).total() == Approx(1.1));
    CHECK(run.store.data(ask(run.store, "main")).total() == Approx(0.1));
}

TEST_CASE("a sparkline shows real phases, and none in noise") {
    int uneven = 0;
    for (int seed = 0; seed < 200; ++seed) {
        SampledRun steady(seed);
        steady.run(50, seed % 2 == 0 ? 0.1 : 0.6, 1);
        const std::string line = line_of(steady.store);
        uneven += line != "██████████" && line != "▁▁▁▁▁▁▁▁▁▁";
    }
    CHECK(uneven <= 2);

    SampledRun phased(1);
    phased.run(40, 0, 10);
    phased.run(20, 0.8, 10);
    phased.run(40, 0, 10);
    CHECK(line_of(phased.store) == "▁▁▁▁██▁▁▁▁");
}

TEST_CASE("an estimate that is not from stacks takes its error from its buckets' scatter") {
    std::mt19937 random(1);
    constexpr int runs = 1000, buckets = 50, mean = 20;
    int held = 0;
    for (int run = 0; run < runs; ++run) {
        Store store(MetricCatalog(), 100, tick);
        const HistogramId id = *store.histogram({metric::page_faults});
        store.mark(id, estimated);
        for (int bucket = 0; bucket < buckets; ++bucket)
            store.add(id, {bucket * tick, (bucket + 1) * tick}, std::poisson_distribution<int>(mean)(random));
        held += std::abs(store.data(id).total() - buckets * mean) <= HistogramErrors(store).of_total(id);
    }
    CHECK(static_cast<double>(held) / runs == Approx(0.955).margin(0.025));
}

TEST_CASE("a figure has no more digits than its error leaves known") {
    CHECK(duration_text(0.2371, {0.0412}) == "240 ± 40 ms");
    CHECK(duration_text(1.2371, {0.114}) == "1.24 ± 0.11 s");
    CHECK(duration_text(1.2371, {0.31, false}) == "1.2 s");
    CHECK(duration_text(1234.2, {0.03}) == "1,234 ± 1 s");
    CHECK(duration_text(0, {0.028}) == "0 ± 30 ms");
    CHECK(duration_text(0.2371) == "237 ms");
    CHECK(percent_text(1.36, {0.52}) == "140 ± 50%");
}

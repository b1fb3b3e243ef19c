// synthetic_recording FILE PROCEDURES THREADS SECONDS [live|sampled]: records a run that never was, on a clock of its
// own, through the real store and recorder. Each procedure and each thread has a `cpu` histogram that changes in every
// bucket. With `live` it is saved as it goes, and what that costs is printed. With `sampled`, its threads' stacks
// are sampled often enough to fill the budget twice.

#include "common/error.hpp"
#include "common/files.hpp"
#include "frontend/recording/recorder.hpp"

#include <random>

namespace {

using namespace pleat;

constexpr int procedures_per_library = 5000;
constexpr std::size_t callees_per_procedure = 6;

class SyntheticRun {
public:
    SyntheticRun(int procedures, int threads) {
        store.set_title("synthetic");
        add_tasks(threads);
        add_procedures(procedures);
    }

    /// The metric `delay`, which gets 1,000 values in each tick.
    void add_distribution() {
        delays_ = store.histogram({store.add_metric({"delay", "seconds", "", MetricKind::distribution, 1e-9})});
    }

    Nanos width() const { return store.phases().front().width; }

    void tick(Nanos length) {
        const Span span{store.complete(), store.complete() + length};
        store.expect(span);
        for (const auto& [id, usual] : series_) {
            const bool level = store.metrics[store.infos()[id].metric].kind == MetricKind::level;
            const double amount = level ? usual : usual * to_seconds(span.length()) * noise_(random_);
            store.add(id, span, static_cast<std::int64_t>(amount));
        }
        add_samples(span);
        if (delays_) add_delays(*delays_, span);
        const Nanos before = read_clock(CLOCK_THREAD_CPUTIME_ID);
        store.advance(span.end);
        longest_fold = std::max(longest_fold, read_clock(CLOCK_THREAD_CPUTIME_ID) - before);
    }

    Store store{MetricCatalog(), 1000, 100 * millisecond};
    Nanos longest_fold = 0;
    double samples_in_second = 0;

private:
    void add_delays(HistogramId id, Span span) {
        constexpr int values_in_tick = 1000;
        std::lognormal_distribution<double> nanos(std::log(100.0 * microsecond), 0.5);
        Distribution values;
        for (int count = 0; count < values_in_tick; ++count) values.add(static_cast<std::uint64_t>(nanos(random_)));
        store.add(id, span, values);
    }

    void add_samples(Span span) {
        const auto count = static_cast<Nanos>(samples_in_second * to_seconds(span.length()));
        for (Nanos number = 0; number < count; ++number) {
            const NodeId thread = threads_[random_() % threads_.size()];
            const auto call = static_cast<CallId>(1 + random_() % (store.stacks.calls().size() - 1));
            const Nanos time = span.length() / count;
            SampledTimes times{{time}};
            times.squares[WIRE_COMPUTING] = static_cast<double>(time) * static_cast<double>(time);
            store.add_stack(thread, call, times, span.begin);
            const Span tick{span.begin + number * time, span.begin + (number + 1) * time};
            store.keep_sample(thread, call, WIRE_COMPUTING, tick, time, times.squares[WIRE_COMPUTING]);
        }
    }

    /// `usual` is a level, or a rate per second, in the metric's units.
    void add_series(MetricId metric, NodeId node, double usual) {
        HistogramKey key{metric};
        key.focus[store.resources.root_of(node)] = node;
        series_.emplace_back(*store.histogram(key), usual / store.metrics[metric].scale);
    }

    NodeId add_task(NodeId parent, const std::string& name, int id, NodeId host) {
        const NodeId task = store.add_node(parent, name);
        store.identify_task(task, host, id, -1);
        store.set_task_state(task, WIRE_RUNNING, 0);
        return task;
    }

    void add_tasks(int threads) {
        const NodeId host = store.add_node(root::machine, "node1");
        const NodeId process = add_task(root::process, "synthetic:1000@node1", 1000, host);
        for (const NodeId node : {NodeId{root::machine}, host, process}) {
            add_series(metric::cpu, node, 1);
            add_series(metric::io_bytes, node, 1e6);
            add_series(metric::memory, node, 1e8);
            add_series(metric::active_threads, node, threads);
        }
        for (int id = 1000; id < 1000 + threads; ++id) {
            threads_.push_back(add_task(process, fmt::format("worker:{}", id), id, host));
            add_series(metric::cpu, threads_.back(), 1.0 / threads);
        }
    }

    void add_procedures(int procedures) {
        std::vector<CallId> calls;
        for (int number = 0; number < procedures; ++number) {
            NodeId module = root::procedure;
            if (const int library = number / procedures_per_library; library > 0) {
                module = store.add_node(root::procedure, fmt::format("libpart{}.so", library));
                store.describe_node(module, {.library = true});
            }
            const NodeId procedure = store.add_node(module, fmt::format("app::Solver::step{}", number));
            const double share = 0.08 / (number + 1);
            add_series(metric::cpu, procedure, share);
            const CallId caller = calls.empty() ? no_call : calls[(calls.size() - 1) / callees_per_procedure];
            std::vector<NodeId> frames = store.stacks.frames(caller);
            frames.push_back(procedure);
            calls.push_back(store.add_calls(frames));
            store.add_stack(threads_[number % threads_.size()], calls.back(),
                            {{static_cast<Nanos>(share * 100 * second)}}, 0);
        }
    }

    std::optional<HistogramId> delays_;
    std::vector<NodeId> threads_;
    std::vector<std::pair<HistogramId, double>> series_;
    std::minstd_rand random_{std::random_device()()};
    std::uniform_real_distribution<float> noise_{0.5, 1.5};
};

std::int64_t bytes_written() {
    const std::string text = read_whole_file("/proc/self/io", 4096);
    return std::stoll(text.substr(text.find("wchar:") + std::strlen("wchar:")));
}

/// Prints the longest that a fold and a save hold up the run, in ms, and the bytes written in each of its last seconds.
void record_live(SyntheticRun& run, Recorder& recorder, Nanos length) {
    constexpr int last_seconds = 5;
    Nanos longest_save = 0;
    const auto go_on = [&](Nanos time) {
        for (Nanos rest = time; rest > 0; rest -= run.width()) run.tick(std::min(rest, run.width()));
        const Nanos before = read_clock(CLOCK_THREAD_CPUTIME_ID);
        recorder.flush();
        longest_save = std::max(longest_save, read_clock(CLOCK_THREAD_CPUTIME_ID) - before);
    };
    while (run.store.complete() < length - last_seconds * second) go_on(std::max(run.width(), second));
    const std::int64_t before = bytes_written();
    for (int turn = 0; turn < last_seconds; ++turn) go_on(second);
    fmt::print("{} {} {}\n", 1e3 * to_seconds(run.longest_fold), 1e3 * to_seconds(longest_save),
               (bytes_written() - before) / last_seconds);
}

} // namespace

int main(int count, char** words) {
    if (count != 5 && count != 6)
        fail("usage: synthetic_recording FILE PROCEDURES THREADS SECONDS [live|sampled|delays]");
    SyntheticRun run(std::stoi(words[2]), std::stoi(words[3]));
    const Nanos length = std::stoll(words[4]) * second;
    Recorder recorder(run.store, words[1]);
    const std::string mode = count == 6 ? words[5] : "";
    constexpr double many_samples = 3e6;
    if (mode == "sampled") run.samples_in_second = many_samples / to_seconds(length);
    if (mode == "delays") run.add_distribution();
    if (mode == "live") record_live(run, recorder, length);
    while (run.store.complete() < length) run.tick(run.width());
    run.store.end();
    recorder.flush();
}

// synthetic_recording FILE PROCEDURES THREADS SECONDS: records a run that never was, on a clock of its own, through
// the real store and recorder. Each procedure and each thread has a `cpu` histogram that changes in every bucket.

#include "common/error.hpp"
#include "frontend/recording/recorder.hpp"

#include <random>

namespace {

using namespace pleat;

constexpr int procedures_per_library = 5000;
constexpr std::size_t callees_per_procedure = 6;

class SyntheticRun {
public:
    SyntheticRun(int procedures, int threads) {
        store.title = "synthetic";
        add_tasks(threads);
        add_procedures(procedures);
    }

    /// One bucket more.
    void tick() {
        const Span span{store.complete(), store.complete() + store.phases().front().width};
        store.expect(span);
        for (const auto& [id, usual] : series_) {
            const bool level = store.metrics[store.infos()[id].metric].kind == MetricKind::level;
            const double amount = level ? usual : usual * to_seconds(span.length()) * noise_(random_);
            store.add(id, span, static_cast<std::int64_t>(amount));
        }
        store.advance(span.end);
    }

    Store store{MetricCatalog(), 1000, 100 * millisecond};

private:
    /// `usual` is a level, or a rate per second, in the metric's units.
    void add_series(MetricId metric, NodeId node, double usual) {
        HistogramKey key{metric};
        key.focus[store.resources.root_of(node)] = node;
        series_.emplace_back(*store.histogram(key), usual / store.metrics[metric].scale);
    }

    NodeId add_task(NodeId parent, const std::string& name, int id, NodeId host) {
        const NodeId task = store.resources.child(parent, name);
        store.resources[task].host = host;
        store.resources[task].system_id = id;
        store.set_task_state(task, WIRE_RUNNING, 0);
        return task;
    }

    void add_tasks(int threads) {
        const NodeId host = store.resources.child(root::machine, "node1");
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
                module = store.resources.child(root::procedure, fmt::format("libpart{}.so", library));
                store.resources[module].library = true;
            }
            const NodeId procedure = store.resources.child(module, fmt::format("app::Solver::step{}", number));
            const double share = 0.08 / (number + 1);
            add_series(metric::cpu, procedure, share);
            const CallId caller = calls.empty() ? no_call : calls[(calls.size() - 1) / callees_per_procedure];
            calls.push_back(store.stacks.callee(caller, procedure));
            store.add_stack(threads_[number % threads_.size()], calls.back(),
                            {static_cast<Nanos>(share * 100 * second)}, 0);
        }
    }

    std::vector<NodeId> threads_;
    std::vector<std::pair<HistogramId, double>> series_;
    std::minstd_rand random_{std::random_device()()};
    std::uniform_real_distribution<float> noise_{0.5, 1.5};
};

} // namespace

int main(int count, char** words) {
    if (count != 5) fail("usage: synthetic_recording FILE PROCEDURES THREADS SECONDS");
    SyntheticRun run(std::stoi(words[2]), std::stoi(words[3]));
    const Nanos length = std::stoll(words[4]) * second;
    while (run.store.complete() < length) run.tick();
    run.store.end();
    Recorder(run.store, words[1]).flush();
}

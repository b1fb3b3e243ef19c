// The consultant on the samples of recorded runs. What is expected comes from the programs, in
// tests/programs/planted*.c; the findings that the recordings themselves hold are not used. The script `record` makes
// them.
#include "frontend/consultant/consultant.hpp"
#include "frontend/recording/recorder.hpp"

#include <catch2/catch.hpp>

using namespace pleat;
using Catch::Matchers::Contains;

namespace {

/// Gives a recording's data to a new store that a consultant observes, as a run's daemons would.
class Replay {
public:
    explicit Replay(const std::string& name)
        : recorded_(read_recording(RECORDINGS "/" + name + ".pleat")),
          store_(recorded_->metrics, recorded_->bins, recorded_->finest_width) {}

    std::vector<Finding> findings(const ConsultantSettings& settings = {}) {
        // The loop never runs, so the last review is the only one, and nothing depends on the clock.
        EventLoop loop;
        Hosts no_daemons(loop, store_, {}, {[](const std::string&) {}, [] {}, [] {}});
        SymbolLookup symbols(no_daemons);
        Consultant consultant(loop, no_daemons, symbols, settings, 0.05);
        copy_samples();
        copy_histograms();
        store_.end();
        bool concluded = false;
        consultant.conclude([&] { concluded = true; });
        REQUIRE(concluded);
        return store_.findings();
    }

private:
    NodeId copy(NodeId recorded) {
        if (recorded < root::count) return recorded;
        const Node& node = recorded_->resources[recorded];
        const NodeId id = store_.add_node(copy(node.parent), node.name);
        NodeFacts facts = node;
        facts.host = copy(node.host);
        store_.describe_node(id, facts);
        return id;
    }

    void copy_samples() {
        const Nanos tick = store_.finest_width;
        for (Span span{0, tick}; span.begin < recorded_->complete(); span = {span.end, span.end + tick}) {
            for (int activity = 0; activity <= WIRE_IDLE; ++activity)
                recorded_->samples.each(activity, span, [&](const KeptSamples::Estimate& sample) {
                    std::vector<NodeId> frames = recorded_->stacks.frames(sample.call);
                    for (NodeId& frame : frames) frame = copy(frame);
                    SampledTimes times{};
                    times[activity] =
                        std::llround(sample.time * ratio(sample.span.overlap(span).length(), sample.span.length()));
                    store_.add_stack(copy(sample.task), store_.add_calls(frames), times, span.begin);
                });
            store_.expect(span.overlap({0, recorded_->complete()}));
            store_.advance(span.end);
        }
    }

    void copy_histograms() {
        for (HistogramId id = 0; id < recorded_->infos().size(); ++id) {
            HistogramKey key = recorded_->infos()[id];
            for (NodeId& node : key.focus.basic) node = copy(node);
            const int last = recorded_->phases().front().bucket_at(recorded_->complete() - 1);
            store_.assign(0, store_.histogram(key).value(), recorded_->data(id).slice(0, last));
        }
    }

    std::unique_ptr<Store> recorded_;
    Store store_;
};

std::string verdict(const Finding& finding) {
    return finding.hypothesis + " " + (finding.focus.procedure.empty() ? "" : finding.focus.procedure.back());
}

} // namespace

TEST_CASE("the first finding names the planted bottleneck") {
    const auto [name, expected, words] = GENERATE(table<std::string, std::string, std::string>({
        {"deep", "cpu_bound solve", "computing in solve"},
        {"lock", "sync_wait update_ledger", "called from update_ledger"},
        {"slow_source", "io_wait fetch_record", "read, called from fetch_record"},
        // Without probes the size is the process's, which writes 64 KiB once for every 20,000 single bytes.
        {"small_writes", "small_io log_byte", "of 4 B on average"},
        {"uneven_threads", "imbalance pack", "that time in pack"},
        {"ranks", "imbalance pack", "in MPI_Allreduce, called from exchange"},
    }));
    CAPTURE(name);
    const std::vector<Finding> findings = Replay(name).findings();
    REQUIRE_FALSE(findings.empty());
    CHECK(verdict(findings.front()) == expected);
    CHECK_THAT(findings.front().text, Contains(words));
}

TEST_CASE("an imbalance says which rank waits for which") {
    CHECK_THAT(Replay("ranks").findings().at(0).text, Contains("rank 1 waits") && Contains("rank 0 spends"));
}

TEST_CASE("the waits of an even team and of an idle pool are no findings") {
    const std::string name = GENERATE("even_threads", "idle_pool");
    CAPTURE(name);
    const std::vector<Finding> findings = Replay(name).findings();
    REQUIRE_FALSE(findings.empty());
    for (const Finding& finding : findings) CHECK(finding.hypothesis == "cpu_bound");
}

TEST_CASE("writes are small only from the rate that the settings give") {
    ConsultantSettings settings;
    settings.small_io_rate = 1e9;
    CHECK(verdict(Replay("small_writes").findings(settings).at(0)) == "cpu_bound log_byte");
}

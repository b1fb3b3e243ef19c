// A real store and visi server on one thread, and the visi library on another.
#include "common/wire/local_socket.hpp"
#include "frontend/visis/visi_server.hpp"
#include "visi/visi.hpp"

#include <catch2/catch.hpp>
#include <random>
#include <thread>

using namespace pleat;

namespace {

constexpr Nanos tick = 10 * millisecond;

/// What went into one histogram, tallied without a Histogram.
struct Tally {
    HistogramId id = 0;
    std::int64_t amount = 0;
    Nanos measured = 0;
};

/// Feeds a store ticks of uneven length, of which some are left out and some come late.
class RandomRun {
public:
    RandomRun(Store& store, unsigned seed) : store_(store), random_(seed) {
        std::vector<Selection> named;
        for (const MetricId id : {metric::procedure_calls, metric::page_faults, metric::memory}) {
            tallies.push_back({*store.histogram({id})});
            named.push_back({id});
        }
        store.set_named(named);
    }

    void step() {
        const Span span{time_, time_ + 1 + static_cast<Nanos>(random_() % (3 * tick))};
        time_ = span.end;
        for (Tally& tally : tallies) {
            if (random_() % 5 == 0) continue;
            const auto amount = static_cast<std::int64_t>(random_() >> (24 + random_() % 40));
            tally.amount += amount;
            tally.measured += span.length();
            held_.push_back({tally.id, span, amount});
        }
        if (random_() % 3 == 0) deliver();
        store_.advance(time_);
    }

    void finish() {
        deliver();
        store_.advance(time_);
        store_.end();
    }

    std::vector<Tally> tallies;

private:
    void deliver() {
        for (const auto& [id, span, amount] : std::exchange(held_, {})) {
            store_.expect(span);
            store_.add(id, span, amount);
        }
    }

    Store& store_;
    std::mt19937_64 random_;
    Nanos time_ = 0;
    std::vector<std::tuple<HistogramId, Span, std::int64_t>> held_;
};

struct FoldCounter : visi::Listener {
    void folded() override { ++folds; }
    int folds = 0;
};

} // namespace

TEST_CASE("folding keeps every total and the time measured, alike in the frontend and in a visi") {
    setenv(wire::run_variable, std::to_string(getpid()).c_str(), 1);
    for (unsigned seed = 0; seed < 30; ++seed) {
        CAPTURE(seed);
        EventLoop loop;
        Children children(loop);
        Store store(MetricCatalog(), 4 + static_cast<int>(seed), tick);
        RandomRun run(store, seed);
        const VisiServer server(loop, children, store, nullptr, false, [] {});
        std::thread frontend([&] { loop.run(); });

        FoldCounter counter;
        visi::Visi client(counter);
        for (int step = 0; step < 300; ++step) loop.post([&] { run.step(); });
        loop.post([&] { run.finish(); });
        const bool complete = client.run();
        loop.post([&] { loop.stop(); });
        frontend.join();

        REQUIRE(complete);
        REQUIRE(counter.folds >= 3);
        REQUIRE(client.grid().width() == tick << counter.folds);
        for (int metric = 0; const Tally& tally : run.tallies) {
            const Histogram& original = store.data(tally.id);
            const Histogram& copy = client.grid().find({metric, 0})->histogram;
            if (client.grid().metrics()[metric++].kind == MetricKind::rate) REQUIRE(copy.exact_total() == tally.amount);
            REQUIRE(copy.total() == original.total());
            REQUIRE(copy.measured() == tally.measured);
            for (int bucket = 0; bucket < store.bins; ++bucket) {
                REQUIRE(copy.measured(bucket) == original.measured(bucket));
                REQUIRE(copy.value(bucket) == original.value(bucket));
            }
        }
    }
}

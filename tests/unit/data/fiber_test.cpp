#include "common/error.hpp"
#include "common/fiber.hpp"

#include <catch2/catch.hpp>
#include <thread>

using namespace pleat;

TEST_CASE("the event loop goes on while a fiber computes") {
    EventLoop loop;
    FiberGroup fibers(loop);
    bool answered = false;
    fibers.spawn([&] {
        while (!answered) yield_if_due();
        loop.stop();
    });
    loop.post([&] { answered = true; });
    loop.run();
    CHECK(answered);
}

TEST_CASE("fibers that need one lazy value wait for one computation in another thread") {
    EventLoop loop;
    FiberGroup fibers(loop);
    Lazy<std::thread::id> maker;
    std::atomic<bool> may_end = false;
    std::atomic<int> computations = 0;
    std::vector<std::thread::id> seen;
    for (int i = 0; i < 2; ++i) {
        fibers.spawn([&] {
            seen.push_back(maker.get(true, [&] {
                may_end.wait(false);
                ++computations;
                return std::this_thread::get_id();
            }));
            if (seen.size() == 2) loop.stop();
        });
    }
    loop.post([&] {
        may_end = true;
        may_end.notify_all();
    });
    loop.run();
    CHECK(computations == 1);
    CHECK(seen[0] == seen[1]);
    CHECK(seen[0] != std::this_thread::get_id());
}

TEST_CASE("where yielding is forbidden, background work is done in place") {
    EventLoop loop;
    FiberGroup fibers(loop);
    std::thread::id worker;
    fibers.spawn([&] {
        const Yielding yielding(false);
        in_background([&] { worker = std::this_thread::get_id(); });
    });
    CHECK(worker == std::this_thread::get_id());
}

TEST_CASE("a work queue keeps its order though its work waits, also without the event loop") {
    EventLoop loop;
    WorkQueue queue(loop);
    std::string order;
    queue.push([&] {
        sleep_for(millisecond);
        order += 'a';
    });
    queue.push([&] { order += 'b'; });
    order += '-';
    wait_until([&] { return queue.is_idle(); });
    CHECK(order == "-ab");
}

TEST_CASE("a failure in the background comes out of the event loop") {
    EventLoop loop;
    FiberGroup fibers(loop);
    fibers.spawn([] {
        sleep_for(0);
        in_background([] { fail("broken"); });
    });
    CHECK_THROWS_WITH(loop.run(), "broken");
}

TEST_CASE("a group unwinds the fibers that it still has") {
    EventLoop loop;
    std::weak_ptr<int> local;
    {
        FiberGroup fibers(loop);
        fibers.spawn([&] {
            const auto owner = std::make_shared<int>();
            local = owner;
            wait_until([] { return false; });
        });
        CHECK_FALSE(local.expired());
    }
    CHECK(local.expired());
}

TEST_CASE("a timer that is set again on each turn of the loop is not shut out") {
    EventLoop loop;
    Timer timer(loop);
    int turns = 0;
    std::function<void()> turn = [&] {
        timer.at(0, [&] { loop.stop(); });
        if (++turns == 1000) loop.stop();
        loop.post(turn);
    };
    loop.post(turn);
    loop.run();
    CHECK(turns < 1000);
}

// What: C++ exceptions thrown, cleaned up and rethrown through probed frames
// Build: g++ -O2 {src} -o {exe}
// Probe: thrower 300
// Probe: cleans_up 300
// Probe: rethrows 300
// Exit: 0
#include <cstdio>
#include <stdexcept>

struct Tally {
    int thrower = 0, cleans_up = 0, rethrows = 0, destroyed = 0;
};
struct Guard {
    Tally& t;
    ~Guard() { ++t.destroyed; }
};

[[gnu::noipa]] int thrower(Tally& t, int i) {
    ++t.thrower;
    if (i % 3 == 0) throw std::runtime_error("multiple of three");
    return i;
}

[[gnu::noipa]] int cleans_up(Tally& t, int i) {
    ++t.cleans_up;
    Guard guard{t};
    return thrower(t, i) + 1;
}

[[gnu::noipa]] int rethrows(Tally& t, int i) {
    ++t.rethrows;
    try {
        return cleans_up(t, i) + 1;
    } catch (const std::runtime_error&) {
        if (i % 2 == 0) throw;
        return 0;
    }
}

int main() {
    Tally t;
    int caught = 0, sum = 0;
    for (int i = 0; i < 300; ++i) {
        try {
            sum += rethrows(t, i);
        } catch (const std::exception&) {
            ++caught;
        }
    }
    std::printf("thrower %d\ncleans_up %d\nrethrows %d\n", t.thrower, t.cleans_up, t.rethrows);
    std::printf("caught %d, destroyed %d, sum %d\n", caught, t.destroyed, sum);
    return !(caught == 50 && t.destroyed == 300 && sum == 30400);
}

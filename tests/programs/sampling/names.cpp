// Functions whose linker names differ from what their programmer calls them.
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace geo {
[[gnu::noipa]] long area(long side) { return side * side; }
[[gnu::noipa]] long area(long width, long height) { return width * height; }
[[gnu::noipa]] std::string label(long side) { return side > 9 ? throw std::range_error("side") : std::to_string(side); }

template <class A, class B>
struct Pair {
    A a;
    B b;
    [[gnu::noipa]] long sum() const { return a + b; }
    [[gnu::noipa]] bool operator<(const Pair& other) const { return a < other.a; }
};
} // namespace geo

extern "C" {
[[gnu::target_clones("avx2", "default")]] long scale(long value) { return value * 3; }
[[gnu::noipa]] long __inner_name(long value) {
    if (value < 0) std::abort();
    return value + 1;
}
[[gnu::weak, gnu::alias("__inner_name")]] long outer_name(long value) noexcept;
}

int main(int count, char**) {
    const geo::Pair<int, long> pair{count, 2};
    try {
        return static_cast<int>(geo::area(count) + geo::area(count, 2) + pair.sum() + (pair < geo::Pair<int, long>{}) +
                                scale(count) + geo::label(count).size());
    } catch (const std::exception&) {
        return 0;
    }
}

// What: overloads, and C++ names containing commas, spaces, slashes, parentheses and angle brackets
// Build: g++ -O2 {src} -o {exe}
// Probe: geo::area 30
// Probe: geo::Ratio::operator/ 40
// Probe: geo::Ratio::operator< 50
// Probe: geo::Ratio::operator() 60
// Probe: geo::Pair<int, long>::sum 70
// Probe: geo::convert<long, int> 80
// Exit: 0
#include <cstdio>

namespace geo {
[[gnu::noipa]] long area(long side) { return side * side; }
[[gnu::noipa]] long area(long width, long height) { return width * height; }

struct Ratio {
    long num, den;
    [[gnu::noipa]] Ratio operator/(Ratio o) const { return {num * o.den, den * o.num}; }
    [[gnu::noipa]] bool operator<(Ratio o) const { return num * o.den < o.num * den; }
    [[gnu::noipa]] long operator()(long x) const { return x * num / den; }
};

template <class A, class B>
struct Pair {
    A a;
    B b;
    [[gnu::noipa]] long sum() const { return a + b; }
};

template <class To, class From>
[[gnu::noipa]] To convert(From x) {
    return To(x) * 1000;
}
} // namespace geo

static int bad;

template <class Check>
static int repeat(int times, Check check) {
    int n = 0;
    for (; n < times; ++n) bad += !check();
    return n;
}

int main() {
    using namespace geo;
    const Ratio half{1, 2}, third{1, 3};
    std::printf("geo::area %d\n",
                repeat(10, [] { return area(3) == 9; }) + repeat(20, [] { return area(3, 4) == 12; }));
    std::printf("geo::Ratio::operator/ %d\n", repeat(40, [&] { return (half / third).num == 3; }));
    std::printf("geo::Ratio::operator< %d\n", repeat(50, [&] { return third < half; }));
    std::printf("geo::Ratio::operator() %d\n", repeat(60, [&] { return half(10) == 5; }));
    std::printf("geo::Pair<int, long>::sum %d\n", repeat(70, [] { return Pair<int, long>{1, 2}.sum() == 3; }));
    std::printf("geo::convert<long, int> %d\n", repeat(80, [] { return convert<long>(4) == 4000; }));
    // Other instantiations: these must not be counted under the names above.
    repeat(7, [] { return Pair<long, int>{1, 2}.sum() == 3 && convert<int>(4L) == 4000; });
    std::printf("bad %d\n", bad);
    return bad != 0;
}

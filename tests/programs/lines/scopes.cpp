// Functions that are inlined from each kind of scope. The linker can drop `unused`, which is larger than all the rest.
static volatile int sink;

namespace outer {
inline void shared(int x) { sink = x + 1; }
namespace {
struct Counter {
    static void add(int x) { sink = sink + x; }
};
} // namespace
} // namespace outer

template <int count>
[[gnu::always_inline]] inline void repeat() {
    if constexpr (count == 0) {
        sink = sink * 3;
    } else {
        repeat<count - 1>();
        repeat<count - 1>();
    }
}

void unused() { repeat<9>(); }

int main(int count, char**) {
    const auto first = [](int x) { outer::Counter::add(x); };
    const auto second = [](int x) { outer::shared(x * 7); };
    for (int i = 0; i < count; ++i) {
        first(i);
        second(i);
    }
}

// The C++ library's start-up and unwinder ask more of the system than C's do.
#include <iostream>

namespace geo {
template <class Number>
[[gnu::noinline]] Number twice(Number number) {
    if (number == 7) throw std::runtime_error("seven");
    return 2 * number;
}
} // namespace geo

int main() {
    for (int number = 0; number < 10; ++number) {
        try {
            geo::twice(number);
        } catch (const std::exception& error) {
            std::cout << error.what();
        }
    }
}

// What: direct recursion 100000 frames deep, and mutual recursion 2000 frames deep
// Build: gcc -O2 -fno-optimize-sibling-calls {src} -o {exe}
// Probe: sum_down 100000
// Probe: is_even 1001
// Probe: is_odd 1000
// Exit: 0
#include <stdio.h>

struct tally {
    long sum_down, is_even, is_odd;
};
int is_odd(struct tally* t, int n);

__attribute__((noipa)) long sum_down(struct tally* t, long n) {
    t->sum_down++;
    return n == 1 ? 1 : n + sum_down(t, n - 1);
}

__attribute__((noipa)) int is_even(struct tally* t, int n) {
    t->is_even++;
    return n == 0 ? 1 : is_odd(t, n - 1);
}

__attribute__((noipa)) int is_odd(struct tally* t, int n) {
    t->is_odd++;
    return n == 0 ? 0 : is_even(t, n - 1);
}

int main(void) {
    struct tally t = {0};
    long sum = sum_down(&t, 100000);
    int even = is_even(&t, 2000);
    printf("sum_down %ld\nis_even %ld\nis_odd %ld\n", t.sum_down, t.is_even, t.is_odd);
    printf("sum %ld, even %d\n", sum, even);
    return !(sum == 5000050000 && even);
}

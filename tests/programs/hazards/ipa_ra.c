// What: a caller keeps values in scratch integer and xmm registers across a call (-fipa-ra)
// Build: gcc -O2 -fipa-ra -fno-tree-vectorize {src} -o {exe}
// Probe: leaf 1000
// Exit: 0
#include <stdio.h>

// Not noipa: the caller must be able to see how few registers this touches.
__attribute__((noinline, noclone)) static long leaf(long x) { return x * 1000 + 7; }

#define EACH(M) M(0) M(1) M(2) M(3) M(4) M(5) M(6) M(7) M(8) M(9) M(10) M(11)
#define LOAD(k)                                                                                                        \
    long n##k = in[k];                                                                                                 \
    double d##k = din[k];
#define CHECK(k) bad += (n##k != in[k]) + (d##k != din[k]);

__attribute__((noipa)) static long caller(long x) {
    static volatile long in[12] = {11, 22, 33, 44, 55, 66, 77, 88, 99, 110, 121, 132};
    static volatile double din[12] = {.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5, 10.5, 11.5};
    EACH(LOAD)
    __asm__ volatile("" : "+r"(x));
    long bad = leaf(x);
    __asm__ volatile("" : "+r"(bad));
    bad = bad != x * 1000 + 7;
    EACH(CHECK)
    return bad;
}

int main(void) {
    long n, bad = 0;
    for (n = 0; n < 1000; n++) bad += caller(n);
    printf("leaf %ld\nbad %ld\n", n, bad);
    return bad != 0;
}

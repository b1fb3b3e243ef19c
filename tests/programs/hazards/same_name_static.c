// What: two translation units each have a static function of the same name
// Build: gcc -O2 -DSECOND -c {src} -o {dir}/same_name_second.o && gcc -O2 {src} {dir}/same_name_second.o -o {exe}
// Probe: update 130
// Exit: 0
#include <stdio.h>

long second_unit(int* calls);

#ifdef SECOND
__attribute__((noipa)) static long update(int* calls, long x) {
    ++*calls;
    return x * 2;
}

long second_unit(int* calls) {
    long x = 1;
    for (int i = 0; i < 30; i++) x = update(calls, x);
    return x;
}
#else
__attribute__((noipa)) static long update(int* calls, long x) {
    ++*calls;
    return x + 3;
}

int main(void) {
    int calls = 0;
    long x = 0;
    for (int i = 0; i < 100; i++) x = update(&calls, x);
    long y = second_unit(&calls);
    printf("update %d\nresults %ld %ld\n", calls, x, y);
    return !(x == 300 && y == 1L << 30);
}
#endif

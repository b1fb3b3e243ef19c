// Calls functions with known arguments and results, and does known I/O from two procedures.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noipa)) long scale(long x, int factor, long third, long fourth) { return x * factor + third - fourth; }
__attribute__((noipa)) long forwards(long x) { return scale(x, -2, 0, 0); }
__attribute__((noipa)) long triangle(long n) { return n == 0 ? 0 : triangle(n - 1) + scale(n, 1, 0, 0); }

__attribute__((noipa)) int writer(int to) {
    int done = 0;
    for (int i = 0; i < 100; i++) done += (int)write(to, "0123456789", 10);
    return done;
}

__attribute__((noipa)) int reader(int from) {
    char bytes[64];
    return (int)read(from, bytes, sizeof bytes) + (int)read(-1, bytes, 1);
}

int main(void) {
    for (long i = 1; i <= 100; i++) forwards(i);
    triangle(10);
    for (long i = 0; i < 10; i++) scale(i, 7, 5, i);
    return writer(open("/dev/null", O_WRONLY)) != 1000 || reader(open("/dev/zero", O_RDONLY)) != 63 || puts("done") < 0;
}

// What: arguments and results in xmm, ymm (needs AVX), the x87 stack, al (varargs) and r10 (static chain)
// Build: gcc -O2 -fno-omit-frame-pointer {src} -o {exe}
// Probe: eight_doubles 5000
// Probe: add_ymm 5000
// Probe: x87_pair 5000
// Probe: sum_varargs 5000
// Probe: read_chain 5000
// Exit: 0
#include <complex.h>
#include <immintrin.h>
#include <stdarg.h>
#include <stdio.h>

struct two {
    double a, b;
};

__attribute__((noipa)) struct two eight_doubles(double a, double b, double c, double d, double e, double f, double g,
                                                double h) {
    return (struct two){a + 2 * b + 3 * c + 4 * d, e + 2 * f + 3 * g + 4 * h};
}

__attribute__((noipa, target("avx"))) __m256d add_ymm(__m256d a, __m256d b) { return a * b + a; }

__attribute__((noipa)) long double complex x87_pair(long double x) { return CMPLXL(x + 1, x - 1); }

__attribute__((noipa)) double sum_varargs(int n, ...) {
    va_list ap;
    va_start(ap, n);
    double sum = 0;
    while (n--) sum += va_arg(ap, double);
    va_end(ap);
    return sum;
}

long read_chain(void), (*volatile chained)(void) = read_chain;
__asm__(".text; .p2align 4; .globl read_chain; .type read_chain, @function\n"
        "read_chain: .cfi_startproc; mov (%r10), %rax; add $1, %rax; ret\n"
        ".cfi_endproc; .size read_chain, .-read_chain");

__attribute__((noipa, target("avx"))) static int ymm_is_wrong(double x) {
    __m256d r = add_ymm((__m256d){x, x + 1, x + 2, x + 3}, (__m256d){1, 2, 3, 4});
    return r[0] != 2 * x || r[1] != 3 * (x + 1) || r[2] != 4 * (x + 2) || r[3] != 5 * (x + 3);
}

int main(void) {
    long n, xmm = 0, ymm = 0, x87 = 0, al = 0, r10 = 0;
    for (n = 0; n < 5000; n++) {
        struct two t = eight_doubles(n, 1, 2, 3, n, 4, 5, 6);
        xmm += t.a != n + 20 || t.b != n + 47;
        ymm += ymm_is_wrong(n);
        long double fine = n + 0x1p-45L;
        x87 += x87_pair(fine) != CMPLXL(fine + 1, fine - 1);
        al += sum_varargs(3, (double)n, 0.25, 0.5) != n + 0.75;
        volatile long frame = n;
        r10 += __builtin_call_with_static_chain(chained(), &frame) != n + 1;
    }
    printf("eight_doubles %ld\nadd_ymm %ld\nx87_pair %ld\n", n, n, n);
    printf("sum_varargs %ld\nread_chain %ld\n", n, n);
    printf("bad: xmm %ld, ymm %ld, x87 %ld, al %ld, r10 %ld\n", xmm, ymm, x87, al, r10);
    return xmm || ymm || x87 || al || r10;
}

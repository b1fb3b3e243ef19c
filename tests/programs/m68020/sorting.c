/* Several million instructions of glibc and floating point. Usage: sorting [ROUNDS] */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { size = 4000 };

static unsigned comparisons;

__attribute__((noipa)) int compare(const void* a, const void* b) {
    ++comparisons;
    return (*(const int*)a > *(const int*)b) - (*(const int*)a < *(const int*)b);
}

__attribute__((noipa)) int fibonacci(int n) {
    if (n < 2) return n;
    volatile int earlier = fibonacci(n - 1), later = fibonacci(n - 2);
    return earlier + later;
}

int main(int count, char** words) {
    int* numbers = malloc(size * sizeof *numbers);
    unsigned seed = 1;
    char line[100];
    for (int round = count > 1 ? atoi(words[1]) : 2; round > 0; --round) {
        for (int i = 0; i < size; ++i) numbers[i] = (seed = seed * 1103515245 + 12345) >> 12;
        qsort(numbers, size, sizeof *numbers, compare);
        for (int i = 0; i < size; i += 200) snprintf(line, sizeof line, "%d %.3f", numbers[i], numbers[i] / 8.0);
    }
    const int length = snprintf(line, sizeof line, "compared %u fibonacci %d\n", comparisons, fibonacci(15));
    return write(1, line, length) == length ? 7 : 1;
}

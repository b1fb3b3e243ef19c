// A 32-bit program without a C library. Its status is the number of its long reads that came back short.
enum { call_exit = 1, call_read = 3, call_open = 5 };

static char bytes[1 << 24];

static long call(long number, long first, long second, long third) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
    return number;
}

void start(void) __asm__("_start");
void start(void) {
    const long zeros = call(call_open, (long)"/dev/zero", 0, 0);
    long short_reads = 0;
    for (int turn = 0; turn < 250; ++turn)
        short_reads += call(call_read, zeros, (long)bytes, sizeof bytes) != sizeof bytes;
    call(call_exit, short_reads, 0, 0);
}

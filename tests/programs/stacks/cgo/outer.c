// The C half of main.go.
void back(void);

static volatile unsigned long state;

__attribute__((noinline)) static void spin(void) {
    unsigned long x = state;
    for (int i = 0; i < 1000000; i++) x = x * 6364136223846793005UL + 1;
    state = x;
}

void outer(void) {
    spin();
    back();
    state++;
}

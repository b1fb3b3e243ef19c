// What: .cold and .part pieces are not extra calls; a .constprop clone is the only copy of its function
// Build: gcc -O2 {src} -o {exe}
// Probe: has_cold 100
// Probe: has_part 100
// Probe: specialised 100
// Exit: 0
#include <stdio.h>

static int rare, slow;
__attribute__((noipa, cold)) static int note_rare(int x) {
    rare++;
    return -x;
}
__attribute__((noipa)) static int note_slow(int x) {
    slow++;
    return x + 1;
}

// Every tenth call leaves through has_cold.cold.
__attribute__((noipa)) int has_cold(int x) {
    if (x % 10 == 0) return note_rare(x) * 3 + note_rare(x + 1);
    return x * 2;
}

// Every fourth call goes on into has_part.part.0.
static int has_part(int x) {
    if (__builtin_expect(x & 3, 1)) return x;
    for (int i = 0; i < 3; i++) x = note_slow(note_slow(note_slow(note_slow(x))));
    for (int i = 0; i < 2; i++) x = note_slow(note_slow(note_slow(note_slow(x))));
    return x;
}
static int (*volatile has_part_pointer)(int) = has_part;

// Never run: its direct calls make splitting has_part worthwhile.
int other_user(int x) { return has_part(x) + has_part(x + 1) + has_part(x + 2); }

__attribute__((noinline)) static int specialised(int x, int factor) { return x * factor + factor / 2; }

int main(void) {
    int n, bad = 0;
    for (n = 0; n < 100; n++) {
        bad += has_cold(n) != (n % 10 ? 2 * n : -4 * n - 1);
        bad += has_part_pointer(n) != (n & 3 ? n : n + 20);
        bad += specialised(n, 1000) != n * 1000 + 500;
    }
    printf("has_cold %d\nhas_part %d\nspecialised %d\n", n, n, n);
    printf("rare %d, slow %d, bad %d\n", rare, slow, bad);
    return !(bad == 0 && rare == 20 && slow == 500);
}

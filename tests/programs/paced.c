// Calls step() steadily until a file named `stop` appears, and burst() when one named `burst` does. Then it prints
// its own tally. Each host's copy goes at a pace of its own.
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile long steps, bursts;

__attribute__((noipa)) void step(void) { ++steps; }
__attribute__((noipa)) void burst(void) { ++bursts; }

int main(int count, char** words) {
    (void)words;
    char host[64];
    gethostname(host, sizeof host);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    printf("%s ready %d\n", host, getpid());
    fflush(stdout);
    // With an argument it waits for `go`, so that a monitor can attach before the first call.
    while (count > 1 && access("go", F_OK) != 0) usleep(5000);
    do {
        for (int i = 0; i < host[0]; ++i) step();
        if (bursts == 0 && access("burst", F_OK) == 0)
            while (bursts < 100000) burst();
        usleep(5000);
    } while (access("stop", F_OK) != 0);
    printf("%s steps %ld\n", host, steps);
    return 0;
}

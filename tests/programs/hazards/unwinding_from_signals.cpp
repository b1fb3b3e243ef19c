// What: handlers that throw from a fault in a function's first bytes, and take backtraces at random moments
// Build: g++ -O2 -fnon-call-exceptions -rdynamic {src} -o {exe}
// Probe: load 200
// Probe: guarded 200
// Also: load_spin
// Exit: 0
#include <csignal>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/time.h>

static volatile int ticks, lost;

extern "C" [[gnu::noipa]] long load(const long* from) { return *from + 1; }

extern "C" [[gnu::noipa]] long guarded(const long* from) {
    try {
        return load(from) + *from;
    } catch (int) {
        return -1;
    }
}

// The test probes this too, but its calls vary in number.
extern "C" [[gnu::noipa]] long load_spin(long x) { return x * 1000 + 1; }

static void on_fault(int signal) { throw signal; }

static void on_tick(int) {
    void* frames[16];
    bool found = false;
    for (int i = backtrace(frames, 16); i-- > 0;)
        if (Dl_info info; dladdr(frames[i], &info) && info.dli_sname) found |= !std::strcmp(info.dli_sname, "main");
    lost = lost + !found;
    ticks = ticks + 1;
}

int main() {
    struct sigaction action {};
    action.sa_handler = on_fault;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    long sum = 0;
    for (long i = 0; i < 200; i++) sum += guarded(i & 1 ? &i : nullptr);

    on_tick(0); // loads the unwinder
    std::signal(SIGALRM, on_tick);
    const itimerval often{{0, 1000}, {0, 1000}};
    setitimer(ITIMER_REAL, &often, nullptr);
    for (long x = 0; ticks < 100;) x = load_spin(x) & 0xff;
    std::signal(SIGALRM, SIG_IGN);
    std::printf("sum %ld, lost %d\n", sum, lost);
    return lost != 0;
}

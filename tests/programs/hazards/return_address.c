// What: probed functions depend on their return address: directly, by backtrace() and by dlsym(RTLD_NEXT)
// Build: gcc -O2 -rdynamic {src} -o {exe} -ldl
// Probe: who_called 10
// Probe: stack_has_main 10
// Probe: find_next 10
// Exit: 0
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>

static int in_main(void* address) {
    Dl_info info;
    return dladdr(address, &info) && info.dli_sname && !strcmp(info.dli_sname, "main");
}

__attribute__((noipa)) void* who_called(int* calls) {
    ++*calls;
    return __builtin_return_address(0);
}

__attribute__((noipa)) int stack_has_main(int* calls) {
    void* frames[16];
    ++*calls;
    return backtrace(frames, 16) >= 2 && in_main(frames[1]);
}

// A tail call: dlsym picks the search order from this function's return address.
__attribute__((noipa)) void* find_next(int* calls, const char* name) {
    ++*calls;
    return dlsym(RTLD_NEXT, name);
}

int main(void) {
    int calls[3] = {0}, direct = 0, walked = 0, found = 0;
    for (int i = 0; i < 10; i++) {
        direct += in_main(who_called(&calls[0]));
        walked += stack_has_main(&calls[1]);
        found += find_next(&calls[2], "puts") == (void*)puts;
    }
    printf("who_called %d\nstack_has_main %d\nfind_next %d\n", calls[0], calls[1], calls[2]);
    printf("right: direct %d, walked %d, found %d\n", direct, walked, found);
    return direct + walked + found != 30;
}

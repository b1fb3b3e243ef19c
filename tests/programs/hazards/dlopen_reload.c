// What: a library is loaded after start, unloaded, and loaded again at the same and at another address
// Build: gcc -O2 -shared -fPIC -DPLUGIN {src} -o {dir}/libreload.so && gcc -O2 -DLIBRARY='"{dir}/libreload.so"' {src} -o {exe} -ldl
// Probe: plugin_step 303
// Exit: 0
#ifdef PLUGIN
static int calls;

__attribute__((noipa)) int plugin_step(int* count) { return ++*count * 1000; }
__attribute__((constructor)) static void on_load(void) { plugin_step(&calls); }
int* plugin_calls(void) { return &calls; }
#else
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

int main(void) {
    int total = 0, bad = 0;
    for (int round = 0; round < 3; round++) {
        void* library = dlopen(LIBRARY, RTLD_NOW);
        if (!library) return 2;
        int (*step)(int*) = dlsym(library, "plugin_step");
        int* (*calls)(void) = dlsym(library, "plugin_calls");
        for (int i = 2; i <= 101; i++) bad += step(calls()) != i * 1000;
        total += *calls();
        dlclose(library);
        bad += dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD) != NULL;
        // Occupy the old code page so that the last load has to move.
        if (round == 1)
            mmap((void*)((unsigned long)step & -4096ul), 4096, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    }
    printf("plugin_step %d\nbad %d\n", total, bad);
    return !(total == 303 && bad == 0);
}
#endif

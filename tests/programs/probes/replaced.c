// After a line of input, loads and unloads ./first.so, and fills the data of ./second.so, which takes its place.
// At the end of the input it prints how many of those bytes have changed.
enum { table_size = 16384 };

#if defined FIRST
__asm__(".text; .skip 16384, 0x90"); // so that plug() lies where the table will
__attribute__((noipa)) int plug(int x) { return x * 1000; }
#elif defined SECOND
char table[table_size] = {1};
#else
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    setlinebuf(stdout);
    getchar();
    dlclose(dlopen("./first.so", RTLD_NOW));
    char* const table = dlsym(dlopen("./second.so", RTLD_NOW), "table");
    memset(table, 'x', table_size);
    puts("filled");
    while (getchar() != EOF) {
    }
    int changed = 0;
    for (int i = 0; i < table_size; i++) changed += table[i] != 'x';
    printf("changed %d\n", changed);
}
#endif

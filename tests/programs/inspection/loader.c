// Loads variables.cpp as a library, and has it spend 3.
#include <dlfcn.h>

int main(int count, char** words) {
    void (*spend)(long) = count > 1 ? (void (*)(long))dlsym(dlopen(words[1], RTLD_NOW), "_Z5spendl") : 0;
    if (spend) spend(3);
    return 0;
}

// The native methods of Cart.java. It declares the little that it needs of JNI, so that it builds without a JDK.
#include <stdint.h>
#include <unistd.h>

typedef void (**Environment)(void);
enum { get_static_method_id = 113, call_static_long_method = 132 };

__attribute__((noinline)) static int64_t ask_rate(Environment* jni, void* class, int64_t amount) {
    void* (*const find)(Environment*, void*, const char*, const char*) = (void*)(*jni)[get_static_method_id];
    int64_t (*const call)(Environment*, void*, void*, ...) = (void*)(*jni)[call_static_long_method];
    return call(jni, class, find(jni, class, "rate", "(J)J"), amount) + 1;
}

int64_t Java_shop_Cart_convert(Environment* jni, void* class, int64_t amount) {
    return ask_rate(jni, class, amount) + 1;
}

void Java_shop_Cart_readPipe(void) {
    int ends[2];
    char byte;
    if (pipe(ends) != 0 || read(ends[0], &byte, 1) != 1) _exit(3);
}

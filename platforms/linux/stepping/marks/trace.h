/* Marks the part of a program that `pleat trace` counts, on the thread that passes the marks.
 * Each mark is one store, which a debug register sees. Without pleat it does nothing else. */
#ifndef PLEAT_TRACE_H
#define PLEAT_TRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/* The common block of pleat/trace.f90. */
__attribute__((weak, visibility("default"))) volatile int pleat_trace_marks_[2];

/* The barriers keep the compiler from moving the program's loads and stores across a mark. */
__attribute__((always_inline)) static __inline__ void pleat_trace_begin(void) {
    __asm__ __volatile__("" ::: "memory");
    pleat_trace_marks_[0] = 1;
    __asm__ __volatile__("" ::: "memory");
}

__attribute__((always_inline)) static __inline__ void pleat_trace_end(void) {
    __asm__ __volatile__("" ::: "memory");
    pleat_trace_marks_[1] = 1;
    __asm__ __volatile__("" ::: "memory");
}

#ifdef __cplusplus
}
#endif

#endif

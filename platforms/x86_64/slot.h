/* The layout of a thread's slot, which %gs points to. Shared by the probes' assembly and the daemon. */
#pragma once

/* The first word stays 0. It is the frame of cell 0, which ends the list of open timers. */
#define SLOT_SLAB 8

#define SLOT_TOP 32        /* 32 bits: the timer opened last */
#define SLOT_WAITING 36    /* 32 bits: the thread waits for the daemon */
#define SLOT_WANTED 40     /* the jump target that it waits to have followed */
#define SLOT_OWNER 48      /* 32 bits: what SLAB_OWNER holds while the daemon lives */
#define SLOT_SIGNAL_PC 56  /* where in a probe the thread took its last signal */
#define SLOT_SIGNAL_FDE 64 /* the address of an unwind entry for that place, which lies in what follows */
#define SLOT_UNWIND_TABLE 72
#define SLOT_CELLS 192

/* The start of the slab: two futex words, and a mark to know it by. */
#define SLAB_BELL 0
#define SLAB_OWNER 4
#define SLAB_MAGIC 8

/* Probes run this far below the program's stack pointer: the red zone, the flags, rax, rcx and rdx. */
#define PROBE_DEPTH 160
#define SAVED_RDX 0
#define SAVED_RCX 8
#define SAVED_RAX 16

#define SUM_VALUE 0
#define SUM_UNKNOWN 8 /* not 0: a term could not be worked out */
#define SUM_SIZE 16

#define TIMER_FRAME 0      /* the probes' stack pointer in the outermost running call, or 0 */
#define TIMER_TICKS 8      /* twice the total; while running, 1 less twice the start on top, so one read tells all */
#define TIMER_RETURN 16    /* that call's return address, by which the daemon sees that its frame is gone */
#define TIMER_BELOW 24     /* 32 bits: the timer that was on top before */
#define TIMER_COUNTDOWN 28 /* 32 bits: calls to go until one is timed */
#define TIMER_THINNING 32  /* 32 bits: the mask of the next random countdown; 0 times every call */
#define TIMER_MISSED 36    /* 32 bits: a frame went where it could not be followed */
#define TIMER_TIMED 40     /* how many calls were timed */
#define TIMER_SIZE 64      /* a cache line */

/* The calls in progress whose results are wanted: each is a frame, six arguments and a timer's start. */
#define CALLS_DEPTH 0 /* 32 bits, in bytes */
#define CALLS_LOST 4  /* 32 bits: there were too many */
#define CALLS_FIRST 8
#define CALL_START 56
#define CALL_SIZE 64
#define CALLS_ROOM (64 * CALL_SIZE)
#define CALLS_SIZE (CALLS_FIRST + CALL_SIZE + CALLS_ROOM)

/* The jump targets that the daemon has seen: an open hash table, in which the top bit marks one not followed. */
#define KNOWN_BITS 14
#define KNOWN_FACTOR 0x9e3779b1

/* In a snippet, stands for the offset of its cell. */
#define CELL 0x7ce10000

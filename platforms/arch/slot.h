/* The layout of the probes' data. Shared by their assembly and the daemon. */
#pragma once

/* A thread's slot, which its slot pointer points to. The first word stays 0. It is the frame of cell 0, which ends the
 * list of open timers. */
#define SLOT_CONTROL 8     /* the address of the control page */
#define SLOT_MARK 16       /* tells the slot from other memory at its address */
#define SLOT_IN_QUERY 24   /* 32 bits: a probe is calling one of MPI's functions */
#define SLOT_TOP 32        /* 32 bits: the timer opened last */
#define SLOT_VFORKED 36    /* 8 bits: another process keeps the slot when this thread calls exec */
#define SLOT_GAVE_UP 37    /* 8 bits: the thread has waited in vain */
#define SLOT_WANTED 40     /* what the thread waits for, or 0 */
#define SLOT_ANSWER 48     /* the daemon ends the wait by copying that here */
#define SLOT_SIGNAL_PC 56  /* where in a probe the thread took its last signal */
#define SLOT_SIGNAL_FDE 64 /* the address of an unwind entry for that place, which lies in what follows */
#define SLOT_UNWIND_TABLE 72
#define SLOT_CELLS 192

/* What a thread can wait for. Any larger number is a jump's target, which is to have probes at its exits. */
#define WANT_LIBRARIES 1   /* the loader has changed them */
#define WANT_EXEC 2        /* the counters are about to be lost */
#define WANT_FILTER 3      /* any later system call of the probes may be forbidden */
#define WANT_UNTRACED 4    /* a child is about to be made that we cannot trace */
#define WANT_MAPPED_CODE 5 /* the program has mapped code from a file by itself */
#define WANT_LAST 5

/* The control page. A forked child finds it all 0 until the daemon has seen the fork. */
#define CONTROL_WAITS 0    /* 32 bits: how threads wait */
#define CONTROL_PATIENCE 4 /* 32 bits: for how many turns of a spin */
#define CONTROL_CALLED 8   /* 32 bits: one of them waits */
#define CONTROL_TARGETS 16 /* how far the table of jump targets has moved from its first place */
#define CONTROL_FIRST_TARGETS 64

#define WAITS_NEVER 0
#define WAITS_SPINNING 1
#define WAITS_IN_FUTEX 2

/* The page before it, which the program can only read: two futex words, and a mark to know it by. */
#define FUTEX_PAGE (-4096)
#define FUTEX_PAGE_WAKE 0
#define FUTEX_PAGE_OWNER 4 /* the kernel takes the thread id out of this when the daemon dies */
#define FUTEX_PAGE_MAGIC 8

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
#define CALLS_LOST 4  /* 32 bits: there were too many, or the end of one cannot be seen */
#define CALLS_FIRST 8
#define CALL_START 56
#define CALL_SIZE 64
#define CALLS_ROOM (64 * CALL_SIZE)
#define CALLS_SIZE (CALLS_FIRST + CALL_SIZE + CALLS_ROOM)

/* The jump targets that the daemon has seen: the mask of an open hash table, then its entries. The top bit marks a
 * target that is not followed. */
#define KNOWN_SHIFT 16
#define KNOWN_FACTOR 0x9e3779b1

/* Shared by the probes' assembly and the code that uses it. */
#pragma once

/* Probes run this far below the program's stack pointer: the red zone, the flags, rax, rcx and rdx. */
#define PROBE_DEPTH 160
#define SAVED_RDX 0
#define SAVED_RCX 8
#define SAVED_RAX 16

/* In a snippet, stands for the offset of its cell. */
#define CELL 0x7ce10000

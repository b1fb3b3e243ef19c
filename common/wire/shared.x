/* What the daemon's and the visis' protocols have in common. Times are nanoseconds. */

%#include "common/wire/names.h"

const WIRE_MAGIC = 0x706c6561;
const WIRE_VERSION = 2;

const WIRE_MAX_NAME = 16384;
const WIRE_MAX_TEXT = 65536;
const WIRE_MAX_BATCH = 4096; /* longer lists take several messages */
const WIRE_MAX_DEPTH = 256;
const WIRE_MAX_FRAMES = 512;
const WIRE_MAX_CACHES = 8;

typedef string wire_name<WIRE_MAX_NAME>;
typedef string wire_text<WIRE_MAX_TEXT>;

struct wire_hello {
    unsigned magic;
    unsigned protocol;
    wire_name release;
};

typedef wire_names wire_path;

struct wire_focus {
    wire_path machine;
    wire_path process;
    wire_path procedure;
    wire_refinement further;
};

/* As in common/model/hierarchy.hpp. */
struct wire_hierarchy {
    wire_name name;
    wire_names metrics;
    wire_text why_unmeasured;
    bool flat;
    bool always_named;
    bool sampled;
    bool of_files;
};

struct wire_span {
    hyper begin;
    hyper end;
};

/* As in common/model/caches.hpp. A figure of 0 is unknown. */
struct wire_cache {
    unsigned kind;
    unsigned level;
    unsigned hyper size;
    unsigned line_size;
    unsigned associativity;
};

struct wire_caches {
    int levels;          /* -1: unknown */
    int icache_coherent; /* 0, 1, or -1: unknown */
    unsigned count;
    wire_cache caches[WIRE_MAX_CACHES];
};

#ifdef RPC_HDR
/* What a thread was doing when its stack was sampled. */
enum wire_activity {
    WIRE_COMPUTING = 0,
    WIRE_SYNC_WAIT = 1,  /* blocked on a lock, barrier or message */
    WIRE_SYNC_SPIN = 2,  /* the same, but using the processor */
    WIRE_IO_WAIT = 3,
    WIRE_IDLE = 4        /* asleep, or waiting for a child or a signal */
};

enum wire_state { WIRE_RUNNING = 0, WIRE_PAUSED = 1, WIRE_ENDED = 2, WIRE_DETACHED = 3, WIRE_LOST = 4 };

enum wire_control { WIRE_PAUSE = 0, WIRE_CONTINUE = 1, WIRE_DETACH = 2 };

/* As MetricKind in common/model/metric.hpp. */
enum wire_metric_kind { WIRE_RATE = 0, WIRE_LEVEL = 1, WIRE_DISTRIBUTION = 2 };

enum wire_trace_table { WIRE_OPCODES = 0, WIRE_ADDRESSES = 1, WIRE_REGISTERS = 2 };
#else
%#include "common/wire/enum_codec.h"
%WIRE_ENUM_CODEC(wire_activity, WIRE_IDLE)
%WIRE_ENUM_CODEC(wire_state, WIRE_LOST)
%WIRE_ENUM_CODEC(wire_control, WIRE_DETACH)
%WIRE_ENUM_CODEC(wire_metric_kind, WIRE_DISTRIBUTION)
%WIRE_ENUM_CODEC(wire_trace_table, WIRE_REGISTERS)
#endif

/* As in common/model/metric.hpp, without the recipes. */
struct wire_metric {
    wire_name name;
    wire_name units;
    wire_text help;
    wire_metric_kind kind;
    double scale;
};

/* As TraceRow in common/model/trace.hpp. */
struct wire_trace_row {
    wire_trace_table table;
    unsigned hyper key;
    unsigned hyper value;
    wire_name text;
    wire_name place;
};

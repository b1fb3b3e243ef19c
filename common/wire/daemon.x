/* Between the frontend and pleatd. Times are on the daemon's monotonic clock; the frontend converts them. */

%#include "wire/shared.h"
%#include "wire/sources.h"

const DAEMON_MAX_SERIES = 1000000;
const DAEMON_MAX_AMOUNT_BYTES = 8000000;
const DAEMON_MAX_RECIPES = 256;
const DAEMON_MAX_SYMBOLS = 256;

/* ---- Requests ---- */

/* Tick at origin + k * period. */
struct daemon_schedule {
    hyper origin;
    hyper period;
    double cost_limit; /* the slowdown that probes may cause, as a fraction */
    bool limit_all;    /* the limit covers the user's own timers too, not only optional requests */
};

struct daemon_recipe {
    wire_name functions<WIRE_MAX_BATCH>;
    unsigned sum;
    wire_text operand;
    wire_text condition;
};

/* A metric of the user's own. */
struct daemon_metric {
    wire_metric metric;
    daemon_recipe recipes<DAEMON_MAX_RECIPES>;
};

/* Opens a series for each resource that fits the focus, now and later. Requests that overlap share a series. */
struct daemon_enable {
    unsigned request;
    wire_name metric; /* one that this host lacks opens nothing */
    wire_focus focus;
    wire_name function; /* if not empty, stands for the focus's procedure, as in --count */
    bool optional;      /* chosen by pleat itself, so bound by the cost limit */
    /* If not empty, stands for the focus. The frontend cannot read it until a daemon has declared its hierarchies. */
    wire_text typed_focus;
};

/* Answered by DAEMON_DONE once the probes are live. */
struct daemon_attach {
    unsigned token;
    wire_name target; /* a process id or a name */
    bool descendants; /* those that it already has are measured too */
};

/* Answered by DAEMON_DONE, whose problem says why the programs have no such function, if that can be told. */
struct daemon_explain {
    unsigned token;
    wire_name function;
};

/* A process that waits to call exec, and is measured from then on. DAEMON_DONE says that it may go on. */
struct daemon_adopt {
    unsigned token;
    int pid;
};

struct daemon_control {
    unsigned token;
    wire_control action;
    int pid; /* 0: every process */
};

/* Answered by DAEMON_DESCRIPTION if the procedure was sampled, and then by DAEMON_DONE. */
struct daemon_describe {
    unsigned token;
    wire_path procedure;
    wire_path callee;
};

/* Answered by DAEMON_SOURCE for each part, and then by DAEMON_DONE. */
struct daemon_read_source {
    unsigned token;
    wire_source_question question;
};

enum to_daemon_kind {
    TO_DAEMON_HELLO = 0,
    TO_DAEMON_SCHEDULE = 1,
    TO_DAEMON_METRIC = 2,
    TO_DAEMON_ENABLE = 3,
    TO_DAEMON_DISABLE = 4,
    TO_DAEMON_ATTACH = 5,
    TO_DAEMON_ADOPT = 6,
    TO_DAEMON_CONTROL = 7,
    TO_DAEMON_LIST_PROCEDURES = 8, /* of every module not listed before; then DAEMON_DONE */
    TO_DAEMON_FINISH = 9,          /* detach, send a last tick, then DAEMON_DONE; pleatd exits when the link closes */
    TO_DAEMON_DESCRIBE = 10,
    TO_DAEMON_PRELOAD = 11,        /* read the symbols of this file now, if it is there */
    TO_DAEMON_LOG = 12,            /* send DAEMON_LOG from now on */
    TO_DAEMON_TRUST_SANDBOXES = 13, /* before any process */
    TO_DAEMON_SOURCE = 14,
    TO_DAEMON_EXPLAIN = 15
};

union to_daemon switch (to_daemon_kind kind) {
case TO_DAEMON_HELLO: wire_hello hello;
case TO_DAEMON_SCHEDULE: daemon_schedule schedule;
case TO_DAEMON_METRIC: daemon_metric metric;
case TO_DAEMON_ENABLE: daemon_enable enable;
case TO_DAEMON_DISABLE: unsigned request;
case TO_DAEMON_ATTACH: daemon_attach attach;
case TO_DAEMON_ADOPT: daemon_adopt adopt;
case TO_DAEMON_CONTROL: daemon_control control;
case TO_DAEMON_LIST_PROCEDURES: unsigned list_token;
case TO_DAEMON_FINISH: unsigned finish_token;
case TO_DAEMON_DESCRIBE: daemon_describe describe;
case TO_DAEMON_PRELOAD: wire_text preload;
case TO_DAEMON_LOG: void;
case TO_DAEMON_TRUST_SANDBOXES: void;
case TO_DAEMON_SOURCE: daemon_read_source source;
case TO_DAEMON_EXPLAIN: daemon_explain explain;
};

/* ---- Data ---- */

/* It follows DAEMON_HIERARCHY for each hierarchy that the sources declare at the start. */
struct daemon_host {
    wire_name name;
    wire_name architecture;
    wire_caches caches;
};

struct daemon_done {
    unsigned token;
    wire_text error; /* empty: it worked */
};

/* A process or thread has appeared or changed its state. */
struct daemon_task {
    wire_path path; /* NAME:PID@HOST, then NAME:TID for a thread */
    int id;
    int rank; /* -1: none */
    wire_state state;
    hyper at;
    unsigned role; /* a ProgramRole, of common/model/code_kind.hpp */
};

const DAEMON_MAX_TITLE = 200;

/* A process has written a title over its arguments. */
struct daemon_title {
    wire_path path;
    string title<DAEMON_MAX_TITLE>;
};

/* A task has taken another name. Between daemon and frontend it goes on under the path that it was announced by. */
struct daemon_renamed {
    wire_path path;
    wire_name name; /* of the path's last node */
};

/* A program has started as a rank of an MPI or Slurm job. */
struct daemon_rank {
    int rank;
    int job_size;
};

struct daemon_module {
    wire_name name;
    wire_text file;
    wire_name build_id;
    bool executable;
};

struct daemon_procedures {
    wire_name module; /* empty for an executable */
    wire_name names<WIRE_MAX_BATCH>;
};

/* This host's share of one histogram. It was zero from `since` up to the next tick's begin. */
struct daemon_series {
    unsigned series; /* a small number, used again once closed */
    unsigned metric; /* the built-in ones, then those of DAEMON_METRIC in order */
    wire_focus focus;
    unsigned marks;
    hyper since;
};

/* The request covers this open series. Sent once for each pair, and with `series` open. */
struct daemon_serves {
    unsigned request;
    unsigned series;
};

/* All that the series now has. While it is `refused` or `withheld`, its amounts do not count. */
struct daemon_marks {
    unsigned series;
    unsigned marks;
};

/* The next tick is the series' last, and counts for it only up to `until`. */
struct daemon_closing {
    unsigned series;
    hyper until;
};

/* Ticks follow one another without a gap. A level's amount is its mean over the series' part of the span. */
struct daemon_tick {
    wire_span span;
    /* A hyper for each series; those left off the end are 0. As an array they would cost a call apiece. */
    opaque amounts<DAEMON_MAX_AMOUNT_BYTES>;
};

struct daemon_late_amount {
    unsigned series;
    hyper since; /* when the series began */
    hyper amount;
};

/* More for a span that earlier ticks have covered. The stacks since the last tick belong to it too. */
struct daemon_late {
    wire_span span;
    daemon_late_amount amounts<DAEMON_MAX_SERIES>;
};

/* The single values that a distribution's series has in the next tick, as from Distribution::pack. */
struct daemon_values {
    unsigned series;
    opaque packed<WIRE_MAX_TEXT>;
};

/* Names a procedure or library for the stacks that follow. It comes before the first tick with any data for it. */
struct daemon_frame {
    unsigned frame;
    wire_path procedure;
    unsigned kind; /* as from CodeKind::pack, of common/model/code_kind.hpp */
};

/* The time that a thread spent in one stack during the next tick. */
struct daemon_stack {
    int pid;
    int tid;
    wire_activity activity;
    hyper time;
    unsigned frames<WIRE_MAX_FRAMES>; /* innermost first, as in SampledStack */
    double squares;                   /* as in SampledTime */
    unsigned nodes<WIRE_MAX_FRAMES>;  /* by the order of DAEMON_NODES, from 1 */
};

/* As ProcedureFacts in common/model/source.hpp. */
struct daemon_description {
    wire_path procedure;
    wire_path callee;
    unsigned hyper address;
    unsigned size;
    wire_name build_id;
    wire_name symbols<DAEMON_MAX_SYMBOLS>;
    wire_text line;
};

struct daemon_source {
    unsigned token;
    wire_source_part part;
};

/* A notice that was sent before has come up this many more times. */
struct daemon_repeats {
    wire_text notice;
    unsigned times;
};

enum from_daemon_kind {
    DAEMON_HELLO = 0,
    DAEMON_HOST = 1,
    DAEMON_DONE = 2,
    DAEMON_LIVE = 3,   /* an adopted process has its first libraries and probes; their series are open */
    DAEMON_EMPTY = 4,  /* the last process has ended or been let go */
    DAEMON_NOTICE = 5, /* something to tell the user */
    DAEMON_TASK = 6,
    DAEMON_MODULE = 7,
    DAEMON_PROCEDURES = 8,
    DAEMON_SERIES = 9,
    DAEMON_SERVES = 10,
    DAEMON_MARKS = 11,
    DAEMON_CLOSING = 12,
    DAEMON_TICK = 13,
    DAEMON_FRAME = 14,
    DAEMON_STACKS = 15,
    DAEMON_TRACE = 16,
    DAEMON_EXIT = 17, /* of a program that the daemon runs on another processor */
    DAEMON_DESCRIPTION = 18,
    DAEMON_RANK = 19,
    DAEMON_LOG = 20,
    DAEMON_REPEATS = 21,
    DAEMON_RENAMED = 22,
    DAEMON_HIERARCHY = 23,
    DAEMON_NODES = 24, /* a source has named these nodes of further hierarchies */
    DAEMON_VALUES = 25,
    DAEMON_METRIC = 26, /* a source's or the user's */
    DAEMON_SOURCE = 27,
    DAEMON_TITLE = 28,
    DAEMON_LATE = 29
};

union from_daemon switch (from_daemon_kind kind) {
case DAEMON_HELLO: wire_hello hello;
case DAEMON_HOST: daemon_host host;
case DAEMON_DONE: daemon_done done;
case DAEMON_LIVE: void;
case DAEMON_EMPTY: void;
case DAEMON_NOTICE: wire_text notice;
case DAEMON_TASK: daemon_task task;
case DAEMON_MODULE: daemon_module module;
case DAEMON_PROCEDURES: daemon_procedures procedures;
case DAEMON_SERIES: daemon_series series;
case DAEMON_SERVES: daemon_serves serves;
case DAEMON_MARKS: daemon_marks marks;
case DAEMON_CLOSING: daemon_closing closing;
case DAEMON_TICK: daemon_tick tick;
case DAEMON_FRAME: daemon_frame frame;
case DAEMON_STACKS: daemon_stack stacks<WIRE_MAX_BATCH>;
case DAEMON_TRACE: wire_trace_row trace<WIRE_MAX_BATCH>;
case DAEMON_EXIT: int exit_status;
case DAEMON_DESCRIPTION: daemon_description description;
case DAEMON_RANK: daemon_rank rank;
case DAEMON_LOG: wire_text log;
case DAEMON_REPEATS: daemon_repeats repeats;
case DAEMON_RENAMED: daemon_renamed renamed;
case DAEMON_LATE: daemon_late late;
case DAEMON_TITLE: daemon_title title;
case DAEMON_HIERARCHY: wire_hierarchy hierarchy;
case DAEMON_NODES: wire_refinement nodes;
case DAEMON_VALUES: daemon_values values;
case DAEMON_METRIC: wire_metric metric;
case DAEMON_SOURCE: daemon_source source;
};

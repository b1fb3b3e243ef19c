/* Between the frontend and a visi, for a live run and a recording alike. Times count from the run's start,
 * and within histograms from the start of their phase.
 *
 * After the hellos the frontend sends VISI_RUN, VISI_METRICS, VISI_HIERARCHIES, VISI_PHASES and VISI_GRID, then
 * VISI_VALID for the first histograms, VISI_CONFIGURED, and all their data so far.
 *
 * After VISI_END, each VISI_ASK_START or VISI_ASK_SHOW_PHASE that succeeds is followed by its data and, later than
 * its answer, by another VISI_END. So a visi without a window knows when it has everything. */

%#include "wire/shared.h"
%#include "wire/sources.h"

const VISI_MAX_BINS = 100000;
const VISI_MAX_WORD_BYTES = 800000; /* eight for each bucket */
const VISI_MAX_DISTRIBUTION_BYTES = 8000000;
const VISI_MAX_EVIDENCE = 16;

struct visi_histogram {
    wire_name metric;
    wire_focus focus;
};

/* ---- Requests. Each is answered by one VISI_ANSWER with its token, after any lists. ---- */

struct visi_start {
    wire_name metric;
    wire_text focus; /* as typed; it may hold `*` nodes */
};

struct visi_search {
    wire_name text; /* part of a name, in any letter case */
    unsigned limit;
};

struct visi_stacks {
    wire_text focus;
    unsigned activities; /* a bit for each wire_activity whose time counts */
    double least_share;  /* calls with less of the whole time are left out */
    bool limited;        /* to this stretch of the run */
    wire_span stretch;
};

struct visi_part {
    visi_histogram histogram;
    bool limited; /* to this stretch of the phase */
    wire_span stretch;
};

struct visi_control {
    wire_control action;
    wire_name process; /* its node's name; empty: every process */
};

struct visi_open {
    wire_text visi; /* a stock name or a script */
    visi_start histograms<WIRE_MAX_BATCH>;
    unsigned phase;
};

/* The rows with the highest counts, or the registers. */
struct visi_trace {
    wire_trace_table table;
    unsigned limit;
};

enum visi_request_kind {
    VISI_ASK_START = 0,      /* answered as soon as the names are checked; VISI_VALID follows */
    VISI_ASK_STOP = 1,
    VISI_ASK_CHECK = 2,      /* the answer's error says why this pair cannot be measured */
    VISI_ASK_CHILDREN = 3,   /* VISI_NODES */
    VISI_ASK_SEARCH = 4,     /* VISI_NODES, best first */
    VISI_ASK_STACKS = 5,     /* VISI_CALLS */
    VISI_ASK_NEW_PHASE = 6,
    VISI_ASK_SHOW_PHASE = 7, /* VISI_GRID, then this visi's histograms again, for that phase */
    VISI_ASK_CONTROL = 8,
    VISI_ASK_RUN = 9,
    VISI_ASK_ATTACH = 10,
    VISI_ASK_OPEN = 11,
    VISI_ASK_TRACE = 12, /* VISI_TRACE */
    VISI_ASK_FACTS = 13, /* VISI_FACTS */
    VISI_ASK_CONSULT = 14,
    VISI_ASK_FINDINGS = 15,  /* VISI_FINDINGS, most important first */
    VISI_ASK_HYPOTHESES = 16, /* VISI_STEPS, parents first */
    VISI_ASK_LISTING = 17,    /* answered at once; VISI_LISTED follows */
    VISI_ASK_PRECISION = 18,  /* VISI_PRECISION */
    VISI_ASK_SOURCE = 19,     /* VISI_SOURCE */
    VISI_ASK_HOT_LINE = 20    /* VISI_HOT_LINE */
};

struct visi_place {
    wire_name hierarchy;
    wire_path path;
};

struct visi_children {
    visi_place parent;
    unsigned limit;
};

union visi_question switch (visi_request_kind kind) {
case VISI_ASK_START: visi_start start;
case VISI_ASK_STOP: visi_histogram stop;
case VISI_ASK_CHECK: visi_start check;
case VISI_ASK_CHILDREN: visi_children children;
case VISI_ASK_SEARCH: visi_search search;
case VISI_ASK_STACKS: visi_stacks stacks;
case VISI_ASK_NEW_PHASE: wire_name phase_name;
case VISI_ASK_SHOW_PHASE: unsigned phase;
case VISI_ASK_CONTROL: visi_control control;
case VISI_ASK_RUN: wire_text command<WIRE_MAX_BATCH>;
case VISI_ASK_ATTACH: wire_name target;
case VISI_ASK_OPEN: visi_open open;
case VISI_ASK_TRACE: visi_trace trace;
case VISI_ASK_FACTS: wire_text subject;
case VISI_ASK_CONSULT: void;
case VISI_ASK_FINDINGS: void;
case VISI_ASK_HYPOTHESES: void;
case VISI_ASK_LISTING: void;
case VISI_ASK_PRECISION: visi_part part;
case VISI_ASK_SOURCE: wire_source_question source;
case VISI_ASK_HOT_LINE: visi_start hot_line;
};

struct visi_request {
    unsigned token;
    visi_question question;
};

enum from_visi_kind { FROM_VISI_HELLO = 0, FROM_VISI_REQUEST = 1 };

union from_visi switch (from_visi_kind kind) {
case FROM_VISI_HELLO: wire_hello hello;
case FROM_VISI_REQUEST: visi_request request;
};

/* ---- Data ---- */

struct visi_run {
    wire_text title; /* the command, or what was attached to */
    bool recording;
    bool traces_instructions;
};

/* Phase 0 is the whole run. */
struct visi_phase {
    wire_name name;
    hyper begin;
    hyper end; /* -1: still going on */
};

/* Empties every histogram of this visi. */
struct visi_grid {
    unsigned phase;
    unsigned bins;
    hyper width;
};

/* A histogram has become valid, or its marks have changed. */
struct visi_valid {
    unsigned histogram;
    unsigned metric; /* its place in VISI_METRICS */
    wire_focus focus;
    int rank; /* of its process; -1: none */
    unsigned marks;
};

/* The words are big-endian, of four bytes if `narrow` and else of eight. As an XDR array they would take 5 ns each. */
struct visi_slice {
    unsigned histogram;
    int first;
    bool narrow;
    opaque words<VISI_MAX_WORD_BYTES>;
    wire_span measured<VISI_MAX_BINS>;
    opaque distributions<VISI_MAX_DISTRIBUTION_BYTES>; /* for each bucket, a length in LEB128 and that many bytes */
};

/* The slices sent since the last of these are complete, and lie within these buckets. */
struct visi_buckets {
    int first;
    int last;
};

struct visi_node {
    visi_place place;
    bool has_children;
    wire_state state; /* of a machine, process or thread */
    int rank;         /* -1: none */
    wire_name title;  /* of a process; may be empty */
};

/* A node of the tree of sampled stacks. Parents come first; nodes count from 0 through the whole answer. */
struct visi_call {
    int parent; /* -1: the root, which stands for all stacks */
    wire_path procedure;
    hyper total_time;
    hyper own_time;
    double error; /* of the total time, in seconds */
    bool inlined; /* its code lies within that of its parent */
};

/* As HotLine in frontend/store/source_queries.hpp. */
struct visi_hot_line {
    wire_name file;
    unsigned line;
    bool in_callee;
};

/* As in common/model/precision.hpp. */
struct visi_precision {
    double dispersion;
    double least_variance;
    double largest_total;
};

struct visi_trace_row {
    wire_name machine;
    wire_trace_row row;
};

struct visi_fact {
    wire_name key;
    wire_text value;
};

/* These three are as in common/model/finding.hpp. */
struct visi_claim {
    wire_name hypothesis;
    wire_focus focus;
    double share;
    visi_histogram evidence<VISI_MAX_EVIDENCE>;
};

struct visi_finding {
    visi_claim claim;
    hyper at;
    wire_span span;
    wire_text text;
};

struct visi_step {
    visi_claim claim;
    int parent;
    unsigned verdict;
};

struct visi_answer {
    unsigned token;
    wire_text error; /* empty: it worked */
    wire_text note;  /* for the user, such as the nearest names to one that has not turned up yet */
};

enum to_visi_kind {
    VISI_HELLO = 0,
    VISI_RUN = 1,
    VISI_METRICS = 2, /* all of them, whenever a source adds one */
    VISI_PHASES = 3, /* all of them, whenever one starts */
    VISI_GRID = 4,
    VISI_VALID = 5,
    VISI_INVALID = 6,    /* no more is sent under this number */
    VISI_CONFIGURED = 7, /* ends a batch of VISI_VALID, VISI_INVALID and VISI_MERGED */
    VISI_SLICES = 8,
    VISI_BUCKETS = 9,
    VISI_FOLD = 10,
    VISI_RESOURCES_CHANGED = 11, /* at most once a bucket */
    VISI_NODES = 12,
    VISI_CALLS = 13,
    VISI_ANSWER = 14,
    VISI_END = 15, /* all data is in; requests for what was recorded still work */
    VISI_TRACE = 16,
    VISI_FACTS = 17,
    VISI_FINDINGS = 18,
    VISI_STEPS = 19,
    VISI_MERGED = 20, /* an invalid histogram's data now belongs to the entry for ended processes */
    VISI_LISTED = 21, /* every procedure is known, so questions about them need not wait */
    VISI_PRECISION = 22,
    VISI_HIERARCHIES = 23, /* all the further ones, whenever one is declared */
    VISI_SOURCE = 24,
    VISI_HOT_LINE = 25
};

union to_visi switch (to_visi_kind kind) {
case VISI_HELLO: wire_hello hello;
case VISI_RUN: visi_run run;
case VISI_METRICS: wire_metric metrics<WIRE_MAX_BATCH>;
case VISI_PHASES: visi_phase phases<WIRE_MAX_BATCH>;
case VISI_GRID: visi_grid grid;
case VISI_VALID: visi_valid valid;
case VISI_INVALID: unsigned invalid;
case VISI_CONFIGURED: void;
case VISI_SLICES: visi_slice slices<WIRE_MAX_BATCH>;
case VISI_BUCKETS: visi_buckets buckets;
case VISI_FOLD: void;
case VISI_RESOURCES_CHANGED: void;
case VISI_NODES: visi_node nodes<WIRE_MAX_BATCH>;
case VISI_CALLS: visi_call calls<WIRE_MAX_BATCH>;
case VISI_ANSWER: visi_answer answer;
case VISI_END: void;
case VISI_TRACE: visi_trace_row trace<WIRE_MAX_BATCH>;
case VISI_FACTS: visi_fact facts<WIRE_MAX_BATCH>;
case VISI_FINDINGS: visi_finding findings<WIRE_MAX_BATCH>;
case VISI_STEPS: visi_step steps<WIRE_MAX_BATCH>;
case VISI_MERGED: visi_histogram merged;
case VISI_LISTED: void;
case VISI_PRECISION: visi_precision precision;
case VISI_HIERARCHIES: wire_hierarchy hierarchies<WIRE_MAX_BATCH>;
case VISI_SOURCE: wire_source_part source;
case VISI_HOT_LINE: visi_hot_line hot_line;
};

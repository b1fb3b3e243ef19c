#pragma once

#include "platforms/m68020/protocol.hpp"

// The tracing core, which every agent shares.
namespace pleat::m68020 {

/// What the processor stacks for a trace exception.
struct [[gnu::packed]] TraceFrame {
    u16 status;
    u32 next; ///< where the program goes on
    u16 format;
    u32 address; ///< of the instruction that has just run
    // If that instruction trapped, the trap's frame follows.
    u16 trap_status;
    u32 trap_return;
};

constexpr u16 supervisor_bit = 0x2000;
constexpr u16 interrupt_mask_bits = 0x0700;
constexpr u16 trace_bits = 0xc000;
constexpr u16 trace_bit(Mode mode) { return mode == Mode::all ? 0x8000 : 0x4000; }

/// How often the instruction at `from` led to `to`. Counting pairs tells a call from a loop back to a routine's start.
struct Edge {
    Edge* same_hash;
    u32 from;
    u32 to;
    u32 count;
    u16 words;
    u16 code[max_instruction_words]; ///< copied at once, since the program may be gone when the host asks
};
static_assert(sizeof(Edge) == edge_size);

template <class Type>
Type* at(u32 address) {
    return reinterpret_cast<Type*>(address);
}
template <class Type>
u32 address_of(Type* pointer) {
    return reinterpret_cast<u32>(pointer);
}

struct Settings {
    Mode mode = Mode::all;
    u32 options = 0;
    u32 patience = 0;
    Edge* table = nullptr;
    u32 capacity = 0;
    u32 scope_size = 0; ///< 0: the whole program
    u32 scope[max_scope] = {};

    /// Reads a start request. Returns what is wrong with it, if anything.
    const char* get(PacketReader& request);
    bool opcodes_alone() const { return (options & (option::by_address | option::registers)) == 0 && scope_size == 0; }
    bool is_scope_entry(u32 address) const;
};

/// What this processor was found to do.
struct Abilities {
    u32 exact_modes = 0;
    bool traces_traps = false; ///< if not, whoever handles a trap must count it
};

extern "C" {
using Handler = void();
/// Returns false if the exception is somebody else's, for `foreign_trace` to handle.
using Step = bool(TraceFrame& frame, u32 user_stack);

/// Trace handlers, in trace.S. The general one calls `trace_step`.
Handler trace_general, trace_opcode;
extern Step* trace_step;
extern Handler* foreign_trace;
/// Where the last trace frame said that the program goes on.
extern u32 expected_address;
/// Each agent defines this.
void flush_instruction_cache();
}

namespace core {

/// As `expected_address`: nothing is being counted.
constexpr u32 stopped = 0xffffffff;

extern Settings settings;
extern Abilities abilities;
extern u32 gaps;

/// Fills in `abilities`. Call it in supervisor mode; it leaves `vectors` as they were.
void test_processor(Handler** vectors);

/// Empties the counters, to count by `settings` from `first_address` on.
void start(u32 first_address);
inline void stop() { expected_address = stopped; }
inline bool counting() { return expected_address != stopped; }

/// Counts what the frame tells of, or clears its trace bits once stopped.
Step step;
void count(u32 from, u32 to);
bool in_scope();
void enter_scope(u32 entry, u32 user_stack);
u32& opcode_counter(u16 opcode);

/// Outside the scope the program runs untraced, with an ILLEGAL at each entry. Call these in supervisor mode.
void set_breakpoints(bool planted);
bool breakpoints_planted();
/// Whether an ILLEGAL that was met at this address was one of them.
bool is_breakpoint(u32 address);

/// Moves the next of the changed counts into the answer.
void report(Packet& answer);

} // namespace core
} // namespace pleat::m68020

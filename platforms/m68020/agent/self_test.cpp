// Every emulator departs from the manual somewhere, and the 68060 has no T0. So an agent traces a sample whose
// instructions are known, and offers only the modes that come out right.
#include "platforms/m68020/agent/core.hpp"

namespace pleat::m68020 {

extern "C" {
void run_sample(u32 status);
Handler sample, sample_trapped, sample_ended;
}

namespace {

struct Expectation {
    u16 opcode;
    u8 all;
    u8 flow;
    bool traps = false;
};

constexpr Expectation expectations[] = {
    {0x7002, 1, 0},       // moveq
    {0x51c8, 3, 2},       // dbf
    {0x7200, 1, 0},       // moveq
    {0x6600, 1, 0},       // bne, not taken
    {0x6700, 1, 1},       // beq, taken
    {0x6100, 1, 1},       // bsr
    {0x41fa, 2, 0},       // lea
    {0x4e90, 1, 1},       // jsr
    {0x4e75, 2, 2},       // rts
    {0x4ed0, 1, 1},       // jmp
    {0x4e40, 1, 1, true}, // trap
    {0x80c1, 1, 1, true}, // divu by zero
    {0x7201, 1, 0},       // moveq
};
constexpr u16 trap_opcode = 0x4e40;

/// Interrupts are masked only while the vectors are swapped: clearing the counters takes too long for AmigaOS to wait.
void trace_sample(Mode mode, Handler** vectors) {
    struct {
        u32 number;
        Handler* handler;
    } swaps[] = {{vector::trace, trace_general},
                 {vector::illegal, sample_ended},
                 {vector::zero_divide, sample_trapped},
                 {vector::trap0, sample_trapped}};
    const auto swap_vectors = [&] {
        for (auto& swap : swaps) {
            Handler* const earlier = vectors[swap.number];
            vectors[swap.number] = swap.handler;
            swap.handler = earlier;
        }
    };

    core::settings = {mode};
    core::start(address_of(sample));
    u16 status = 0;
    asm volatile("move.w %%sr,%0\n\tor.w #0x0700,%%sr" : "=d"(status)::"cc", "memory");
    swap_vectors();
    run_sample(trace_bit(mode) | interrupt_mask_bits);
    swap_vectors();
    asm volatile("move.w %0,%%sr" ::"d"(status) : "cc", "memory");
    core::stop();
}

bool counts_are_right(Mode mode) {
    for (const Expectation& expected : expectations) {
        const u32 times = mode == Mode::all ? expected.all : expected.flow;
        core::opcode_counter(expected.opcode) -= expected.traps && !core::abilities.traces_traps ? 0 : times;
    }
    u32 wrong = core::gaps;
    for (u32 opcode = 0; opcode < opcode_count; ++opcode) wrong |= core::opcode_counter(opcode);
    return wrong == 0;
}

} // namespace

void core::test_processor(Handler** vectors) {
    trace_step = step;
    trace_sample(Mode::all, vectors);
    abilities.traces_traps = opcode_counter(trap_opcode) != 0;
    if (counts_are_right(Mode::all)) abilities.exact_modes |= mode_bit(Mode::all);
    trace_sample(Mode::flow, vectors);
    if (counts_are_right(Mode::flow)) abilities.exact_modes |= mode_bit(Mode::flow);
}

} // namespace pleat::m68020

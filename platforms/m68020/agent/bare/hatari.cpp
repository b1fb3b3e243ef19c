// Hatari without a ROM: the RS-232 port and timers of the Atari's MFP 68901.
#include "platforms/m68020/agent/bare/board.hpp"

namespace pleat::m68020::board {
namespace {

enum Register : u8 {
    enable_a = 0x07,
    enable_b = 0x09,
    mask_a = 0x13,
    mask_b = 0x15,
    vector_base = 0x17,
    timer_b_control = 0x1b,
    timers_c_d_control = 0x1d,
    timer_b_data = 0x21,
    timer_d_data = 0x25,
    line_control = 0x29,
    receiver_status = 0x2b,
    transmitter_status = 0x2d,
    line_data = 0x2f,
};

volatile u8& mfp(Register offset) { return *reinterpret_cast<volatile u8*>(0xfffffa00 + offset); }

constexpr u8 buffer_ready = 0x80;
constexpr u8 receive_and_timer_b = 0x11;
constexpr u32 timer_b_vector = 0x48;
constexpr u32 timer_clock = 2'457'600;

// Hatari takes at most one byte from the line each time timer D runs out, at the cost of a system call. So the
// timer is slow while the program runs, and fast while the agent only waits for the host.
constexpr u8 while_running = 250;
constexpr u8 while_idle = 16;

} // namespace

const char name[] = "hatari";
const u16 interrupt_mask = 0x0500;

void open_line() {
    mfp(timer_d_data) = while_running;
    mfp(timers_c_d_control) = 1; // divide by 4
    mfp(line_control) = 0x88;    // eight bits, no parity, one stop bit
    mfp(receiver_status) = 1;
    mfp(transmitter_status) = 1;
}

void send_bytes(const u8* bytes, u32 size) {
    while (size-- > 0) {
        while ((mfp(transmitter_status) & buffer_ready) == 0) continue;
        mfp(line_data) = *bytes++;
    }
}

void start_interrupts() {
    mfp(vector_base) = 0x40; // an interrupt ends by itself
    mfp(timer_b_data) = timer_clock / 200 / ticks_per_second;
    mfp(timer_b_control) = 7; // divide by 200
    mfp(enable_b) = 0;
    mfp(mask_b) = 0;
    mfp(enable_a) = receive_and_timer_b;
    mfp(mask_a) = receive_and_timer_b;
}

int receive_byte() { return (mfp(receiver_status) & buffer_ready) != 0 ? mfp(line_data) : -1; }

bool take_tick(u32 vector) { return vector == timer_b_vector; }

void idle() {
    mfp(timer_d_data) = while_idle;
    asm volatile("stop #0x2500\n\tmove.w #0x2700,%%sr" ::: "memory");
    mfp(timer_d_data) = while_running;
}

u32 processor() {
    // Only the 68030 keeps this bit of the cache control register.
    constexpr u32 freeze_data_cache = 0x200;
    u32 control = freeze_data_cache;
    asm volatile(".chip 68030\n\tmovec %0,%%cacr\n\tmovec %%cacr,%0\n\t.chip 68000" : "+d"(control));
    return control == freeze_data_cache ? 68030 : 68020;
}

/// No Atari has memory at $80000000, where m68k Linux programs are linked, but a 68030's MMU can put it there.
Memory free_memory(u32 agent_end, u32 address) {
    constexpr u32 phystop = 0x42e;
    const u32 end = *reinterpret_cast<volatile u32*>(phystop);
    const u32 begin = address & 0xff000000;
    if (begin == 0 || processor() != 68030) return {agent_end, end};

    // One level of descriptors, each for 16 MiB, over pages of 32 KiB.
    constexpr u32 page = 0x8000, is_page = 1, translation_control = 0x80f08900;
    alignas(16) static u32 table[256];
    const u32 root[] = {0x80000002, reinterpret_cast<u32>(table)};
    const u32 first = (agent_end + page - 1) & ~(page - 1);
    for (u32 i = 0; i < 256; ++i) table[i] = (i == address >> 24 ? first : i << 24) | is_page;
    asm volatile(".chip 68030\n\tpmove (%0),%%crp\n\tpmove (%1),%%tc\n\t.chip 68000"
                 :
                 : "a"(root), "a"(&translation_control)
                 : "memory");
    return {begin, begin + (end - first)};
}

} // namespace pleat::m68020::board

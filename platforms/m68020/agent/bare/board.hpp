#pragma once

#include "platforms/m68020/protocol.hpp"

// All that the bare-metal agent needs of a board. A board's file is compiled for the 68000, so that an agent on the
// wrong processor can still say so.
namespace pleat::m68020::board {

extern const char name[];
/// The status register's interrupt mask that lets in only the serial line and the timer.
extern const u16 interrupt_mask;

extern "C" {
void open_line();
void send_bytes(const u8* bytes, u32 size);
}

void start_interrupts();
/// The next byte from the line, or -1.
int receive_byte();
/// Whether this interrupt is the timer's, which is then acknowledged.
bool take_tick(u32 vector);
/// Lets interrupts in, waits for one, and masks them again.
void idle();

struct Memory {
    u32 begin;
    u32 end;
};
/// The memory from `agent_end` on, at the addresses that suit a program linked for `address` best.
Memory free_memory(u32 agent_end, u32 address);
/// 68020, or a later one.
u32 processor();

} // namespace pleat::m68020::board

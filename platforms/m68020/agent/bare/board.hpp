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
/// The first address past the memory.
u32 memory_end();

} // namespace pleat::m68020::board

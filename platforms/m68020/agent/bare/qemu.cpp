// QEMU's `virt` machine, with its goldfish devices.
#include "platforms/m68020/agent/bare/board.hpp"

extern "C" const uint16_t boot_information[];

namespace pleat::m68020::board {
namespace {

struct InterruptController {
    u32 status, pending, disable_all, disable, enable;
};
struct Clock {
    u32 time_low, time_high, alarm_low, alarm_high, interrupt_enabled, clear_alarm, alarm_pending, clear_interrupt;
};
struct Terminal {
    enum : u8 { enable_interrupt = 1, write_buffer, read_buffer };
    u32 put, ready, command, unused, buffer, buffer_size;
};

template <class Device, u32 address>
volatile Device& device() {
    return *reinterpret_cast<volatile Device*>(address);
}
constexpr auto terminal_interrupts = device<InterruptController, 0xff000000>;
constexpr auto clock_interrupts = device<InterruptController, 0xff005000>;
constexpr auto clock = device<Clock, 0xff006000>;
constexpr auto terminal = device<Terminal, 0xff008000>;
constexpr u32 clock_vector = 30;

volatile u8 received[128];
u32 received_size;
u32 received_taken;
uint64_t next_tick;

void transfer(u32 command, const volatile u8* bytes, u32 size) {
    terminal().buffer = reinterpret_cast<u32>(bytes);
    terminal().buffer_size = size;
    terminal().command = command;
}

void set_alarm() {
    clock().alarm_high = next_tick >> 32;
    clock().alarm_low = next_tick;
}

} // namespace

const char name[] = "qemu";
const u16 interrupt_mask = 0;

void open_line() {}

void send_bytes(const u8* bytes, u32 size) { transfer(Terminal::write_buffer, bytes, size); }

void start_interrupts() {
    terminal_interrupts().enable = 1U << 31;
    clock_interrupts().enable = 1;
    terminal().command = Terminal::enable_interrupt;
    clock().interrupt_enabled = 1;
    take_tick(clock_vector);
}

int receive_byte() {
    if (received_taken == received_size) {
        received_taken = 0;
        received_size = terminal().ready;
        if (received_size == 0) return -1;
        transfer(Terminal::read_buffer, received, received_size);
        // Once its buffer was full, QEMU looks at the line again only when something wakes it, as setting a timer does.
        if (received_size == sizeof received) set_alarm();
    }
    return received[received_taken++];
}

bool take_tick(u32 vector) {
    if (vector != clock_vector) return false;
    clock().clear_interrupt = 1;
    const u32 low = clock().time_low;
    next_tick = (uint64_t{clock().time_high} << 32 | low) + 1'000'000'000 / ticks_per_second;
    set_alarm();
    return true;
}

void idle() { asm volatile("stop #0x2000\n\tmove.w #0x2700,%%sr" ::: "memory"); }

u32 processor() { return 68020; }

Memory free_memory(u32 agent_end, u32) {
    constexpr u16 memory_chunk = 5;
    const u16* record = boot_information;
    while (record[0] != memory_chunk) record += record[1] / 2;
    return {agent_end, u32{record[4]} << 16 | record[5]};
}

} // namespace pleat::m68020::board

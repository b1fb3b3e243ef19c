#pragma once

#include "platforms/m68020/framing.hpp"

// What the host and an agent say to each other. Every packet starts with a sequence number and a Message.
//
// The host asks, and asks again until the answer with the same number arrives. The agent carries out each number
// once and keeps its last answer to send again, so no count is lost or taken twice. It ignores a number from before
// that, which a line that repeats bytes can bring.
namespace pleat::m68020 {

constexpr u32 protocol_version = 1;
/// Sequence numbers go round from 1 to this, and so take one byte.
constexpr u32 sequences = 127;

/// Each comment gives the request's fields, then the answer's.
enum class Message : u8 {
    /// Ends any earlier session. -> version, System, board, processor (68020...), the exact Modes as bits
    hello,
    /// Mode, Options, patience in ticks, the address and capacity of the edge table, the scope's size and entries
    start,
    /// The program goes on untraced.
    stop,
    /// -> State, the exit code or exception vector, and when trapped the Registers
    status,
    /// -> a part of a sweep: new edges, edge counts and opcode counts, each ended by 0; then whether the sweep is
    /// whole, and if so the Gaps and, after a flag, the Registers
    report,

    // Bare metal only.
    place,  ///< a program's address -> the begin and end of the free memory, moved there if the board can do that
    write,  ///< address, block
    clear,  ///< address, size
    read,   ///< address, size -> block
    resume, ///< Registers
    hold,   ///< flag

    // AmigaOS only.
    tasks,  ///< address -> the next tasks above it: address, process number, name, command
    select, ///< address -> segments: address, size
    load,   ///< file, arguments -> the task's address and process number, then segments

    // From the agent.
    answer = 0x40,
    refusal,   ///< text
    attention, ///< unasked, with sequence number 0: the State has changed
};

enum class System : u8 { bare_metal, amiga };

enum class Mode : u8 { all, flow };
constexpr u32 mode_bit(Mode mode) { return 1U << static_cast<u32>(mode); }

namespace option {
constexpr u32 by_address = 1;
constexpr u32 registers = 2;
/// Bare metal: left alone, the agent holds the program, as an emulator that ends with the host can.
constexpr u32 wait_for_host = 4;
} // namespace option

enum class State : u8 {
    idle,
    running,
    trapped,   ///< bare metal: waits for the host to serve an exception or a system call
    ended,     ///< AmigaOS: the task has gone, or the command has returned
    quitting,  ///< AmigaOS: the agent got Ctrl-C, and stays only to hand over its counts
    abandoned, ///< AmigaOS: the task has been let go, with gap::left_alone
};

/// What the counts leave out, as bits.
namespace gap {
constexpr u32 unidentified = 1; ///< a trace frame did not tell which instruction had run
constexpr u32 untraced = 2;     ///< the task lost its trace bit for a while
constexpr u32 table_full = 4;   ///< some instructions are counted by opcode only
constexpr u32 left_alone = 8;   ///< the host was silent for too long, and the program went on untraced
} // namespace gap

/// In the order of Linux's gregset_t.
struct Registers {
    enum : u8 { d0 = 0, a0 = 8, sp = 15, pc, sr, count };
    u32 value[count] = {};

    void put(Packet& packet) const {
        for (const u32 number : value) packet.put(number);
    }
    void get(PacketReader& packet) {
        for (u32& number : value) number = packet.get();
    }
};

namespace vector {
constexpr u32 illegal = 4;
constexpr u32 zero_divide = 5;
constexpr u32 trapv = 7;
constexpr u32 privilege = 8;
constexpr u32 trace = 9;
constexpr u32 trap0 = 32;
constexpr u32 trap15 = 47;
} // namespace vector

constexpr u32 ticks_per_second = 50;
constexpr u32 max_block = 1024;
constexpr u32 max_scope = 32;
constexpr u32 max_instruction_words = 11;
constexpr u32 opcode_count = 65536;
/// The bytes that one entry of the edge table takes in the target's memory.
constexpr u32 edge_size = 40;
/// The `from` of an edge that only tells of a call into the scope, from code that is not traced.
constexpr u32 outside_scope = 0;

/// An agent that cannot run at all says why in plain text, in a line that starts like this.
constexpr char plain_refusal[] = "pleat agent: ";

constexpr bool is_jsr(u16 opcode) { return (opcode & 0xffc0) == 0x4e80; }
constexpr bool is_jmp(u16 opcode) { return (opcode & 0xffc0) == 0x4ec0; }
constexpr bool is_trap(u16 opcode) { return (opcode & 0xfff0) == 0x4e40; }
constexpr bool is_bsr(u16 opcode) { return (opcode & 0xff00) == 0x6100; }

} // namespace pleat::m68020

#pragma once

#include "platforms/arch/registers.hpp"
#include "platforms/arch/slot.h"

// The pieces that probes are put together from. Each works at any address. They pass one another a single 64-bit
// number, the current value, in a register that enter_probe() saves.
namespace pleat::arch {

/// Where some of a probe's data lies in each thread's slot.
using Cell = std::uint32_t;

/// How far below the function's return address a probe at its entry or exit has its stack pointer.
extern const Address probe_depth;

/// The clock that timers read.
std::uint64_t time_stamp();
/// The instruction by which they do. It faults in a process that has turned it off.
extern const std::string_view time_stamp_instruction;
/// Does what that instruction would have done.
void emulate_time_stamp(Registers& registers);

/// The nanoseconds that probes add to a call on this host.
struct Costs {
    double count; ///< with the jumps to it and back
    double stamp;

    double untimed_call() const { return 4 * count; }
    /// What a timer saves when it lets a call pass.
    double stamps() const { return 2 * stamp; }
};

/// The first call measures them, in the daemon.
const Costs& costs();

/// Adds 1. It changes the flags, and nothing else.
Code count(Cell counter);

/// For the start of libgcc's _Unwind_Find_FDE: it returns the slot's own unwind entry for SLOT_SIGNAL_PC.
Code find_unwind_entry();

struct UnwindTable {
    Code bytes;
    std::size_t entry_at;
};

/// An .eh_frame that leads from `pc`, in a probe, to the program's own position and stack pointer.
UnwindTable unwind_table(std::uint64_t pc, std::uint64_t original, std::uint64_t depth);

/// All that follow must run between these two.
Code enter_probe(bool keep_flags);
Code leave_probe(bool keep_flags);

Code set_value(std::uint64_t value);
Code add_value(Cell sum);
/// Does nothing within a call that the timer is timing already.
Code start_timer(Cell timer);
/// Stops every timer that started in this frame. `own` is the function's own timer, or 0.
Code stop_timers(Cell own);
Code if_running(Cell timer, const Code& code);
/// Runs `code` if `value` leaves anything but 0.
Code if_true(const Code& value, const Code& code);
Code if_true(const Code& value, const Code& code, const Code& otherwise);
/// Runs `code` if the 32-bit word at this address is 0.
Code if_clear(std::uint64_t address, const Code& code);
/// Keeps the current value.
Code if_frame_is_timed(const Code& code);

/// Notes a call and its arguments until its end.
Code push_call(Cell calls);
/// Runs `code` if such a call ends here.
Code on_call_end(Cell calls, const Code& code);
/// Marks the sum if the frame is that of a noted call, whose end will not be seen.
Code lose_call(Cell calls);

/// Code that a process needs only once.
Code routines();
enum class Routine : std::uint8_t { await_daemon = 0, follow_jump = 8, cut_stack = 16, switch_stack = 24 };
Code call_routine(std::uint64_t routines_address, Routine routine);
/// Waits until the daemon has seen the loader's libraries.
Code announce_libraries(std::uint64_t routines_address);
/// Waits for the daemon if the system call that follows concerns it.
Code announce_system_call(std::uint64_t routines_address);
/// Waits for the daemon if the call of mmap that has just ended has mapped a file's code.
Code announce_mapped_code(std::uint64_t routines_address);

} // namespace pleat::arch

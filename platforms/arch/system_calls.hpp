#pragma once

#include "platforms/arch/registers.hpp"

// System calls that a program makes for us. Each piece of code comes to a good end if the tracer dies meanwhile.
namespace pleat::arch {

/// Of the instruction that makes one.
extern const Address system_call_size;
/// What a seccomp filter finds in `seccomp_data::arch`.
extern const std::uint32_t seccomp_architecture;

/// For a 32-bit program's thread that has just made a thread or process: the flags of its `clone`, or 0.
std::uint64_t clone_flags_in_32_bit(const Registers& registers);

/// What remote_call_code() does with a descriptor, after the call, if the tracer has gone.
enum class RemoteCall : std::uint8_t {
    opening,   ///< it closes the one that the call returns
    with_file, ///< it closes the given one
    plain,
};

/// Makes one system call. Unless it is stopped there, it then goes on with `resumed` as the thread's registers.
Code remote_call_code(const Registers& resumed);
/// Sends a thread into that code, which lies at `code`.
void start_remote_call(Registers& registers, Address code, RemoteCall kind, const SystemCall& call, long descriptor);

/// What call_chain_code() finds at the stack pointer for each call. It pops `call` before it makes it.
struct ChainStep {
    struct AfterCall {
        Address sum_at;       ///< a positive result is added to this 32-bit word
        long goes_on_if;      ///< any other result ends the chain
        long result_for_zero; ///< replaces a result of 0
        long error_mask;      ///< is applied to any other
        Address tail;
        Address ends_if_zero; ///< a 32-bit word
    };

    SystemCall call;
    AfterCall after;
};

/// The state in which a chain leaves its thread. If `result` is 0, the last call's result takes its place.
struct ChainTail {
    long result;
    SystemCall::Arguments arguments;
    std::uint64_t flags;
    Address pc;
    Address sp;
};

/// Makes a series of system calls. It may change only what a system call does.
const Code& call_chain_code();
/// Where in that code a thread stands while it is in one of the calls.
std::size_t call_chain_return_offset();

/// Calls execve with the arguments that the registers hold, and exits with status 126 if that fails.
const Code& repeat_exec_code();

} // namespace pleat::arch

#include "platforms/arch/probe_code.hpp"

#include "platforms/x86_64/probe_frame.h"
#include "platforms/x86_64/snippet.hpp"

#include <x86gprintrin.h>

namespace pleat::arch {

using namespace x86;

namespace {

Code distance_over(const Code& code) { return little_endian(static_cast<std::uint32_t>(code.size())); }

} // namespace

const Address probe_depth = PROBE_DEPTH;
const std::string_view time_stamp_instruction = "\x0f\x31";

std::uint64_t time_stamp() { return __rdtsc(); }

void emulate_time_stamp(Registers& registers) {
    const std::uint64_t stamp = time_stamp();
    registers.native.rax = stamp & UINT32_MAX;
    registers.native.rdx = stamp >> 32;
    registers.native.rip += time_stamp_instruction.size();
}

Code set_value(std::uint64_t value) { return load_constant(0, value); }
Code count(Cell counter) { return snippet("count", counter); }
Code enter_probe(bool keep_flags) { return snippet(keep_flags ? "enter_with_flags" : "enter"); }
Code leave_probe(bool keep_flags) { return snippet(keep_flags ? "leave_with_flags" : "leave"); }
Code add_value(Cell sum) { return snippet("add", sum); }
Code start_timer(Cell timer) { return snippet("start_timer", timer); }
Code stop_timers(Cell own) { return snippet("stop_timers", own); }
Code if_running(Cell timer, const Code& code) { return if_true(snippet("running", timer), code); }

Code if_true(const Code& value, const Code& code) {
    return value + "\x48\x85\xc0\x0f\x84"_code + distance_over(code) + code; // test rax, rax; jz
}

Code if_true(const Code& value, const Code& code, const Code& otherwise) {
    return if_true(value, code + '\xe9' + distance_over(otherwise)) + otherwise; // jmp
}

Code if_clear(std::uint64_t address, const Code& code) {
    return '\xa1' + little_endian(address) + "\x85\xc0\x0f\x85"_code + distance_over(code) + code; // mov eax; test; jnz
}

Code if_frame_is_timed(const Code& code) {
    return snippet("frame_is_timed") + "\x0f\x85"_code + distance_over(code) + code; // jne
}

Code push_call(Cell calls) { return snippet("push_call", calls); }

Code on_call_end(Cell calls, const Code& code) {
    return if_true(snippet("call_ends", calls), code + snippet("pop_call", calls));
}

Code lose_call(Cell calls) { return on_call_end(calls, snippet("lose_call", calls)); }

Code find_unwind_entry() { return snippet("find_unwind_entry"); }

UnwindTable unwind_table(std::uint64_t pc, std::uint64_t original, std::uint64_t depth) {
    const auto sized = [](Code body) {
        body.resize((body.size() + 11) / 8 * 8 - 4);
        return distance_over(body) + body;
    };
    // Version 1; a signal frame, as what it leads to is no return address; the program counter in column 16.
    const Code common = sized("\0\0\0\0\x01zS\0\x01\x78\x10\0"_code);
    // Unwinders tell frames apart by their CFA, so this one's is 2 off the stack pointer that it restores.
    const std::uint64_t cfa = depth + 2;
    const Code rules = "\x0c\x07"_code + static_cast<char>(cfa | 0x80) + static_cast<char>(cfa >> 7) + // rsp + cfa
                       "\x16\x07\x02\x32\x1c"_code +                      // rsp is the CFA less 2
                       "\x16\x10\x09\x0e"_code + little_endian(original); // rip is a constant
    const Code range = little_endian(pc) + little_endian(std::uint64_t{1});
    return {common + sized(little_endian(static_cast<std::uint32_t>(common.size() + 4)) + range + '\0' + rules),
            common.size()};
}

Code routines() { return snippet("routines"); }

Code call_routine(std::uint64_t routines_address, Routine routine) {
    return load_constant(1, routines_address + static_cast<std::uint8_t>(routine)) + "\xff\xd1"_code; // call rcx
}

Code announce_libraries(std::uint64_t routines_address) {
    return load_constant(0, WANT_LIBRARIES) + call_routine(routines_address, Routine::await_daemon);
}

Code announce_system_call(std::uint64_t routines_address) {
    return if_true(snippet("wanted_before_system_call"), call_routine(routines_address, Routine::await_daemon));
}

Code announce_mapped_code(std::uint64_t routines_address) {
    return if_true(snippet("wanted_after_mmap"), call_routine(routines_address, Routine::await_daemon));
}

} // namespace pleat::arch

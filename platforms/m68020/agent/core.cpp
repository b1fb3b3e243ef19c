#include "platforms/m68020/agent/core.hpp"

namespace pleat::m68020 {

extern "C" {
Step* trace_step;
Handler* foreign_trace;
u32 expected_address = core::stopped;
/// By the opcode as a signed word, from the middle, which saves the handler an instruction. While counting by
/// address, these take only what the edge table has no room for.
u32 opcode_counters[opcode_count];
bool registers_wanted;
Registers registers_at_trace;

/// In one instruction, which no trace exception can come between.
void subtract_atomically(u32* counter, u32 amount);
}

const char* Settings::get(PacketReader& request) {
    mode = static_cast<Mode>(request.get() & 1);
    options = request.get();
    patience = request.get();
    table = at<Edge>(request.get());
    capacity = request.get();
    scope_size = request.get();
    if (scope_size > max_scope) scope_size = 0;
    for (u32 i = 0; i < scope_size; ++i) scope[i] = request.get();
    if (request.overrun() || !request.at_end()) return "the start request is malformed";
    if ((core::abilities.exact_modes & mode_bit(mode)) == 0) return "this processor traces that mode wrongly";
    return nullptr;
}

bool Settings::is_scope_entry(u32 address) const {
    for (u32 i = 0; i < scope_size; ++i)
        if (scope[i] == address) return true;
    return false;
}

namespace core {

Settings settings;
Abilities abilities;
u32 gaps;

namespace {

constexpr u32 hash_size = 16384;
constexpr u16 rts = 0x4e75, illegal = 0x4afc;
/// Short answers get through a noisy line.
constexpr u32 report_size = 400;

Edge* edges_by_hash[hash_size];
u32 edges_used;
bool inside;
u32 scope_stack;
Registers last_registers;
bool registers_changed;
bool planted;
u32 displaced[max_scope]; ///< the first two words at each entry

/// One pass over all the counters, which may take many reports.
struct Sweep {
    bool begun;
    u32 edges;   ///< those that existed at its start
    u32 defined; ///< the edges that the host knows; kept from sweep to sweep
    u32 next_edge;
    u32 next_opcode;
    u32 next_earlier; ///< in changed_earlier
} sweep;

/// The first of the opcode counters that changed in a sweep.
struct Places {
    static constexpr u32 capacity = 2048;
    u32 size;
    u16 places[capacity];
} changed_earlier, changed_now;

/// At least the instruction's length, without decoding it.
u16 words_to_keep(u32 from, u32 to, u16 opcode) {
    if (from == outside_scope) return 0;
    if (is_jsr(opcode) || is_jmp(opcode)) return 6;
    return to > from && to - from <= 2 * max_instruction_words ? (to - from + 1) / 2 : 3;
}

[[gnu::noinline]] void count_new_edge(Edge*& first, u32 from, u32 to, u16 opcode) {
    if (edges_used == settings.capacity) {
        gaps |= gap::table_full;
        if (from != outside_scope) ++opcode_counter(opcode);
        return;
    }
    Edge& edge = settings.table[edges_used++];
    edge = {first, from, to, 1, words_to_keep(from, to, opcode), {}};
    for (u32 i = 0; i < edge.words; ++i) edge.code[i] = at<u16>(from)[i];
    first = &edge;
}

[[gnu::always_inline]] inline void count_edge(u32 from, u32 to, u16 opcode) {
    Edge*& first = edges_by_hash[(from + to / 2) % hash_size];
    for (Edge* edge = first; edge != nullptr; edge = edge->same_hash) {
        // Another program may have been loaded at the same address.
        if (edge->from == from && edge->to == to && edge->code[0] == opcode) {
            ++edge->count;
            return;
        }
    }
    count_new_edge(first, from, to, opcode);
}

bool loads_program_counter(u16 opcode) {
    const bool returns = opcode == rts || opcode == 0x4e74 || opcode == 0x4e77;
    const bool branches = (opcode & 0xf000) == 0x6000 || (opcode & 0xf0f8) == 0x50c8 || (opcode & 0xff80) == 0xf280;
    return returns || branches || is_jsr(opcode) || is_jmp(opcode);
}

/// FS-UAE's frames name a jump's destination in place of the jump. That ran where the frame before pointed, unless
/// an exception that is not traced came between.
[[gnu::noinline]] void count_misplaced(const TraceFrame& frame, u32 expected, u32 user_stack) {
    if ((frame.status & supervisor_bit) != 0 || loads_program_counter(*at<u16>(expected)))
        return count(expected, frame.next);
    // Exec's Supervisor() comes back to an RTS a little further on, as may a handler that skips an instruction.
    constexpr u32 reach = 128;
    const bool returned = at<u32>(user_stack)[-1] == frame.next;
    for (u32 address = expected; returned && address < expected + reach; address += 2)
        if (*at<u16>(address) == rts) return count(address, frame.next);
    gaps |= gap::unidentified;
}

[[gnu::noinline]] void keep_registers(const TraceFrame& frame, u32 user_stack) {
    last_registers = registers_at_trace;
    last_registers.value[Registers::sp] = user_stack;
    last_registers.value[Registers::pc] = expected_address;
    last_registers.value[Registers::sr] = frame.status & 0xff;
    registers_changed = true;
}

bool has_room(const Packet& answer) { return answer.size < report_size; }

/// An edge that goes straight on from the one before needs only its code.
bool define_edges(Packet& answer) {
    for (; sweep.defined < sweep.edges; ++sweep.defined) {
        if (!has_room(answer)) return false;
        const Edge& edge = settings.table[sweep.defined];
        const u32 previous = sweep.defined == 0 ? 0 : settings.table[sweep.defined - 1].to;
        const bool straight = edge.from == previous && edge.to == edge.from + 2 * edge.words;
        answer.put(1 + 2 * edge.words + (straight ? 1 : 0));
        if (!straight) {
            answer.put_difference(edge.from - previous);
            answer.put_difference(edge.to - edge.from);
        }
        answer.put_raw(edge.code, 2 * edge.words);
    }
    return true;
}

/// Edges stand in the order in which they first ran, so a basic block is one run of equal counts.
bool drain_edges(Packet& answer) {
    for (u32 written = 0; sweep.next_edge < sweep.edges;) {
        const u32 first = sweep.next_edge;
        const u32 amount = settings.table[first].count;
        if (amount == 0) {
            ++sweep.next_edge;
            continue;
        }
        if (!has_room(answer)) return false;
        do subtract_atomically(&settings.table[sweep.next_edge++].count, amount);
        while (sweep.next_edge < sweep.edges && settings.table[sweep.next_edge].count == amount);
        answer.put(2 * (sweep.next_edge - first) + (first != written ? 1 : 0));
        if (first != written) answer.put(first - written);
        answer.put(amount);
        written = sweep.next_edge;
    }
    return true;
}

/// Goes by place in the table, where the opcodes from $8000 come first. Much the same ones change in every sweep, so
/// a count stands for the next place that changed in the sweep before, unless a 1 and a distance come first.
bool drain_opcodes(Packet& answer) {
    if ((settings.options & option::by_address) != 0 && (gaps & gap::table_full) == 0) return true;
    u32* const end = opcode_counters + opcode_count;
    for (u32* counter = opcode_counters + sweep.next_opcode; counter != end; ++counter) {
        const u32 amount = *counter;
        if (amount == 0) continue;
        if (!has_room(answer)) return false;
        const u32 place = counter - opcode_counters;
        if (sweep.next_earlier == changed_earlier.size || changed_earlier.places[sweep.next_earlier] != place) {
            answer.put(1);
            answer.put(place - sweep.next_opcode);
        }
        subtract_atomically(counter, amount);
        answer.put(amount + 1);
        while (sweep.next_earlier < changed_earlier.size && changed_earlier.places[sweep.next_earlier] <= place)
            ++sweep.next_earlier;
        if (changed_now.size < Places::capacity) changed_now.places[changed_now.size++] = place;
        sweep.next_opcode = place + 1;
    }
    changed_earlier = changed_now;
    changed_now.size = 0;
    return true;
}

} // namespace

u32& opcode_counter(u16 opcode) { return opcode_counters[opcode ^ 0x8000]; }

void start(u32 first_address) {
    for (u32& counter : opcode_counters) counter = 0;
    for (Edge*& first : edges_by_hash) first = nullptr;
    edges_used = 0;
    gaps = 0;
    sweep = {};
    changed_earlier.size = 0;
    changed_now.size = 0;
    inside = settings.scope_size == 0;
    scope_stack = 0xffffffff;
    registers_wanted = (settings.options & option::registers) != 0;
    registers_changed = false;
    expected_address = first_address;
}

[[gnu::always_inline]] inline void count_instruction(u32 from, u32 to) {
    const u16 opcode = *at<u16>(from);
    if ((settings.options & option::by_address) != 0)
        count_edge(from, to, opcode);
    else
        ++opcode_counter(opcode);
}

void count(u32 from, u32 to) { count_instruction(from, to); }

bool in_scope() { return inside; }

void enter_scope(u32 entry, u32 user_stack) {
    inside = true;
    scope_stack = user_stack;
    if ((settings.options & option::by_address) != 0) count_edge(outside_scope, entry, 0);
}

void set_breakpoints(bool wanted) {
    if (wanted == planted) return;
    planted = wanted;
    // Out in the opposite order, since an entry may be the second word of another.
    for (u32 done = 0; done < settings.scope_size; ++done) {
        const u32 i = wanted ? done : settings.scope_size - 1 - done;
        u32& code = *at<u32>(settings.scope[i]);
        if (wanted) displaced[i] = code;
        const u32 with_breakpoint = u32{illegal} << 16 | (displaced[i] & 0xffff);
        // The program may have been unloaded, and its memory be another's by now.
        if (wanted || code == with_breakpoint) code = wanted ? with_breakpoint : displaced[i];
    }
    flush_instruction_cache();
}

bool breakpoints_planted() { return planted; }

bool is_breakpoint(u32 address) {
    return settings.is_scope_entry(address) && (planted || *at<u16>(address) != illegal);
}

bool step(TraceFrame& frame, u32 user_stack) {
    const u32 expected = expected_address;
    if (expected == stopped) {
        frame.status &= ~trace_bits;
        return true;
    }
    expected_address = (frame.status & supervisor_bit) != 0 ? frame.trap_return : frame.next;
    if (inside) {
        if (frame.address == frame.next && settings.mode == Mode::all)
            count_misplaced(frame, expected, user_stack);
        else
            count_instruction(frame.address, frame.next);
        if (registers_wanted) keep_registers(frame, user_stack);
        // The return address has been popped, by a return or a longjmp.
        if (user_stack <= scope_stack) return true;
        inside = false;
    }
    if (settings.is_scope_entry(frame.next)) enter_scope(frame.next, user_stack);
    return true;
}

void report(Packet& answer) {
    if (!sweep.begun) sweep = {true, edges_used, sweep.defined};
    bool whole = define_edges(answer);
    answer.put(0);
    whole = whole && drain_edges(answer);
    answer.put(0);
    whole = whole && drain_opcodes(answer);
    answer.put(0);
    answer.put(whole ? 1 : 0);
    if (!whole) return;
    sweep.begun = false;
    answer.put(gaps);
    answer.put(registers_changed ? 1 : 0);
    if (registers_changed) last_registers.put(answer);
    registers_changed = false;
}

} // namespace core
} // namespace pleat::m68020

// The bare-metal agent runs one program in user mode. The host loads it and serves its system calls and signals.
#include "platforms/m68020/agent/bare/board.hpp"
#include "platforms/m68020/agent/core.hpp"
#include "platforms/m68020/agent/server.hpp"

namespace pleat::m68020 {

extern "C" {
Registers program_registers;
u32 trapping_address; ///< for an exception whose frame names the instruction

u32 run_program();
/// Makes run_program return, from within an interrupt.
[[noreturn]] void leave_program();
Handler exception_entry, interrupt_entry;
void set_vector_base(Handler** vectors);
extern const u8 bss_end[];
}

namespace {

constexpr u16 move_to_sr_opcode = 0x46fc;
constexpr u32 page = 4096;
constexpr u32 get_thread_area = 333;
constexpr u32 set_thread_area = 334;

Handler* vectors[256];
board::Memory memory;

State state = State::idle;
u32 pending_vector;
bool held;
bool waiting;   ///< in board::idle, further down the stack
bool discarded; ///< a new session began while the program ran
u32 thread_pointer;

bool step(TraceFrame& frame, u32 user_stack) {
    if (frame.address == address_of(interrupt_entry)) return true;
    return core::step(frame, user_stack);
}

bool step_in_scope(TraceFrame& frame, u32 user_stack) {
    step(frame, user_stack);
    if (!core::in_scope() && core::counting()) {
        frame.status &= ~trace_bits;
        core::set_breakpoints(true);
    }
    return true;
}

void stop_tracing() {
    core::stop();
    core::set_breakpoints(false);
    vectors[vector::trace] = trace_general;
}

bool is_free(u32 address, u32 size) {
    return address >= memory.begin && address <= memory.end && size <= memory.end - address;
}

const char* start(PacketReader& request) {
    Settings& settings = core::settings;
    stop_tracing();
    if (const char* const refusal = settings.get(request)) return refusal;
    core::start(0);
    trace_step = settings.scope_size == 0 ? step : step_in_scope;
    if (settings.opcodes_alone()) vectors[vector::trace] = trace_opcode;
    core::set_breakpoints(true);
    return nullptr;
}

const char* access_memory(Message message, PacketReader& request, Packet& answer) {
    const u32 address = request.get();
    const u32 size = request.get();
    if (!is_free(address, size)) return "that address is outside the board's memory";
    if (message == Message::read) answer.put_block(at<u8>(address), size);
    if (message == Message::clear) __builtin_memset(at<u8>(address), 0, size);
    if (message == Message::write) {
        const PacketReader::Block block = request.get_raw(size);
        __builtin_memcpy(at<u8>(address), block.bytes, block.size);
    }
    flush_instruction_cache();
    return nullptr;
}

bool runnable() {
    if (state != State::running) return false;
    if (!server::left_alone()) return !held;
    if ((core::settings.options & option::wait_for_host) != 0) return false;
    if (core::counting()) core::gaps |= gap::left_alone;
    stop_tracing();
    return true;
}

void wait_until_runnable() {
    waiting = true;
    while (!discarded && !runnable()) board::idle();
    waiting = false;
}

void count_untraced_trap(u32 number) {
    if (core::abilities.traces_traps || !core::counting() || !core::in_scope()) return;
    const u32 next = program_registers.value[Registers::pc];
    if (number >= vector::trap0 && number <= vector::trap15) core::count(next - 2, next);
    if (number >= vector::zero_divide && number <= vector::trapv) core::count(trapping_address, next);
}

bool take_breakpoint() {
    const u32 address = program_registers.value[Registers::pc];
    if (!core::is_breakpoint(address)) return false;
    core::set_breakpoints(false);
    if (core::counting()) core::enter_scope(address, program_registers.value[Registers::sp]);
    return true;
}

/// glibc asks for its thread pointer at every use of errno or malloc: far too often to ask the host.
bool serve_thread_pointer() {
    u32* const data = program_registers.value;
    if (data[0] != get_thread_area && data[0] != set_thread_area) return false;
    if (data[0] == set_thread_area) thread_pointer = data[1];
    data[0] = data[0] == get_thread_area ? thread_pointer : 0;
    return true;
}

void run_until_exception() {
    u32& status = program_registers.value[Registers::sr];
    status = (status & 0xff) | board::interrupt_mask;
    if (core::counting()) {
        expected_address = program_registers.value[Registers::pc];
        if (core::in_scope()) status |= trace_bit(core::settings.mode);
    }
    const u32 number = run_program();
    if (discarded) return;
    count_untraced_trap(number);
    if (number == vector::illegal && take_breakpoint()) return;
    if (number == vector::trap0 && serve_thread_pointer()) return;
    pending_vector = number;
    state = State::trapped;
    server::ask_for_attention();
}

} // namespace

const char* server::handle(Message message, PacketReader& request, Packet& answer) {
    switch (message) {
    case Message::hello:
        stop_tracing();
        discarded = discarded || state == State::running;
        state = State::idle;
        held = false;
        introduce(answer, System::bare_metal, board::name, board::processor());
        return nullptr;
    case Message::place:
        memory = board::free_memory((address_of(bss_end) + page) & ~(page - 1), request.get());
        answer.put(memory.begin);
        answer.put(memory.end);
        return nullptr;
    case Message::start: return start(request);
    case Message::stop: stop_tracing(); return nullptr;
    case Message::status:
        answer.put(static_cast<u32>(state));
        answer.put(pending_vector);
        if (state == State::trapped) program_registers.put(answer);
        return nullptr;
    case Message::write:
    case Message::clear:
    case Message::read: return access_memory(message, request, answer);
    case Message::resume:
        program_registers.get(request);
        flush_instruction_cache(); // for cacheflush()
        state = State::running;
        return nullptr;
    case Message::hold: held = request.get() != 0; return nullptr;
    default: return "a bare-metal agent has no tasks; give it a program to run";
    }
}

void server::send(const u8* bytes, u32 size) { board::send_bytes(bytes, size); }

extern "C" void on_interrupt(u32 number) {
    // The opcode handler may have counted interrupt_entry's first instruction, which no program can run.
    core::opcode_counter(move_to_sr_opcode) = 0;
    if (board::take_tick(number)) server::tick();
    for (int byte = 0; (byte = board::receive_byte()) >= 0;) server::receive(byte);
    if (waiting) return;
    wait_until_runnable();
    if (discarded) leave_program();
}

extern "C" [[noreturn]] void serve() {
    constexpr u32 first_autovector = 24;
    constexpr u32 first_device_vector = 64;
    for (u32 number = 0; Handler * &handler : vectors) {
        const bool interrupt = (number >= first_autovector && number < vector::trap0) || number >= first_device_vector;
        handler = interrupt ? interrupt_entry : exception_entry;
        ++number;
    }
    set_vector_base(vectors);
    core::test_processor(vectors);
    board::start_interrupts();
    for (;;) {
        discarded = false;
        wait_until_runnable();
        if (!discarded) run_until_exception();
    }
}

} // namespace pleat::m68020

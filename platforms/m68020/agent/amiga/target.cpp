#include "platforms/m68020/agent/amiga/target.hpp"

namespace pleat::m68020::amiga::target {

extern "C" {
Handler** vector_base;
Handler* foreign_illegal;
Handler read_vector_base, parked, illegal_entry, clear_caches_68020, clear_caches_68040;
Step take_breakpoint;
}

namespace {

/// Kickstart saves a task's registers on its stack, and AROS in a block that its ETask points to.
struct ContextLayout {
    bool on_stack;
    u32 pointer_offset; ///< within the ETask
    u32 status_offset;
    u32 counter_offset;
} layout;

struct SavedContext {
    u16* status = nullptr; ///< none: it cannot be found now
    u32 counter = 0;
};

/// Whose trace exceptions are ours. It outlasts `attached` if a trace bit stacked out of sight may still come back.
Task* task;
bool attached;
/// A signal allocated in the task's name, which a new task at its address will not have.
u32 marker;
Handler* our_handler;
/// With a scope, unless an entry's first instruction is one that other tasks cannot be let past.
bool uses_breakpoints;
/// Another task is running the instruction under a breakpoint, traced and with interrupts masked.
bool passing;
u16 passers_status;
constexpr u16 passing_bits = trace_bits | interrupt_mask_bits;

u32 context_base(const Task& owner) {
    if (layout.on_stack) return owner.stack_pointer;
    return (owner.flags & Task::has_extension) != 0 ? *at<u32>(owner.extension + layout.pointer_offset) : 0;
}

bool find_parked_context(const Task& owner) {
    constexpr u32 search_size = 160;
    constexpr u16 parked_status = 0x15;
    const u32 base = context_base(owner);
    if (base % 2 != 0 || !is_memory(base)) return false;
    for (layout.counter_offset = 0; layout.counter_offset < search_size; layout.counter_offset += 2) {
        if (*at<u32>(base + layout.counter_offset) != address_of(parked)) continue;
        const u32 neighbours[] = {layout.counter_offset + 4, layout.counter_offset - 2};
        for (const u32 offset : neighbours) {
            layout.status_offset = offset;
            if (*at<u16>(base + offset) == parked_status) return true;
        }
    }
    return false;
}

SavedContext saved_context(const Task& owner) {
    const u32 base = context_base(owner);
    // With an FPU, Kickstart stacks its frame first. Only the null frame, which starts with 0, has a known size.
    if (base == 0 || (layout.on_stack && layout.counter_offset != 0 && *at<u8>(base) != 0)) return {};
    u16* const status = at<u16>(base + layout.status_offset);
    const u32 counter = *at<u32>(base + layout.counter_offset);
    constexpr u16 never_in_a_task = 0x38e0;
    return (*status & never_in_a_task) == 0 && counter % 2 == 0 ? SavedContext{status, counter} : SavedContext{};
}

bool is_listed(u32 address) { return address != 0 && address_of(task_above(address - 1)) == address; }

bool is_ours() {
    if (!is_listed(address_of(task))) return false;
    const SavedContext context = saved_context(*task);
    return (task->allocated_signals & marker) != 0 ||
           (context.status != nullptr && (*context.status & trace_bits) != 0);
}

bool step(TraceFrame& frame, u32 user_stack) {
    if (passing) {
        passing = false;
        frame.status = (frame.status & ~passing_bits) | (passers_status & passing_bits);
        core::set_breakpoints(true);
        return true;
    }
    if (exec->this_task != task) return false;
    if (!core::counting() && attached) {
        task->allocated_signals &= ~marker;
        attached = false;
    }
    core::step(frame, user_stack);
    if (uses_breakpoints && core::counting() && !core::in_scope() && (frame.status & supervisor_bit) == 0) {
        frame.status &= ~trace_bits;
        core::set_breakpoints(true);
    }
    return true;
}

/// Whether it is of a kind that compilers start functions with, which neither traps nor uses the status register.
bool is_ordinary(u16 opcode) {
    const u16 line = opcode >> 12;
    const bool links_or_saves = (opcode & 0xfff8) == 0x4e50 || opcode == 0x48e7;
    const bool lea = (opcode & 0xf1c0) == 0x41c0;
    return (line >= 1 && line <= 3) || line == 7 || (line == 5 && (opcode & 0xc0) != 0xc0) || links_or_saves || lea;
}

bool can_use_breakpoints() {
    for (u32 i = 0; i < core::settings.scope_size; ++i)
        if (!is_ordinary(*at<u16>(core::settings.scope[i]))) return false;
    return core::settings.scope_size != 0 && vector_base[vector::illegal] == illegal_entry;
}

const char* prepare(u32 first_address) {
    call_supervised(read_vector_base); // a tool may have moved the vectors to faster memory
    if (attached) return "the last task has not run since it was let go; try again when it has";
    if (vector_base[vector::trace] != our_handler) return "a debugger has taken the trace vector; quit it first";
    if (!core::abilities.traces_traps) return "this processor does not trace traps, so the counts would be wrong";
    core::start(first_address);
    uses_breakpoints = can_use_breakpoints();
    const bool quick = core::settings.opcodes_alone() && core::settings.mode == Mode::all;
    our_handler = quick ? trace_opcode : trace_general;
    vector_base[vector::trace] = our_handler;
    return nullptr;
}

} // namespace

extern "C" void flush_instruction_cache() {
    constexpr u16 at_least_68040 = 8;
    (exec->processor_flags & at_least_68040) != 0 ? clear_caches_68040() : clear_caches_68020();
}

/// The frame is an ILLEGAL's, which has only `status` and `next`.
extern "C" bool take_breakpoint(TraceFrame& frame, u32 user_stack) {
    if (!core::breakpoints_planted() || !core::is_breakpoint(frame.next)) return false;
    core::set_breakpoints(false);
    if (!core::counting()) return true;
    // A new task at the address of ours has no marker.
    const bool ours = exec->this_task == task && (!attached || marker == 0 || (task->allocated_signals & marker) != 0);
    if (ours && (frame.status & supervisor_bit) == 0) {
        expected_address = frame.next;
        core::enter_scope(expected_address, user_stack);
        frame.status |= trace_bit(core::settings.mode);
    } else {
        passing = true;
        passers_status = frame.status;
        frame.status = (frame.status & ~trace_bits) | trace_bit(Mode::all) | interrupt_mask_bits;
    }
    return true;
}

void install() {
    call_supervised(read_vector_base);
    call_supervised([] { core::test_processor(vector_base); });
    const Exclusion exclusion;
    trace_step = step;
    foreign_trace = vector_base[vector::trace];
    our_handler = trace_general;
    vector_base[vector::trace] = our_handler;
    foreign_illegal = vector_base[vector::illegal];
    vector_base[vector::illegal] = illegal_entry;
}

bool uninstall() {
    detach();
    const Exclusion exclusion;
    call_supervised(read_vector_base);
    if (attached || vector_base[vector::trace] != our_handler || vector_base[vector::illegal] != illegal_entry)
        return false;
    vector_base[vector::trace] = foreign_trace;
    vector_base[vector::illegal] = foreign_illegal;
    return true;
}

bool find_saved_context(Task& owner) {
    constexpr u32 extension_size = 200;
    const Exclusion exclusion;
    layout.on_stack = false;
    for (layout.pointer_offset = 0; layout.pointer_offset < extension_size; layout.pointer_offset += 2)
        if (find_parked_context(owner)) return true;
    layout.on_stack = true;
    return find_parked_context(owner);
}

Task* task_above(u32 address) {
    Node* lowest = nullptr;
    const List* const lists[] = {&exec->ready_tasks, &exec->waiting_tasks};
    for (const List* const list : lists)
        for (Node* node = list->head; node->next != nullptr; node = node->next)
            if (address_of(node) > address && (lowest == nullptr || node < lowest)) lowest = node;
    return reinterpret_cast<Task*>(lowest);
}

const char* attach(u32 address) {
    if (const char* const refusal = prepare(core::stopped)) return refusal;
    const Exclusion exclusion;
    if (!is_listed(address)) return "the task has ended";
    const SavedContext context = saved_context(*at<Task>(address));
    if (context.status == nullptr) return "the task's registers are behind FPU state; let pleat start it as a command";
    if ((*context.status & trace_bits) != 0) return "another program is tracing that task";
    task = at<Task>(address);
    // AllocSignal hands out the highest first, so the lowest is the least likely to be missed or given again.
    for (marker = 1 << 16; (task->allocated_signals & marker) != 0;) marker <<= 1;
    task->allocated_signals |= marker;
    expected_address = context.counter;
    *context.status |= trace_bit(core::settings.mode);
    attached = true;
    return nullptr;
}

const char* follow_command(Task& process, u32 entry) {
    if (const char* const refusal = prepare(entry)) return refusal;
    task = &process;
    if (core::settings.is_scope_entry(entry)) core::enter_scope(entry, process.stack_end);
    return nullptr;
}

bool is_alive() {
    const Exclusion exclusion;
    if (!attached || !is_ours()) return false;
    // Exception code starts with a fresh status register, and a trap handler may make one up.
    const SavedContext context = saved_context(*task);
    if (context.status != nullptr && (*context.status & trace_bits) == 0 && !core::breakpoints_planted()) {
        core::gaps |= gap::untraced;
        expected_address = context.counter;
        *context.status |= trace_bit(core::settings.mode);
    }
    return true;
}

void detach() {
    const Exclusion exclusion;
    core::stop();
    const bool untraced = core::breakpoints_planted();
    if (untraced) call_supervised([] { core::set_breakpoints(false); });
    if (!attached) return;
    if (is_ours()) {
        const SavedContext context = saved_context(*task);
        // Then its next trace exception lets it go.
        if (context.status == nullptr && !untraced) return;
        const bool hides_trace_bit =
            untraced || (*context.status & trace_bits) == 0 || (core::gaps & gap::untraced) != 0;
        if (!untraced) *context.status &= ~trace_bits;
        task->allocated_signals &= ~marker;
        if (!hides_trace_bit) task = nullptr;
    } else {
        task = nullptr;
    }
    attached = false;
}

} // namespace pleat::m68020::amiga::target

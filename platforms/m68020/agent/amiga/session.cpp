#include "platforms/m68020/agent/amiga/session.hpp"

#include "platforms/m68020/agent/amiga/command.hpp"
#include "platforms/m68020/agent/amiga/target.hpp"
#include "platforms/m68020/agent/server.hpp"

namespace pleat::m68020::amiga::session {

Process* process;

namespace {

using command::Stage;

/// Leaves room in a packet for one more task or segment.
constexpr u32 list_size = 700;
constexpr u32 longest_name = 100;

State state = State::idle;
u32 chosen; ///< a task's address
Edge* table;
u32 table_size;

bool chose_command() { return chosen == address_of(process); }

void ask_process(Stage stage) {
    command::stage = stage;
    signal(process->task, wake);
    while (command::stage == stage) wait(wake);
}

u32 processor() {
    const u16 flags = exec->processor_flags;
    return (flags & 0x80) != 0 ? 68060 : (flags & 8) != 0 ? 68040 : (flags & 4) != 0 ? 68030 : 68020;
}

CommandLine* command_line_of(Task& task) {
    Process* const owner = as_process(task);
    return owner != nullptr ? owner->command_line.get() : nullptr;
}

void list_tasks(u32 address, Packet& answer) {
    while (answer.size < list_size) {
        const Exclusion exclusion;
        Task* const task = target::task_above(address);
        if (task == nullptr) return;
        address = address_of(task);
        if (task == &process->task) continue;
        const CommandLine* const shell = command_line_of(*task);
        const u8* const name = shell != nullptr && shell->module.get() != nullptr ? shell->command_name.get() : nullptr;
        answer.put(address);
        answer.put(shell != nullptr ? as_process(*task)->number : 0);
        answer.put_text(task->node.name, longest_name);
        answer.put_text(name != nullptr ? reinterpret_cast<const char*>(name + 1) : "", name != nullptr ? name[0] : 0);
    }
}

void list_segments(const Segment* segment, Packet& answer) {
    for (; segment != nullptr && answer.size < list_size; segment = segment->next.get()) {
        answer.put(address_of(segment + 1));
        answer.put(at<u32>(address_of(segment))[-1] - 8);
    }
}

const char* select(u32 address, Packet& answer) {
    constexpr u32 own_segments = 3;
    const Exclusion exclusion;
    Task* const task = target::task_above(address - 1);
    if (address_of(task) != address || task == &process->task) return "the task has ended";
    chosen = address;
    const Process* const owner = as_process(*task);
    if (const CommandLine* const shell = command_line_of(*task))
        list_segments(shell->module.get(), answer);
    else if (owner != nullptr && owner->segment_lists.get() != nullptr)
        list_segments(owner->segment_lists.get()[own_segments].get(), answer);
    return nullptr;
}

const char* load(PacketReader& request, Packet& answer) {
    if (const char* const refusal = command::prepare(request)) return refusal;
    ask_process(Stage::to_load);
    if (command::stage != Stage::loaded) return "it cannot be loaded; give the full Amiga path of an executable";
    chosen = address_of(process);
    answer.put(chosen);
    answer.put(process->number);
    list_segments(command::segments.get(), answer);
    return nullptr;
}

/// Takes at most half of the largest free block. What the table then has no room for still counts by opcode.
void allocate_table(Settings& settings) {
    const u32 affordable = largest_free_block() / 2 / edge_size;
    if (settings.capacity > affordable) settings.capacity = affordable;
    table_size = settings.capacity * edge_size;
    table = table_size != 0 ? at<Edge>(alloc_mem(table_size)) : nullptr;
    settings.table = table;
    if (table == nullptr) settings.capacity = 0;
}

const char* start(PacketReader& request) {
    if (state != State::idle || chosen == 0 || table != nullptr) return "no task has been chosen";
    // It would stop the counting as it returns.
    if (command::stage == Stage::running) return command::still_running;
    if (const char* const refusal = core::settings.get(request)) return refusal;
    allocate_table(core::settings);
    const char* const refusal =
        chose_command() ? target::follow_command(process->task, command::entry()) : target::attach(chosen);
    if (refusal != nullptr) return refusal;
    state = State::running;
    if (chose_command()) {
        command::stage = Stage::to_run;
        signal(process->task, wake);
    }
    return nullptr;
}

} // namespace

void watch() {
    if (state != State::running) return;
    if (chose_command() ? command::stage == Stage::none : core::counting() && !target::is_alive())
        state = State::ended;
    else if (server::left_alone() && core::counting())
        state = State::abandoned;
    if (state == State::abandoned) core::gaps |= gap::left_alone;
    if (state != State::running) target::detach();
}

void quit() {
    target::detach();
    if (state == State::running) state = State::quitting;
}

void end() {
    target::detach();
    if (command::stage == Stage::loaded) ask_process(Stage::to_unload);
    if (table != nullptr) free_mem(table, table_size);
    table = nullptr;
    core::start(core::stopped);
    chosen = 0;
    state = State::idle;
}

} // namespace pleat::m68020::amiga::session

const char* pleat::m68020::server::handle(Message message, PacketReader& request, Packet& answer) {
    using namespace amiga::session;
    switch (message) {
    case Message::hello:
        end();
        introduce(answer, System::amiga, "amiga", processor());
        return nullptr;
    case Message::start: return start(request);
    case Message::stop: amiga::target::detach(); return nullptr;
    case Message::status:
        watch();
        answer.put(static_cast<u32>(state));
        answer.put(chose_command() ? amiga::command::exit_code : 0);
        return nullptr;
    case Message::tasks: list_tasks(request.get(), answer); return nullptr;
    case Message::select: return select(request.get(), answer);
    case Message::load: return load(request, answer);
    default: return "the AmigaOS agent cannot do that";
    }
}

#include "platforms/m68020/agent/amiga/command.hpp"

namespace pleat::m68020::amiga::command {

extern "C" u32 call_command(Process* process, u32 entry, const char* arguments, u32 length, u32 stack_size, u32 status);

volatile Stage stage;
Bcpl<Segment> segments;
u32 exit_code;

namespace {

/// The size of a file handle's buffer in Kickstart 1.3.
constexpr u32 longest_text = 200;

alignas(4) struct {
    u8 length;
    char text[longest_text + 1];
} name;
char arguments[longest_text + 1];

bool get_text(PacketReader& request, char* text) {
    const PacketReader::Block block = request.get_block();
    if (block.size > longest_text) return false;
    __builtin_memcpy(text, block.bytes, block.size);
    text[block.size] = 0;
    return true;
}

void run(Process& process) {
    CommandLine& shell = *process.command_line.get();
    const CommandLine earlier = shell;
    const u32 earlier_return = process.return_address;
    const bool has_arguments_field = dos->version >= 36;
    const char* const earlier_arguments = has_arguments_field ? process.arguments : nullptr;

    name.length = length(name.text);
    shell.command_name = {address_of(&name) / 4};
    shell.module = segments;
    if (has_arguments_field) process.arguments = arguments;
    // ReadArgs and RdItem take the arguments from the input's buffer.
    FileHandle* const input = process.input.get();
    const bool buffered = input != nullptr && input->buffer.get() != nullptr;
    if (buffered) {
        input->position = 0;
        input->end = length(arguments);
        __builtin_memcpy(input->buffer.get(), arguments, input->end);
    }

    constexpr u32 stack_in_use = 512;
    exit_code = call_command(&process, entry(), arguments, length(arguments), 4 * shell.stack_longs - stack_in_use,
                             trace_bit(core::settings.mode));

    clear_signals(control_c); // that was meant for the command
    if (buffered) input->position = input->end;
    if (has_arguments_field) process.arguments = earlier_arguments;
    process.return_address = earlier_return;
    shell.command_name = earlier.command_name;
    shell.module = earlier.module;
}

} // namespace

const char* prepare(PacketReader& request) {
    if (stage != Stage::none) return still_running;
    if (!get_text(request, name.text) || !get_text(request, arguments))
        return "a command's name and its arguments may have 200 characters each";
    return nullptr;
}

u32 entry() { return address_of(segments.get() + 1); }

void proceed(Process& process) {
    if (stage == Stage::to_load) {
        segments = load_seg(name.text);
        stage = segments.get() != nullptr ? Stage::loaded : Stage::none;
    } else if (stage == Stage::to_run || stage == Stage::to_unload) {
        if (stage == Stage::to_run) {
            stage = Stage::running;
            run(process);
        }
        unload_seg(segments);
        stage = Stage::none;
    }
}

} // namespace pleat::m68020::amiga::command

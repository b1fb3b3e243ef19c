#include "common/error.hpp"
#include "common/files.hpp"
#include "frontend/commands/run_arguments.hpp"
#include "frontend/run/agent_daemon.hpp"
#include "frontend/run/inspection.hpp"

#include <elf.h>
#include <fcntl.h>

namespace pleat {
namespace {

/// The bytes of an ELF file that name its processor. Nothing for any other file.
std::string processor_of(const std::string& file) {
    Elf32_Ehdr header{};
    const Descriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (read(opened.get(), &header, sizeof header) != sizeof header ||
        std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return {};
    return fmt::format("{} {}", header.e_ident[EI_DATA], header.e_machine);
}

bool is_for_another_processor(const std::string& file) {
    const std::string processor = processor_of(file);
    return !processor.empty() && processor != processor_of("/proc/self/exe");
}

[[noreturn]] void list_tasks(const TraceSettings& settings) {
    std::vector<std::string> words = agent_arguments(settings);
    words.insert(words.begin(), installed_file("bin/pleatd"));
    execv(words[0].c_str(), argument_vector(words).data());
    fail_errno("cannot start {}, which belongs beside pleat", words[0]);
}

void request_calls(Run& run) {
    const std::string each(each_child);
    for (const Path& procedures : {Path{each}, Path{each, each}})
        run.hosts().request({metric::procedure_calls, {.procedure = procedures}}, true);
}

int trace_on_host(RunArguments& measuring, const std::string& pid) {
    TraceSettings& settings = measuring.trace;
    if (!settings.opcodes.empty() || !settings.emulator.empty() || settings.by == "opcode")
        fail("--opcodes, --emulator and --by opcode are for m68k programs");
    if (settings.by == "samples" && !settings.function.empty())
        fail("--by samples is for whole programs; leave out --in");
    settings.registers |= !settings.routines.empty();
    const std::vector<std::string> command = std::exchange(settings.command, {});
    choose_subject(measuring.options, command, pid, "--trace", settings.to_arguments());
    measuring.options.traces_instructions = true;
    Run run(measuring.checked("opcodes"));
    request_calls(run);
    return execute_inspection(run);
}

int execute(Arguments& arguments) {
    RunArguments measuring(arguments);
    TraceSettings& settings = measuring.trace;
    std::string pid;
    arguments.choice("--mode", {"all", "flow"}, "Count every instruction, or only changes of flow", settings.mode);
    arguments.choice("--by", {"address", "opcode", "samples"},
                     "Count by address (default), opcodes alone (m68k), or a sample at full speed (this host)",
                     settings.by);
    arguments.option("--opcodes", "FILE", "Opcode templates (default ./ISAN.config, or pleat's own)", settings.opcodes);
    arguments.option("--in", "FUNCTION", "Trace only this function and its callees", settings.function);
    arguments.flag("--registers", "Show the registers", settings.registers);
    arguments.option("--routine", "FUNCTION", "On this host, list the registers for this routine only",
                     [&](const std::string& pattern) { settings.routines += pattern + '\n'; });
    arguments.option("--pid", "PID", "Trace this running process", pid);
    arguments.choice("--emulator", {"qemu", "hatari"}, "Run an m68k program in this one", settings.emulator);
    arguments.trailing_command(settings.command);
    arguments.parse();

    if (settings.agent.empty() && settings.command.empty() && pid.empty())
        fail("name a command, a process or an agent, as in: pleat trace -- ./app");
    const std::string file = settings.command.empty() ? "" : find_program(settings.command[0].c_str()).data();
    if (settings.agent.empty() && !is_for_another_processor(file)) return trace_on_host(measuring, pid);

    if (!pid.empty() || !settings.routines.empty() || settings.by == "samples")
        fail("--pid, --routine and --by samples are for this host's own programs");
    if (!settings.task.empty() && !settings.command.empty()) fail("give either --task or a command");
    if (!settings.agent.empty() && !settings.emulator.empty()) fail("give either --agent or --emulator");
    if (settings.task.empty() && settings.command.empty()) list_tasks(settings);
    if (settings.agent.empty()) settings.command[0] = file;
    measuring.options.agent = settings;

    Run run(measuring.checked("opcodes"));
    request_calls(run);
    return run.execute();
}

} // namespace

extern const Command trace_command{"trace", "[OPTIONS] (-- COMMAND... | --pid PID | --agent ADDRESS [--task TASK])",
                                   "Count every instruction, by opcode, address and routine", R"(
  pleat trace --in solve -- ./app
  pleat trace --by samples --duration 10 --pid 4121
  pleat trace -- ./m68k-program
  pleat trace --mode flow --in parse --registers -- ./m68k-program
  pleat trace --agent /dev/ttyUSB0
  pleat trace --agent localhost:1234 --task input.device --opcodes ISAN.config)",
                                   execute};

} // namespace pleat

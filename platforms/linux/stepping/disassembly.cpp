#include "platforms/linux/stepping/disassembly.hpp"

#include "common/text.hpp"

#include <fmt/core.h>

namespace pleat {

Operation operation_at(const Process& process, Address address) {
    Operation operation{.address = address};
    operation.decode(process.read(address, operation.bytes));
    return operation;
}

Operation find_last_writer(const Process& process, const Registers& registers, Address begin, std::size_t size) {
    // Instructions cannot be read backwards, so start from that of the function.
    Operation before;
    const LoadedModule* const loaded = process.space.module_at(registers.rip - 1);
    if (const Function* function = loaded ? loaded->module->function_at(registers.rip - 1 - loaded->bias) : nullptr)
        for (before = operation_at(process, loaded->bias + function->address);
             before.size > 0 && before.end() < registers.rip;)
            before = operation_at(process, before.end());
    for (std::size_t length = 1; before.end() != registers.rip && length <= before.bytes.size(); ++length)
        if (const Operation guess = operation_at(process, registers.rip - length);
            guess.size == length && guess.writes(registers, begin, size))
            before = guess;
    // A repeated instruction stops in the middle of its work.
    const Operation current = operation_at(process, registers.rip);
    const bool repeating =
        current.kind == Operation::Kind::repeated && registers.rcx != 0 && !before.writes(registers, begin, size);
    return repeating || before.end() != registers.rip ? current : before;
}

std::string place_name(const Process& process, Address address) {
    const LoadedModule* const loaded = process.space.module_at(address);
    const Function* const function = loaded ? loaded->module->function_at(address - loaded->bias) : nullptr;
    if (!function) return fmt::format("{:#x}", address);
    return fmt::format("{}+{:#x}", joined(loaded->procedure_path(*function), "/"),
                       address - loaded->bias - function->address);
}

} // namespace pleat

#include "platforms/linux/stepping/disassembly.hpp"

#include "common/text/text.hpp"

#include <fmt/core.h>

namespace pleat {

Operation operation_at(const Process& process, Address address) {
    Operation operation{.address = address};
    operation.decode(process.read(address, operation.bytes));
    return operation;
}

Operation find_last_writer(const Process& process, const Registers& registers, Address begin, std::size_t size) {
    const Address position = registers.pc() - 1;
    const LoadedModule* const loaded = process.space.module_at(position);
    const Function* const function = loaded ? loaded->function_at(position) : nullptr;
    const auto start = function ? std::optional(loaded->bias + function->address) : std::nullopt;
    return arch::last_writer(process.reader(), start, registers, begin, size);
}

std::string place_name(const Process& process, Address address) {
    const LoadedModule* const loaded = process.space.module_at(address);
    const Function* const function = loaded ? loaded->function_at(address) : nullptr;
    if (!function) return fmt::format("{:#x}", address);
    return fmt::format("{}+{:#x}", joined(loaded->procedure_path(*function), "/"),
                       address - loaded->bias - function->address);
}

} // namespace pleat

#include "platforms/linux/stepping/instruction_tally.hpp"

namespace pleat {
namespace {

constexpr std::size_t most_routines = 20'000;
constexpr std::size_t most_addresses = 1 << 16;

} // namespace

InstructionTally::Routine InstructionTally::routine_at(const LoadedModule* loaded, Address address) {
    if (!loaded) return overflow();
    return routines_.at(*loaded, address, [&](LinkAddress linked) {
        const Function* const function = loaded->module->function_at(linked);
        if (!function) return overflow();
        const Path path = loaded->procedure_path(*function);
        const ProcedureId procedure = sink_.resources().procedure(path);
        if (known_routines_.size() < most_routines) known_routines_.insert(procedure);
        if (!known_routines_.contains(procedure)) return overflow();
        return Routine{procedure, loaded->executable ? any_procedure : sink_.resources().procedure({path.front()}),
                       function->role == Function::Role::entry && function->address == linked, path.back() == ".plt"};
    });
}

void InstructionTally::count(const Thread& thread, const Routine& routine, const Operation& operation,
                             std::uint64_t executions) {
    RefinementId& opcode = opcodes_[operation.mnemonic];
    if (opcode == unrefined) opcode = number_opcode(sink_, operation.label());
    instructions_[{thread.task, routine.procedure, routine.library, opcode}] += executions;
    total_ += executions;

    if (by_address_.size() == most_addresses && !by_address_.contains(operation.address)) return;
    AddressCount& counted = by_address_[operation.address];
    if (counted.row.value == 0)
        counted.row = {TraceTable::addresses, operation.address, 0, operation.text(),
                       place_name(*thread.process, operation.address)};
    counted.row.value += executions;
    counted.changed = true;
}

void InstructionTally::count_call(const Thread& thread, const Routine& routine) {
    add(metric::procedure_calls, thread.task, routine.procedure, routine.library, unrefined, 1, 0);
}

void InstructionTally::show_registers(const Process& process, const Registers& registers) {
    registers_.clear();
    for (const auto& [name, value] : registers.named())
        registers_.push_back({TraceTable::registers, registers_.size(), value, name,
                              std::string_view(name) == arch::pc_name ? place_name(process, value) : ""});
}

void InstructionTally::add(MetricId metric, TaskId task, ProcedureId procedure, ProcedureId library,
                           RefinementId opcode, std::uint64_t amount, Marks marks) {
    for (const ProcedureId place : std::set{procedure, library, any_procedure})
        sink_.add(metric, {task, place, opcode}, static_cast<std::int64_t>(amount), marks);
}

void InstructionTally::flush() {
    for (const auto& [key, amount] : std::exchange(instructions_, {})) {
        const auto& [task, procedure, library, opcode] = key;
        add(metric::instructions, task, procedure, library, opcode, amount, marks_);
        add(metric::instructions, task, procedure, library, unrefined, amount, marks_);
    }
    std::vector<TraceRow> rows = std::exchange(registers_, {});
    for (auto& [address, counted] : by_address_) {
        if (counted.changed) rows.push_back(counted.row);
        counted.changed = false;
    }
    sink_.trace(rows);
}

} // namespace pleat

#pragma once

#include "common/model/trace.hpp"
#include "platforms/linux/stepping/disassembly.hpp"
#include "platforms/linux/symbols/module_memo.hpp"

#include <set>

namespace pleat {

/// Adds up executed instructions and calls by thread, routine, opcode and address.
class InstructionTally {
public:
    /// `marks` are those of the instruction counts.
    InstructionTally(Sink& sink, Marks marks) : sink_(sink), marks_(marks) {}

    struct Routine {
        ProcedureId procedure = any_procedure;
        ProcedureId library = any_procedure;
        bool starts_here = false; ///< arriving at this address from elsewhere is a call
        bool stub = false;
    };
    Routine routine_at(const LoadedModule* loaded, Address address);

    void count(const Thread& thread, const Routine& routine, const Operation& operation, std::uint64_t executions);
    void count_call(const Thread& thread, const Routine& routine);
    /// Keeps the latest registers, for the visis.
    void show_registers(const Process& process, const Registers& registers);
    void flush();
    std::uint64_t total() const { return total_; }

private:
    struct AddressCount {
        TraceRow row;
        bool changed = false;
    };

    Routine overflow() { return {sink_.resources().procedure({"(other)"})}; }
    void add(MetricId metric, TaskId task, ProcedureId procedure, ProcedureId library, RefinementId opcode,
             std::uint64_t amount, Marks marks);

    Sink& sink_;
    Marks marks_;
    ModuleMemo<Routine> routines_;
    std::set<ProcedureId> known_routines_;
    std::unordered_map<std::uint16_t, RefinementId> opcodes_;
    std::map<std::tuple<TaskId, ProcedureId, ProcedureId, RefinementId>, std::uint64_t> instructions_;
    std::unordered_map<Address, AddressCount> by_address_;
    std::vector<TraceRow> registers_;
    std::uint64_t total_ = 0;
};

} // namespace pleat

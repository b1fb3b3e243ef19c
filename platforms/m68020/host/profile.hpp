#pragma once

#include "common/model/source.hpp"
#include "platforms/m68020/host/agent.hpp"
#include "platforms/m68020/host/routines.hpp"
#include "platforms/m68020/host/templates.hpp"

#include <set>

namespace pleat::m68020 {

/// Turns an agent's counts into amounts by label and by routine, and into the trace's rows.
class Profile {
public:
    struct Subject {
        TaskId task = whole_host;
        Routines routines;
        bool scoped = false; ///< by --in
        bool by_address = false;
        bool flow_only = false;
    };

    Profile(Sink& sink, Templates templates, Subject subject);

    /// Opens the request's series, if it is for instructions or calls.
    void enable(const Request& request);
    void add(Counts counts);
    /// Counts a call that no traced instruction made.
    void add_signal_handler(u32 address);
    /// From now on every histogram is partial.
    void mark_incomplete();
    /// Sends the rows that have changed.
    void send_rows();

private:
    struct Instruction {
        u32 address = 0;
        std::vector<u16> code;
        std::vector<RefinementId> labels;
        ProcedureId procedure = any_procedure;
        ProcedureId callee = any_procedure;
    };

    ProcedureId procedure_of(const Routine* routine);
    std::vector<RefinementId> labels_of(std::span<const u16> code) const;
    void learn(Edge edge);
    void count(const Instruction& instruction, std::uint64_t amount);
    void add_instructions(ProcedureId procedure, RefinementId label, std::uint64_t amount);
    void add_calls(ProcedureId procedure, std::uint64_t amount);
    void add_to_row(TraceTable table, u32 key, const Instruction& instruction, std::uint64_t amount);
    void note_gaps(u32 gaps);
    /// Opens every series that a request is waiting for, and brings the marks up to date.
    void touch_all();

    Sink& sink_;
    Templates templates_;
    Subject subject_;
    std::vector<RefinementId> labels_;   ///< as in templates_
    std::set<RefinementId> code_labels_; ///< those that look at extension words
    std::set<ProcedureId> procedures_;   ///< those that have run or been asked for
    ProcedureId rest_ = any_procedure;
    bool labels_by_procedure_ = false;
    u32 gaps_ = 0;
    bool incomplete_ = false;

    std::vector<Instruction> edges_;
    std::map<u16, Instruction> unplaced_; ///< by opcode

    using RowKey = std::pair<TraceTable, u32>;
    std::map<RowKey, TraceRow> rows_;
    std::set<RowKey> changed_rows_;
};

/// In Motorola's syntax. Missing extension words are taken as 0.
std::string disassemble(std::span<const u16> code, u32 address);

} // namespace pleat::m68020

#include "platforms/m68020/host/profile.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"

#include <capstone/capstone.h>

namespace pleat::m68020 {
namespace {

/// The overflow entry: code without a symbol, and what the agent had no room to count by address.
constexpr const char* rest_name = "(other)";

std::string register_name(u32 number) {
    if (number < Registers::a0) return fmt::format("d{}", number);
    if (number < Registers::pc) return fmt::format("a{}", number - Registers::a0);
    return number == Registers::pc ? "pc" : "ccr";
}

} // namespace

std::string disassemble(std::span<const u16> code, u32 address) {
    static const csh capstone = [] {
        csh handle = 0;
        cs_open(CS_ARCH_M68K, static_cast<cs_mode>(CS_MODE_BIG_ENDIAN | CS_MODE_M68K_040), &handle);
        return handle;
    }();
    u8 bytes[2 * max_instruction_words] = {};
    for (std::size_t i = 0; i < code.size(); ++i) {
        bytes[2 * i] = static_cast<u8>(code[i] >> 8);
        bytes[2 * i + 1] = static_cast<u8>(code[i]);
    }
    cs_insn* found = nullptr;
    if (cs_disasm(capstone, bytes, sizeof bytes, address, 1, &found) == 0) return fmt::format("dc.w ${:04x}", code[0]);
    std::string text(trimmed(fmt::format("{} {}", found->mnemonic, found->op_str)));
    cs_free(found, 1);
    return text;
}

Profile::Profile(Sink& sink, Templates templates, Subject subject)
    : sink_(sink), templates_(std::move(templates)), subject_(std::move(subject)) {
    for (const auto& [text, needs_code] : templates_.labels()) {
        labels_.push_back(number_opcode(sink_, text));
        if (needs_code) code_labels_.insert(labels_.back());
    }
    if (subject_.by_address && !subject_.routines.all().empty()) rest_ = sink_.resources().procedure({rest_name});
    touch_all();
}

void Profile::enable(const Request& request) {
    if (request.metric != metric::instructions && request.metric != metric::procedure_calls) return;
    const Path& procedure = request.focus.procedure;
    if (!procedure.empty() && !request.focus.further.empty()) labels_by_procedure_ = true;
    if (rest_ != any_procedure && !request.function.empty())
        for (const Routine* routine : subject_.routines.find(request.function))
            sink_.resources().resolved(request.id, procedure_of(routine));
    if (rest_ != any_procedure && procedure.size() == 1)
        for (const Routine& routine : subject_.routines.all())
            if (routine.name == procedure[0]) procedure_of(&routine);
    touch_all();
}

ProcedureId Profile::procedure_of(const Routine* routine) {
    if (rest_ == any_procedure) return any_procedure;
    const ProcedureId procedure = routine ? sink_.resources().procedure({routine->name}) : rest_;
    const bool is_new = procedures_.insert(procedure).second;
    if (is_new && routine) add_calls(procedure, 0);
    return procedure;
}

std::vector<RefinementId> Profile::labels_of(std::span<const u16> code) const {
    std::vector<RefinementId> labels;
    for (const std::size_t place : templates_.match(code)) labels.push_back(labels_[place]);
    return labels;
}

void Profile::learn(Edge edge) {
    Instruction instruction{edge.from, std::move(edge.code)};
    const Routine* source = nullptr;
    bool calls = true;
    if (!instruction.code.empty()) {
        source = subject_.routines.at(edge.from);
        calls = is_jsr(instruction.code[0]) || is_bsr(instruction.code[0]);
        instruction.labels = labels_of(instruction.code);
        instruction.procedure = procedure_of(source);
    }
    // A jump from another routine is a tail call; one from within, or from a piece split off, is a loop.
    // A TRAP that never returns may stand right before another routine.
    const bool traps = !instruction.code.empty() && is_trap(instruction.code[0]);
    const Routine* const target = traps ? nullptr : subject_.routines.at(edge.to);
    if (target && target->address == edge.to && target->is_entry &&
        (calls || !source || (source != target && (source->is_entry || source->name != target->name))))
        instruction.callee = procedure_of(target);
    edges_.push_back(std::move(instruction));
}

void Profile::add(Counts counts) {
    note_gaps(counts.gaps);
    for (Edge& edge : counts.new_edges) learn(std::move(edge));
    for (const auto& [edge, amount] : counts.edges) {
        const Instruction& instruction = edges_[edge];
        if (instruction.callee != any_procedure) add_calls(instruction.callee, amount);
        if (instruction.code.empty()) continue;
        count(instruction, amount);
        add_to_row(TraceTable::addresses, instruction.address, instruction, amount);
    }
    for (const auto& [opcode, amount] : counts.opcodes) {
        const auto [entry, is_new] = unplaced_.try_emplace(opcode);
        if (is_new) entry->second = {0, {opcode}, labels_of({&opcode, 1}), procedure_of(nullptr)};
        count(entry->second, amount);
    }
    for (u32 number = 0; counts.registers && number < Registers::count; ++number) {
        const RowKey key{TraceTable::registers, number};
        const u32 value = counts.registers->value[number];
        const Routine* const routine = number == Registers::pc ? subject_.routines.at(value) : nullptr;
        rows_[key] = {key.first, number, value, register_name(number), routine ? routine->name : ""};
        changed_rows_.insert(key);
    }
}

void Profile::add_signal_handler(u32 address) {
    const Routine* const routine = subject_.routines.at(address);
    // With a scope, the handler may have run outside it.
    if (routine && routine->address == address && !subject_.scoped) add_calls(procedure_of(routine), 1);
}

void Profile::count(const Instruction& instruction, std::uint64_t amount) {
    const bool placed = instruction.procedure != any_procedure;
    add_instructions(any_procedure, unrefined, amount);
    if (placed) add_instructions(instruction.procedure, unrefined, amount);
    for (const RefinementId label : instruction.labels) {
        add_instructions(any_procedure, label, amount);
        if (placed && labels_by_procedure_) add_instructions(instruction.procedure, label, amount);
    }
    add_to_row(TraceTable::opcodes, instruction.code[0], instruction, amount);
}

void Profile::add_instructions(ProcedureId procedure, RefinementId label, std::uint64_t amount) {
    const bool needs_table = (procedure != any_procedure && procedure != rest_) || code_labels_.contains(label);
    const bool misses = subject_.flow_only || incomplete_ || (needs_table && (gaps_ & gap::table_full) != 0);
    sink_.add(metric::instructions, {subject_.task, procedure, label}, static_cast<std::int64_t>(amount),
              misses ? partial : 0);
}

void Profile::add_calls(ProcedureId procedure, std::uint64_t amount) {
    if (procedure == any_procedure) return;
    sink_.add(metric::procedure_calls, {subject_.task, procedure}, static_cast<std::int64_t>(amount),
              incomplete_ || (gaps_ & gap::table_full) != 0 ? partial : 0);
}

void Profile::add_to_row(TraceTable table, u32 key, const Instruction& instruction, std::uint64_t amount) {
    const auto [entry, is_new] = rows_.try_emplace({table, key});
    TraceRow& row = entry->second;
    if (is_new) row = {table, key, 0, disassemble(instruction.code, instruction.address)};
    if (is_new && table == TraceTable::opcodes) {
        std::vector<std::string> labels;
        for (const std::size_t place : templates_.match({instruction.code.data(), 1}))
            labels.push_back(templates_.labels()[place].text);
        row.place = joined(labels, ", ");
    } else if (const Routine* const routine = is_new ? subject_.routines.at(key) : nullptr) {
        row.place = fmt::format("{}+{:#x}", routine->name, key - routine->address);
    }
    row.value += amount;
    changed_rows_.insert(entry->first);
}

void Profile::note_gaps(u32 gaps) {
    const u32 fresh = gaps & ~gaps_;
    if (fresh == 0) return;
    gaps_ |= fresh;
    if ((fresh & gap::table_full) != 0)
        sink_.notice(fmt::format("the agent has no room for more addresses; new ones count under {}", rest_name));
    if ((fresh & gap::unidentified) != 0)
        sink_.notice("this emulator's trace frames hid a jump that followed one of the task's own exceptions");
    if ((fresh & gap::untraced) != 0)
        sink_.notice("the task replaced its status register and ran untraced for a while");
    if ((fresh & gap::left_alone) != 0) sink_.notice("the agent was alone for too long and stopped tracing");
    incomplete_ = incomplete_ || (fresh & ~gap::table_full) != 0;
    touch_all();
}

void Profile::mark_incomplete() {
    incomplete_ = true;
    touch_all();
}

void Profile::touch_all() {
    add_instructions(any_procedure, unrefined, 0);
    for (const RefinementId label : labels_) add_instructions(any_procedure, label, 0);
    for (const ProcedureId procedure : procedures_) {
        add_instructions(procedure, unrefined, 0);
        if (procedure != rest_) add_calls(procedure, 0);
    }
    for (const Instruction& instruction : labels_by_procedure_ ? edges_ : std::span<const Instruction>())
        for (const RefinementId label : instruction.labels) add_instructions(instruction.procedure, label, 0);
}

void Profile::send_rows() {
    std::vector<TraceRow> rows;
    for (const RowKey& key : std::exchange(changed_rows_, {})) rows.push_back(rows_[key]);
    sink_.trace(rows);
}

} // namespace pleat::m68020

#include "platforms/x86_64/code_map.hpp"

#include "platforms/elf/elf_file.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

namespace pleat::x86 {
namespace {

using namespace std::string_view_literals;

/// Unwinders know a signal frame by these bytes.
constexpr std::string_view signal_return = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv;

/// endbr64, a push, or `mov rbp, rsp`.
bool builds_frame(Bytes code) {
    const std::string_view text = as_text(code);
    return text.starts_with("\xf3\x0f\x1e\xfa"sv) || text.starts_with("\x48\x89\xe5"sv) ||
           (code.size() > 1 && code[code[0] == 0x41] >> 3 == 0x50 >> 3);
}

/// A function that takes down its frame and then jumps to itself is making a call, not going round a loop.
bool follows_epilogue(const Module& module, const FunctionCode& code, const Instruction& jump) {
    for (const Instruction* before = &jump; before != code.instructions.data() && &jump - before < 4;) {
        --before;
        if (before->flow != Flow::next) break;
        if (!module.return_address_on_top(before->address).value_or(true)) return jump.flow == Flow::jump;
    }
    return false;
}

/// Compilers dispatch a switch with `add reg, base; jmp reg` or `jmp [table + reg * 8]`.
bool looks_like_switch(const Module& module, const FunctionCode& code, const Instruction& jump) {
    const Bytes bytes = module.bytes_at(jump.address);
    if (bytes[jump.operand_at] >> 6 != 3) return jump.target != 0 && !jump.relative;
    const auto rex = [&](const Instruction& instruction, int bit) {
        const Bytes own = module.bytes_at(instruction.address);
        return instruction.operand_at >= 2 && own[instruction.operand_at - 2] >> 4 == 4
                   ? (own[instruction.operand_at - 2] >> bit & 1) * 8
                   : 0;
    };
    const int used = (bytes[jump.operand_at] & 7) + rex(jump, 0);
    for (const Instruction* before = &jump; before != code.instructions.data() && &jump - before < 6;) {
        --before;
        const Bytes own = module.bytes_at(before->address);
        if (before->flow != Flow::next) break;
        if (before->size == 3 && own[1] == 0x01 && own[2] >> 6 == 3 && (own[2] & 7) + rex(*before, 0) == used)
            return true;
    }
    return false;
}

/// Code that nothing seems to reach is data, unless jumps that we cannot follow may lead there.
std::vector<Offset> guessed_entries(const Module& module, const Function& function, const FunctionCode& code,
                                    bool opaque) {
    const Instruction* const opening = opening_jump(code.instructions, code.instructions.back().end());
    std::vector<Offset> entries;
    bool reached_in_turn = true;
    bool in_prologue = function.role == Function::Role::entry; // to which no jump within the frame can lead
    for (const Instruction& instruction : code.instructions) {
        const bool skipped = opening && &instruction > opening && instruction.address < opening->target;
        const bool is_table = instruction.may_be_data && !instruction.reachable;
        if (!contains(function, instruction.address) || (skipped && !instruction.reachable) || is_table) continue;
        in_prologue = in_prologue && builds_frame(module.bytes_at(instruction.address));
        if ((!reached_in_turn && !instruction.padding) || (opaque && !in_prologue))
            entries.push_back(instruction.address);
        if (reached_in_turn || !instruction.padding) reached_in_turn = instruction.falls_through();
    }
    return entries;
}

/// Callers read such data, and know it by the jump before it, so both stay as they are.
Offset entry_past_data(const FunctionCode& code) {
    const Offset begin = code.instructions.front().address;
    const Instruction* const jump = opening_jump(code.instructions, code.instructions.back().end());
    if (!jump || jump[1].reachable || jump[1].padding || !code.loops.empty() ||
        std::ranges::count(code.local_labels, jump->target) == 0)
        return begin;
    const auto leads_there = [&](const Instruction& one) { return one.reachable && one.target == jump->target; };
    return std::ranges::count_if(code.instructions, leads_there) == 1 ? jump->target : begin;
}

} // namespace

CodeMap::CodeMap(std::shared_ptr<const Module> module)
    : module_(std::move(module)), go_(module_->has_section(".gopclntab") || module_->has_section(".go.buildinfo")) {}

const References& CodeMap::references() {
    return references_.get(module_->is_large(), [this] { return References(*module_); });
}

void CodeMap::read_tables() {
    module_->functions();
    module_->landing_pads();
    references();
    has_tables_ = true;
}

LockFreeLazy<CodeMap::Entry>& CodeMap::entry_of(const Function& function) {
    const std::span<const Function> functions = module_->functions();
    auto& entries = entries_.get([&] { return std::vector<LockFreeLazy<Entry>>(functions.size()); });
    return entries[static_cast<std::size_t>(&function - functions.data())];
}

CodeMap::Entry& CodeMap::decoded(const Function& function) {
    return entry_of(function).get([&] {
        Entry entry;
        entry.code.instructions = instructions_of(*module_, function);
        return entry;
    });
}

/// A call of the function's first byte needs no checking.
void CodeMap::decode_sources(const Function& function, const Transfers& transfers) {
    for (const auto [target, source] : transfers) {
        if (target == function.address && module_->bytes_at(source)[0] == 0xe8) continue;
        yield_if_due();
        if (const Function* const other = module_->function_at(source)) decoded(*other);
    }
}

void CodeMap::decode_ahead(const Function& function) {
    if (entry_of(function).ready()) return;
    decoded(function);
    const auto begin = static_cast<Offset>(function.address);
    if (references_.ready()) decode_sources(function, references().transfers_into(begin, begin + function.size));
}

bool CodeMap::leaves_frame(const FunctionCode& code, const Instruction& jump) const {
    return module_->return_address_on_top(jump.address).value_or(true) && !looks_like_switch(*module_, code, jump);
}

/// Reads distances from `base`, or else addresses, for as long as they name instructions.
bool CodeMap::read_table(const Function& function, Offset table, std::optional<Offset> base,
                         std::vector<Offset>& targets) {
    const std::size_t step = base ? sizeof(Offset) : sizeof(Address), before = targets.size();
    const Bytes all = module_->bytes_at(table);
    Bytes bytes = all;
    for (; bytes.size() >= step; bytes = bytes.subspan(step)) {
        std::uint64_t value = 0;
        std::memcpy(&value, bytes.data(), step);
        const LinkAddress target = base ? LinkAddress(static_cast<Offset>(*base + value)) : LinkAddress(value);
        // A case that cannot happen may name the function's end.
        if (target == function.address + function.size) continue;
        const Function* const owner = contains(function, target) ? &function : module_->function_at(target);
        if (!owner || (owner != &function && owner->named && owner->role != Function::Role::cold) ||
            !decoded(*owner).code.at(static_cast<Offset>(target)))
            break;
        targets.push_back(static_cast<Offset>(target));
    }
    if (targets.size() == before) return false;
    // Assembly may keep a table among its instructions.
    const auto is_own = [&](Offset target) { return contains(function, target); };
    if (!std::ranges::all_of(std::span(targets).subspan(before), is_own)) return true;
    const auto end = static_cast<Offset>(table + all.size() - bytes.size());
    for (Instruction& bytes_of_table : decoded(function).code.overlapping(table, end)) {
        bytes_of_table.may_be_data = true;
        bytes_of_table.padding = false;
    }
    return true;
}

const std::vector<Offset>& CodeMap::table_targets(const Function& function) {
    Entry& entry = decoded(function);
    if (entry.table_targets) return *entry.table_targets;
    std::vector<Offset>& targets = entry.table_targets.emplace();
    if (std::ranges::none_of(entry.code.instructions, [](auto& one) { return one.flow == Flow::indirect_jump; }))
        return targets;
    std::size_t inner_jumps = 0;
    bool stack_cut = false;
    for (const Instruction& instruction : entry.code.instructions) {
        stack_cut = stack_cut || (instruction.size - 3U < 2 && cuts_stack(module_->bytes_at(instruction.address)));
        if (instruction.flow != Flow::indirect_jump) continue;
        if (!stack_cut) inner_jumps += !leaves_frame(entry.code, instruction);
        stack_cut = false;
    }

    std::set<Offset> labels, tables;
    for (const Instruction& instruction : entry.code.instructions) {
        if (instruction.target == 0 || instruction.is_direct_jump() || instruction.flow == Flow::call) continue;
        if (contains(function, instruction.target) && instruction.takes_address) labels.insert(instruction.target);
        if (instruction.takes_address || !instruction.relative) tables.insert(instruction.target);
    }

    bool found = false;
    const bool fixed_address = module_->segments().front().address != LinkAddress();
    for (const Offset table : tables) {
        found |= read_table(function, table, table, targets);
        if (fixed_address) found |= read_table(function, table, std::nullopt, targets);
        for (const Offset label : labels) read_table(function, table, label, targets);
    }
    const auto begin = static_cast<Offset>(function.address);
    found |= !references().pointers_into(begin + 1, begin + function.size).empty();
    labels.erase(begin);
    std::erase_if(labels, [&](Offset label) { return entry.code.holding(label)->may_be_data; });
    // A label whose address is taken may be the base of any sum.
    entry.opaque = (inner_jumps > 0 && !found) || (!labels.empty() && !found);
    targets.insert(targets.end(), labels.begin(), labels.end());
    std::ranges::sort(targets);
    targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
    return targets;
}

/// Where the code is entered other than by its own direct jumps.
std::vector<Offset> CodeMap::foreign_entries(const Function& function, FunctionCode& code, const Transfers& transfers) {
    const Offset begin = code.instructions.front().address, end = code.instructions.back().end();
    std::vector<Offset> entries{begin};
    std::set<const Function*> related{&function};
    for (const auto [target, source] : transfers) {
        if (target == begin && module_->bytes_at(source)[0] == 0xe8) {
            code.flags_live_at_exit = code.flags_live_at_exit || flags_read_from(source + 5);
            continue;
        }
        const Function* const other = module_->function_at(source);
        const Instruction* const jump = other ? decoded(*other).code.holding(source) : nullptr;
        if (jump && jump->flow != Flow::data &&
            !((jump->is_direct_jump() || jump->is_call()) && jump->target == target))
            continue;
        // Outside all functions nothing can be checked but that it hits an instruction.
        if (!jump && !code.at(target)) continue;
        entries.push_back(target);
        if (!other) continue;
        if (target != begin || !function.named || function.role == Function::Role::cold) related.insert(other);
        if (target == begin && other->role == Function::Role::cold && other->named &&
            function.role != Function::Role::cold &&
            module_->procedure_name(*other) == module_->procedure_name(function))
            code.entry_problem = "a loop from its cold part leads to its first byte";
    }
    for (const Instruction& instruction : code.instructions) {
        if (!instruction.is_direct_jump() || contains(function, instruction.target)) continue;
        const Function* const other = module_->function_at(instruction.target);
        if (other && other->role != Function::Role::stub &&
            (other->address != instruction.target || other->role == Function::Role::cold))
            related.insert(other);
    }
    for (const Function* const other : related)
        for (const Offset target : table_targets(*other))
            if (target >= begin && target < end) entries.push_back(target);
    const auto pads = module_->landing_pads();
    for (auto pad = std::ranges::lower_bound(pads, LinkAddress(begin)); pad != pads.end() && *pad < end; ++pad)
        entries.push_back(static_cast<Offset>(*pad));
    for (const Offset pointer : references().pointers_into(begin, end))
        if (code.at(pointer)) entries.push_back(pointer);
    return entries;
}

void CodeMap::mark_entries(const Function& function, Entry& entry, const Transfers& transfers) {
    FunctionCode& code = entry.code;
    const auto add_roots = [&](std::vector<Offset> roots, bool may_be_data) {
        for (const Offset root : roots) code.enter(root);
        code.mark_reachable(std::move(roots), may_be_data);
    };
    add_roots(foreign_entries(function, code, transfers), false);
    if (entry.opaque || !entry.table_targets->empty() || function.role == Function::Role::cold)
        add_roots(guessed_entries(*module_, function, code, entry.opaque), true);
    code.protect_data();

    bool follows_call = false;
    for (Instruction& instruction : code.instructions) {
        if (follows_call) instruction.entered = true;
        follows_call = instruction.reachable && instruction.is_call();
        if (instruction.reachable && (instruction.flow == Flow::call || instruction.takes_address))
            code.enter(instruction.target);
    }
    for (const Instruction& instruction : code.instructions) {
        if (!instruction.reachable || !instruction.is_direct_jump()) continue;
        if (code.enter(instruction.target)) code.local_labels.push_back(instruction.target);
        if (instruction.target == function.address && !follows_epilogue(*module_, code, instruction))
            code.loops.push_back(instruction.address);
    }
}

/// The kernel knows a restartable sequence by its addresses, and its abort handler by the signature before it. Data
/// points to both.
void CodeMap::fix_sequences(FunctionCode& code) {
    constexpr Offset signature_size = 4;
    const Offset longest = landmarks_.longest_sequence();
    if (longest == 0) return;
    const Offset begin = code.instructions.front().address, end = code.instructions.back().end();
    for (const Offset pointer : references().pointers_into(begin + 1, end + signature_size)) {
        for (Instruction& instruction : code.instructions) {
            if (instruction.end() + signature_size <= pointer || instruction.address >= pointer + longest) continue;
            if (instruction.address < pointer) instruction.padding = false;
            if (instruction.address >= pointer && pointer < end && instruction.flow != Flow::ret)
                instruction.fixed = true;
        }
    }
}

void CodeMap::find_exits(const Function& function, FunctionCode& code) {
    const auto hand_on = [&](Offset target) {
        const Function* const next = module_->function_at(target);
        if (!next || next->role == Function::Role::stub) return false;
        if (next != &function && std::ranges::find(code.successors, next) == code.successors.end())
            code.successors.push_back(next);
        return true;
    };
    bool runs_on = false;
    for (const Instruction& instruction : code.instructions) {
        if (!instruction.padding || !instruction.reachable)
            runs_on =
                instruction.reachable && instruction.falls_through() && !instruction.is_call() && !instruction.fixed;
        if (!instruction.reachable) continue;
        if (instruction.flow == Flow::data) code.exit_problem = "it holds an unknown instruction";
        if (instruction.flow == Flow::ret) code.returns.push_back(instruction.address);
        if ((instruction.flow == Flow::indirect_jump && leaves_frame(code, instruction)) ||
            (instruction.is_direct_jump() && !contains(function, instruction.target) && !hand_on(instruction.target) &&
             instruction.target != function.address + function.size))
            code.open_exits.push_back(instruction.address);
    }
    if (runs_on) hand_on(code.instructions.back().end());
    for (const Offset target : table_targets(function)) hand_on(target);
    if (go_) code.exit_problem = "Go moves its stacks, so its frames cannot be followed";
}

const FunctionCode& CodeMap::code(const Function& function) {
    Entry& entry = decoded(function);
    FunctionCode& code = entry.code;
    if (entry.analysed) return code;
    if (code.instructions.empty()) {
        code.entry_problem = "its code is not in the file";
        code.exit_problem = code.entry_problem;
        return code;
    }
    // All that can take long comes first, so that no other fiber finds the analysis half done.
    if (!has_tables()) read_tables();
    const Transfers transfers =
        references().transfers_into(code.instructions.front().address, code.instructions.back().end());
    decode_sources(function, transfers);
    yield_if_due();
    if (!entry.analysed) analyse(function, entry, transfers);
    return code;
}

void CodeMap::analyse(const Function& function, Entry& entry, const Transfers& transfers) {
    const Yielding yielding(false);
    FunctionCode& code = entry.code;
    entry.analysed = true;
    mark_entries(function, entry, transfers);
    code.entry = entry_past_data(code);
    fix_sequences(code);
    find_exits(function, code);
    code.flags_live_at_jump = code.flags_live_at_exit || entry.opaque || !entry.table_targets->empty();
    code.flags_live_at_entry = code.flags_live_at_exit || flags_read_from(code.instructions.front().address);
    if (as_text(clipped(module_->bytes_at(function.address), 0, signal_return.size() + 1)).find(signal_return) !=
        std::string_view::npos) {
        code.entry_problem = "unwinders know signal frames by its bytes";
        for (Instruction& instruction : code.instructions) instruction.fixed = true;
    }
}

/// The ABI keeps no flag across a call, but assembly may.
bool CodeMap::flags_read_from(Offset address) const {
    std::uint8_t unwritten = all_flags;
    for (int step = 0; step < 32 && unwritten != 0; ++step) {
        const Instruction instruction = decode(module_->bytes_at(address), address);
        if (instruction.flags_read & unwritten) return true;
        if (instruction.flow != Flow::next && !instruction.is_direct_jump()) break;
        unwritten &= static_cast<std::uint8_t>(~instruction.flags_written);
        address = instruction.flow == Flow::jump ? instruction.target : instruction.end();
    }
    return false;
}

std::vector<const Function*> CodeMap::frame_users(const Function& function) {
    std::vector<const Function*> users{&function};
    std::set<const Function*> seen;
    for (std::size_t i = 0; i < users.size(); ++i)
        for (const Function* const next : code(*users[i]).successors)
            if (next != &function && seen.insert(next).second) users.push_back(next);
    return users;
}

std::optional<std::vector<Offset>> CodeMap::ways_into(const Function& function) {
    const auto begin = static_cast<Offset>(function.address);
    if (go_ || !function.named || function.role != Function::Role::entry) return std::nullopt;
    read_tables();
    std::optional<bool>& taken = decoded(function).address_is_taken;
    if (!taken) {
        bool found = false;
        in_background([&] { found = references().is_taken(begin); });
        taken = found;
    }
    if (*taken) return std::nullopt;
    const Function* const before = module_->function_at(begin - 1);
    if (const Instruction* const last = before ? code(*before).holding(begin - 1) : nullptr;
        last && last->reachable && last->falls_through() && !last->is_call())
        return std::nullopt;
    std::vector<Offset> ways;
    for (const auto [target, source] : references().transfers_into(begin, begin + 1)) {
        const Function* const other = module_->function_at(source);
        const Instruction* const way = other ? code(*other).holding(source) : nullptr;
        if (!way || way->flow == Flow::data) return std::nullopt;
        if ((way->is_direct_jump() || way->flow == Flow::call) && way->target == begin) ways.push_back(way->address);
    }
    return ways;
}

const Instruction* CodeMap::reachable_at(LinkAddress address) {
    const Function* const function = module_->function_at(address);
    if (!function || !decoded(*function).code.at(static_cast<Offset>(address))) return nullptr;
    const Instruction* const instruction = code(*function).at(static_cast<Offset>(address));
    return instruction->reachable ? instruction : nullptr;
}

std::optional<Offset> CodeMap::stub_slot(Offset address) const { return slot_of_stub(*module_, address); }

} // namespace pleat::x86

namespace pleat::arch {

std::shared_ptr<CodeMap> CodeMap::of(std::shared_ptr<const Module> module) {
    return std::make_shared<x86::CodeMap>(std::move(module));
}

} // namespace pleat::arch

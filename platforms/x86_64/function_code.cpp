#include "platforms/x86_64/function_code.hpp"

#include "platforms/elf/elf_file.hpp"

#include <algorithm>
#include <queue>

namespace pleat::x86 {
namespace {

constexpr Offset function_alignment = 16;
constexpr std::size_t longest_padding = 256;
constexpr Offset longest_opening_data = 128;
/// The operands' sizes are not kept, so a read is taken to be of this many bytes.
constexpr Offset longest_read = 64;
constexpr Offset longest_read_of_code = 8;

constexpr auto end_of = [](const Instruction& instruction) { return instruction.end(); };

/// The index of the last instruction that does not begin after the address, or 0. Analysis spends much of its time
/// here, so the search has no branch to mispredict.
std::size_t last_starting_by(std::span<const Instruction> instructions, Offset address) {
    std::size_t first = 0;
    for (std::size_t count = instructions.size(); count > 1; count -= count / 2)
        first += instructions[first + count / 2].address <= address ? count / 2 : 0;
    return first;
}

/// The targets of the forward jumps that have been decoded.
class Labels {
public:
    void add(Offset address) { ahead_.push(address); }

    /// Drops those up to the address, and returns whether it is one.
    bool pass(Offset address) {
        bool found = false;
        for (; !ahead_.empty() && ahead_.top() <= address; ahead_.pop()) found = ahead_.top() == address;
        return found;
    }

    Offset next() const { return ahead_.empty() ? UINT32_MAX : ahead_.top(); }

private:
    std::priority_queue<Offset, std::vector<Offset>, std::greater<>> ahead_;
};

/// Decodes in order. A jump over data, or over a prefix, sets the decoding right again. Data can look like a jump
/// too, so only a jump that surely runs may cut short an instruction that surely does.
class Sweep {
public:
    Sweep(std::span<const std::uint8_t> bytes, Offset begin, std::size_t size)
        : bytes_(bytes), begin_(begin), end_(begin + static_cast<Offset>(size)) {}

    void run(std::vector<Instruction>& instructions) {
        for (Offset at = begin_; at < end_; at = instructions.back().end()) {
            is_sure_ |= sure_labels_.pass(at);
            other_labels_.pass(at);
            add_next(at, instructions);
            follow(instructions);
        }
    }

private:
    void add_next(Offset at, std::vector<Instruction>& instructions) {
        const bool follows_branch = !instructions.empty() && instructions.back().flow == Flow::branch;
        // It is changed where it stands, since compilers take a local one's bit fields apart and join them again.
        Instruction& next = instructions.emplace_back(decode(bytes_.subspan(at - begin_), at));
        if (at < data_end_ || next.end() > end_) next = {.address = at, .size = 1, .fixed = true};
        if (follows_prefix_) next.fixed = true;
        follows_prefix_ = false;
        const Offset label = is_sure_ ? sure_labels_.next() : std::min(sure_labels_.next(), other_labels_.next());
        if (label >= next.end()) return;
        follows_prefix_ = follows_branch;
        next = {.address = at,
                .size = static_cast<std::uint8_t>(label - at),
                .flow = follows_prefix_ ? Flow::next : Flow::data,
                .fixed = true};
    }

    void follow(std::span<const Instruction> instructions) {
        const Instruction& last = instructions.back();
        if (last.flow == Flow::next) return;
        const bool leads_ahead = last.target > last.address && last.target < end_;
        if (last.is_direct_jump() && leads_ahead && last.address >= skipped_end_)
            (is_sure_ ? sure_labels_ : other_labels_).add(last.target);
        if (instructions.size() <= 2 && opening_jump(instructions, end_) == &last) skipped_end_ = last.target;
        // A call to a `pop` gets the address of the data that it passes over.
        if (last.flow == Flow::call && leads_ahead && is_sure_ && is_pop(last.target)) data_end_ = last.target;
        if (last.end() == data_end_)
            is_sure_ = true;
        else if (!last.falls_through())
            is_sure_ = false;
    }

    bool is_pop(Offset address) const {
        const auto code = bytes_.subspan(address - begin_);
        return code.size() > 1 && code[code[0] == 0x41] >> 3 == 0x58 >> 3;
    }

    std::span<const std::uint8_t> bytes_;
    Offset begin_;
    Offset end_;
    Labels sure_labels_;
    Labels other_labels_;
    Offset skipped_end_ = 0; ///< of what the opening jump passes over
    Offset data_end_ = 0;
    bool is_sure_ = true;
    bool follows_prefix_ = false;
};

/// Padding leads up to the next function or to an aligned address. Anything else is the start of data.
void add_padding(std::span<const std::uint8_t> bytes, Offset address, Offset end,
                 std::vector<Instruction>& instructions) {
    std::size_t sure_count = instructions.size();
    while (address < end) {
        const Instruction next = decode(bytes, address);
        if (!next.padding || next.end() > end) break;
        instructions.push_back(next);
        bytes = bytes.subspan(next.size);
        address = next.end();
        if (address == end || address % function_alignment == 0) sure_count = instructions.size();
    }
    instructions.resize(sure_count);
}

} // namespace

std::vector<Instruction> decode_function(std::span<const std::uint8_t> bytes, Offset begin, std::size_t size,
                                         std::size_t room) {
    thread_local std::vector<Instruction> instructions; // so that the result takes no more memory than it needs
    instructions.clear();
    Sweep(bytes, begin, size).run(instructions);
    add_padding(bytes.subspan(size), begin + static_cast<Offset>(size), begin + static_cast<Offset>(room),
                instructions);
    return instructions;
}

std::vector<Instruction> instructions_of(const Module& module, const Function& function) {
    const Bytes bytes = (function.address + function.size).value() >> 32 ? Bytes() : module.bytes_at(function.address);
    const Function* const next = &function + 1;
    const std::size_t size = std::min<std::size_t>(function.size, bytes.size());
    std::size_t room = std::min(size + longest_padding, bytes.size());
    if (next != std::to_address(module.functions().end())) room = std::min(room, next->address - function.address);
    return decode_function(bytes, static_cast<Offset>(function.address), std::min(size, room), room);
}

std::optional<Offset> slot_of_stub(const Module& module, Offset address) {
    const Function* const function = module.function_at(address);
    if (function && function->role != Function::Role::stub) return std::nullopt;
    for (int step = 0; step < 8; ++step) {
        const Instruction instruction = decode(module.bytes_at(address), address);
        if (instruction.flow == Flow::indirect_jump && instruction.relative) return instruction.target;
        if (instruction.flow != Flow::next && instruction.flow != Flow::jump) break;
        address = instruction.flow == Flow::jump ? instruction.target : instruction.end();
    }
    return std::nullopt;
}

const Instruction* opening_jump(std::span<const Instruction> instructions, Offset end) {
    constexpr std::size_t endbr64_size = 4;
    const Instruction& first = instructions.front();
    const bool may_be_endbr64 = instructions.size() > 1 && first.flow == Flow::next && first.size == endbr64_size;
    const Instruction& jump = may_be_endbr64 ? instructions[1] : first;
    const bool leads_ahead = jump.target > jump.end() && jump.target < std::min(end, jump.end() + longest_opening_data);
    return jump.flow == Flow::jump && leads_ahead ? &jump : nullptr;
}

const Instruction* FunctionCode::holding(Offset address) const {
    if (instructions.empty()) return nullptr;
    const Instruction& found = instructions[last_starting_by(instructions, address)];
    return address - found.address < found.size ? &found : nullptr;
}

const Instruction* FunctionCode::at(Offset address) const {
    const Instruction* const found = holding(address);
    return found && found->address == address ? found : nullptr;
}

std::span<Instruction> FunctionCode::overlapping(Offset begin, Offset end) {
    const auto first = std::ranges::upper_bound(instructions, begin, {}, end_of);
    return {first, std::find_if(first, instructions.end(), [&](const Instruction& one) { return one.address >= end; })};
}

bool FunctionCode::enter(Offset address) {
    if (address < instructions.front().address || address >= instructions.back().end()) return false;
    Instruction& instruction = instructions[last_starting_by(instructions, address)];
    const bool is_new = !instruction.entered && instruction.address == address;
    instruction.entered = true;
    if (instruction.address != address) instruction.fixed = true;
    return is_new;
}

void FunctionCode::mark_reachable(std::vector<Offset> roots, bool may_be_data) {
    const Offset begin = instructions.front().address;
    const Instruction* const end = instructions.data() + instructions.size();
    while (!roots.empty()) {
        auto* instruction = const_cast<Instruction*>(at(roots.back()));
        roots.pop_back();
        for (; instruction && instruction != end && !instruction->reachable; ++instruction) {
            instruction->reachable = true;
            instruction->may_be_data = may_be_data;
            const bool is_direct = instruction->is_direct_jump() || instruction->flow == Flow::call;
            if (is_direct && instruction->target >= begin && instruction->target < end[-1].end())
                roots.push_back(instruction->target);
            const bool precedes_data = instruction + 1 != end && instruction[1].flow == Flow::data;
            if (!instruction->falls_through() || (instruction->is_call() && precedes_data)) break;
        }
    }
}

void FunctionCode::protect_data() {
    const Offset begin = instructions.front().address, end = instructions.back().end();
    Offset doubtful_from = end;
    for (const Instruction& user : instructions) {
        if (!user.reachable || !user.relative || user.target < begin || user.target >= end) continue;
        if (user.takes_address && user.target == begin) continue;
        const bool is_code = holding(user.target)->reachable;
        const Offset read_end = user.target + (is_code ? longest_read_of_code : longest_read);
        for (Instruction& read : overlapping(user.target, read_end)) {
            if (is_code && !user.takes_address) read.fixed = true;
            if (!read.reachable) read.padding = false;
        }
        // It may seem reachable only as a label, or after a call that never returns.
        if (is_code) doubtful_from = std::min(doubtful_from, user.target);
    }
    for (Instruction& doubtful : overlapping(doubtful_from, end)) doubtful.may_be_data = true;
    for (auto first = instructions.begin(); first != instructions.end();) {
        first = std::find_if(first, instructions.end(), [](const Instruction& one) { return !one.reachable; });
        const auto last = std::find_if(first, instructions.end(), [](const Instruction& one) { return one.reachable; });
        if (std::any_of(first, last, [](const Instruction& one) { return !one.padding; }))
            for (Instruction& unreached : std::span(first, last)) unreached.padding = false;
        first = last;
    }
}

} // namespace pleat::x86

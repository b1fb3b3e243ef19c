#include "platforms/x86_64/system_call_finder.hpp"

#include "common/fiber.hpp"
#include "platforms/elf/elf_file.hpp"
#include "platforms/x86_64/references.hpp"

#include <Zydis/Decoder.h>
#include <Zydis/Register.h>
#include <algorithm>
#include <array>
#include <map>

namespace pleat::x86 {
namespace {

using Numbers = std::span<const std::uint32_t>;
/// A register's low half, if it is a constant.
using Value = std::optional<std::uint32_t>;
/// By the registers' numbers in the processor's encoding: rax is 0.
using Values = std::array<Value, 16>;

constexpr std::string_view syscall_bytes = "\x0f\x05";
constexpr std::size_t caller_saved[] = {0, 1, 2, 6, 7, 8, 9, 10, 11};
/// Most sites load their number within the first distance. Decoding falls into step within the second.
constexpr std::size_t near_window = 20, far_window = 128;

bool may_be_among(Value value, Numbers numbers) { return !value || std::ranges::count(numbers, *value) > 0; }

std::optional<std::size_t> register_of(const ZydisDecodedOperand& operand) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return std::nullopt;
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
    return whole - ZYDIS_REGISTER_RAX;
}

/// Follows constants through a stretch of code, in the order of its addresses. Jumps back are not followed.
class ConstantTracker {
public:
    /// Unless the code is a whole function, what comes after a return or a jump may be entered from anywhere.
    ConstantTracker(Numbers numbers, bool whole_function) : numbers_(numbers), whole_function_(whole_function) {
        ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    }

    /// rax at each system call, by its place in the code.
    std::map<std::size_t, Value> run(Bytes code) {
        std::map<std::size_t, Value> calls;
        for (std::size_t at = 0; at < code.size(); at += instruction_.length) {
            yield_if_due();
            arrive_at(at);
            if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder_, &code[at], code.size() - at, &instruction_, operands_)))
                instruction_ = {.length = 1};
            if (instruction_.mnemonic == ZYDIS_MNEMONIC_SYSCALL) calls[at] = values_[0];
            write_registers();
            leave(at + instruction_.length);
        }
        return calls;
    }

private:
    /// Of two numbers that reach one place, the one to keep is that which may be sought.
    void merge(Values& into, const Values& other) const {
        for (std::size_t i = 0; i < into.size(); ++i)
            if (into[i] != other[i] && may_be_among(other[i], numbers_))
                into[i] = may_be_among(into[i], numbers_) ? std::nullopt : other[i];
    }

    void arrive_at(std::size_t at) {
        const auto jump = jumps_.extract(at);
        if (jump && falls_through_)
            merge(values_, jump.mapped());
        else if (jump)
            values_ = jump.mapped();
        else if (!falls_through_ && !whole_function_)
            values_ = {};
        // The padding before a jump's target does not run.
        falls_through_ = falls_through_ || jump;
    }

    Value constant_written() const {
        if (instruction_.operand_count < 2 || operands_[0].size < 32) return std::nullopt;
        const auto source = register_of(operands_[1]);
        if (instruction_.mnemonic == ZYDIS_MNEMONIC_XOR && source && source == register_of(operands_[0])) return 0;
        if (instruction_.mnemonic != ZYDIS_MNEMONIC_MOV) return std::nullopt;
        if (operands_[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return static_cast<std::uint32_t>(operands_[1].imm.value.u);
        return source ? values_[*source] : std::nullopt;
    }

    void write_registers() {
        const Value written = constant_written();
        for (const ZydisDecodedOperand& operand : std::span(operands_, instruction_.operand_count))
            if (const auto target = register_of(operand); target && operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                values_[*target] = written;
        if (instruction_.mnemonic == ZYDIS_MNEMONIC_SYSCALL) values_[0].reset();
        if (instruction_.mnemonic == ZYDIS_MNEMONIC_CALL)
            for (const std::size_t number : caller_saved) values_[number].reset();
    }

    void leave(std::size_t end) {
        const ZydisMnemonic mnemonic = instruction_.mnemonic;
        const auto& distance = instruction_.raw.imm[0];
        if (distance.is_relative && distance.value.s >= 0 && mnemonic != ZYDIS_MNEMONIC_CALL)
            merge(jumps_.try_emplace(end + distance.value.u, values_).first->second, values_);
        if (mnemonic != ZYDIS_MNEMONIC_NOP)
            falls_through_ =
                mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET && mnemonic != ZYDIS_MNEMONIC_INT3;
    }

    Numbers numbers_;
    bool whole_function_;
    ZydisDecoder decoder_{};
    ZydisDecodedInstruction instruction_{};
    ZydisDecodedOperand operands_[ZYDIS_MAX_OPERAND_COUNT]{};
    Values values_{};
    std::map<std::size_t, Values> jumps_;
    bool falls_through_ = true;
};

/// The code that ends with the system call at `at`.
Bytes window(Bytes code, std::size_t at, std::size_t size) {
    const std::size_t before = std::min(at, size);
    return code.subspan(at - before, before + syscall_bytes.size());
}

/// rax at the system call at `at`, going by so many bytes before it. Nothing at all if decoding passes it by.
std::optional<Value> number_at(Bytes code, std::size_t at, std::size_t size, Numbers numbers) {
    const std::size_t before = std::min(at, size);
    // Most such bytes lie within another instruction, which the quick decoder can tell.
    std::size_t reached = at - before;
    while (reached < at) reached += decode(code.subspan(reached), 0).size;
    if (reached != at) return std::nullopt;
    const auto calls = ConstantTracker(numbers, false).run(window(code, at, size));
    const auto last = calls.find(before);
    return last == calls.end() ? std::nullopt : std::optional<Value>(last->second);
}

bool has(Bytes code, std::string_view bytes) { return as_text(code).find(bytes) != std::string_view::npos; }

/// musl and newer glibcs make the calls that can be cancelled in one place, which they know by its addresses. It tests
/// a flag through rdi, and takes the number from rsi.
bool is_cancellation_point(Bytes window) { return has(window, "\x8b\x07") && has(window, "\x48\x89\xf0"); }
/// As in syscall(2).
bool takes_number_as_argument(const Module& module, LinkAddress call) {
    return std::ranges::any_of(module.segments(), [&](const Segment& segment) {
        const std::size_t at = call - segment.address;
        return at < segment.bytes.size() && segment.bytes.size() - at >= syscall_bytes.size() &&
               has(window(segment.bytes, at, 2 * near_window), "\x48\x89\xf8");
    });
}

void add_sites_of(const Function& function, const Module& module, Numbers numbers, std::vector<SystemCallSite>& sites) {
    const Bytes code = clipped(module.bytes_at(function.address), 0, function.size);
    for (const auto& [at, number] : ConstantTracker(numbers, true).run(code))
        if (may_be_among(number, numbers) && (number || !is_cancellation_point(window(code, at, far_window))))
            sites.push_back({static_cast<Offset>(function.address + at), number, &function});
}

} // namespace

std::vector<SystemCallSite> scan_for_system_calls(const Module& module, Numbers numbers) {
    std::vector<SystemCallSite> possible;
    for (const Segment& segment : module.segments()) {
        if (!segment.executable) continue;
        for (const std::size_t at : occurrences(segment.bytes, syscall_bytes)) {
            auto number = number_at(segment.bytes, at, near_window, numbers);
            if (number && !may_be_among(*number, numbers)) continue;
            number = number_at(segment.bytes, at, far_window, numbers);
            if (number && may_be_among(*number, numbers))
                possible.push_back({static_cast<Offset>(segment.address + at), *number});
        }
    }
    return possible;
}

std::vector<SystemCallSite> confirm_system_calls(const Module& module, std::span<const SystemCallSite> possible,
                                                 Numbers numbers) {
    std::vector<SystemCallSite> sites;
    const Function* searched = nullptr;
    for (const SystemCallSite& site : possible) {
        const Function* const function = module.function_at(site.address);
        if (function && function != searched) add_sites_of(*function, module, numbers, sites);
        searched = function;
        // What lies outside all functions may be data.
        if (!function && (site.number || takes_number_as_argument(module, site.address))) sites.push_back(site);
    }
    return sites;
}

} // namespace pleat::x86

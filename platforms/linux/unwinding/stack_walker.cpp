#include "platforms/linux/unwinding/stack_walker.hpp"

#include "platforms/arch/code_shapes.hpp"
#include "platforms/arch/unwinding.hpp"

#include <algorithm>
#include <cstring>

namespace pleat {
namespace {

using namespace dwarf_register;

constexpr std::size_t deepest_stack = 300'000; // more than the usual 8 MiB can hold
constexpr Address word = sizeof(Address);
/// How far past a frame's fixed part its return address is looked for.
constexpr Address longest_search = 64 * 1024;

class StackMemory {
public:
    StackMemory(const UnwindTarget& target, StackCopy copy) : target_(target), top_(copy.top), copy_(copy.words) {}

    bool outran_copy = false;

    std::optional<Address> at(Address address) {
        if (address % word != 0) return std::nullopt;
        if ((address - top_) / word < copy_.size()) return copy_[(address - top_) / word];
        if ((address - window_start_) / word >= window_size_) {
            window_start_ = address;
            const std::size_t words = next_read_;
            next_read_ = std::min(2 * next_read_, window_.size());
            window_size_ =
                target_.read(address, {reinterpret_cast<std::uint8_t*>(window_.data()), words * word}) / word;
            if (window_size_ == 0) return std::nullopt;
        }
        outran_copy = true;
        return window_[(address - window_start_) / word];
    }

private:
    const UnwindTarget& target_;
    Address top_;
    std::span<const std::uint64_t> copy_;
    std::array<std::uint64_t, 4096> window_;
    std::size_t next_read_ = 512; ///< in words; most stacks end within the first
    Address window_start_ = 0;
    std::size_t window_size_ = 0;
};

std::optional<Address> evaluate(const FrameRule::Value& value, KnownRegisters& registers, StackMemory& memory) {
    const std::optional<Address> base = registers[value.base];
    if (!base) return std::nullopt;
    const Address sum = *base + static_cast<Address>(value.offset);
    if (!value.stored) return sum;
    const auto stored = memory.at(sum);
    return stored ? std::optional(*stored + static_cast<Address>(value.addend)) : std::nullopt;
}

/// Of a blocked thread the kernel shows no frame pointer. It points just below the function's return address, which
/// is the first word past the frame's fixed part that follows a call that could have led here.
std::optional<Address> find_frame_pointer(const UnwindTarget& target, const LoadedModule& loaded, Address position,
                                          Address sp, StackMemory& memory) {
    const Function* const function = loaded.function_at(position);
    if (!function) return std::nullopt;
    const Address expected = sp + arch::fixed_frame_size(*loaded.module, *function);
    for (Address slot = expected; slot < expected + longest_search; slot += word) {
        const auto value = memory.at(slot);
        if (!value) break;
        const LoadedModule* const caller = target.known_module_at(*value);
        if (!caller || !caller->function_at(*value - 1)) continue;
        const auto called = arch::call_before(*caller->module, *value - caller->bias);
        if (!called) continue;
        const Function* const callee = caller->module->function_at(*called);
        if (slot == expected || !callee || callee == function || callee->role == Function::Role::stub)
            return slot - word;
    }
    return std::nullopt;
}

/// The caller's registers; nothing where the stack ends or is damaged.
std::optional<KnownRegisters> step_out(const FrameRule& rule, KnownRegisters& registers, StackMemory& memory) {
    const std::optional<Address> frame_end = evaluate(rule.cfa, registers, memory);
    registers[cfa] = frame_end;
    const Address sp = *registers[stack_pointer];
    // A signal handler may have a stack of its own.
    if (!frame_end || *frame_end == sp || (*frame_end < sp && !rule.signal_frame)) return std::nullopt;
    KnownRegisters caller(0, *frame_end);
    for (std::size_t i = 0; i < FrameRule::restored.size(); ++i) {
        const FrameRule::Value& saved = rule.registers[i];
        const std::uint8_t number = FrameRule::restored[i];
        // An epilogue's rules still point at the places from which it has popped registers.
        const bool popped = saved.base == cfa && saved.stored && *frame_end + static_cast<Address>(saved.offset) < sp;
        caller[number] = popped && number != program_counter ? registers[number] : evaluate(saved, registers, memory);
    }
    return caller[program_counter].value_or(0) == 0 ? std::nullopt : std::optional(caller);
}

} // namespace

KnownRegisters::KnownRegisters(Address pc, Address sp) {
    values_[program_counter] = pc;
    values_[stack_pointer] = sp;
}

KnownRegisters::KnownRegisters(const Registers& registers) {
    std::ranges::copy(arch::by_dwarf_number(registers), values_.begin());
}

MemoryReader stack_reader(StackCopy copy, MemoryReader memory) {
    return [copy, memory = std::move(memory)](Address address, std::span<std::uint8_t> bytes) {
        const std::span<const std::byte> copied = std::as_bytes(copy.words);
        const Address offset = address - copy.top;
        if (offset >= copied.size() || bytes.size() > copied.size() - offset) return memory(address, bytes);
        std::memcpy(bytes.data(), &copied[offset], bytes.size());
        return bytes.size();
    };
}

FrameRule StackWalker::rule_at(const LoadedModule* loaded, Address position) {
    if (!loaded) return arch::frame_pointer_rule;
    return rules_.at(*loaded, position, [&](LinkAddress linked) { return loaded->module->frame_rule(linked); })
        .value_or(arch::frame_pointer_rule);
}

StackWalker::Trace StackWalker::walk(UnwindTarget& target, KnownRegisters registers, StackCopy copy,
                                     GeneratedCode* generated) {
    StackMemory memory(target, copy);
    const MemoryReader stack = stack_reader(copy, std::bind_front(&UnwindTarget::read, &target));
    Trace trace;
    bool interrupted = true;
    const LoadedModule* loaded = nullptr;
    FrameRule rule;
    while (trace.positions.size() < deepest_stack) {
        target.leave_probe_code(*registers[program_counter], *registers[stack_pointer]);
        // A call may be its function's last instruction.
        const Address position = *registers[program_counter] - (interrupted ? 0 : 1);
        if (trace.positions.empty() || position != trace.positions.back() || rule.signal_frame) {
            loaded = target.module_at(position);
            if (!loaded && !trace.positions.empty() && !target.is_code(position)) break;
            rule = rule_at(loaded, position);
        }
        if (!loaded && generated) {
            const GeneratedFrame frame{position, *registers[stack_pointer], registers[frame_pointer], interrupted,
                                       stack};
            rule = generated->frame_rule(frame).value_or(arch::frame_pointer_rule);
        }
        if (!rule.signal_frame || trace.positions.empty()) trace.positions.push_back(position);
        if (loaded && rule.cfa.base == frame_pointer && !registers[frame_pointer])
            registers[frame_pointer] = find_frame_pointer(target, *loaded, position, *registers[stack_pointer], memory);
        trace.frame_pointers.resize(trace.positions.size(), registers[frame_pointer].value_or(0));

        // A signal frame that leads straight to another is damaged.
        if (rule.signal_frame && interrupted && trace.positions.size() > 1) break;
        const auto caller = step_out(rule, registers, memory);
        if (!caller) break;
        if (trace.frame_ends.size() < trace.positions.size()) trace.frame_ends.push_back(*registers[cfa]);
        registers = *caller;
        interrupted = rule.signal_frame;
    }
    trace.outran_copy = memory.outran_copy;
    return trace;
}

} // namespace pleat

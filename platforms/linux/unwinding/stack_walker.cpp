#include "platforms/linux/unwinding/stack_walker.hpp"

#include "common/fiber.hpp"
#include "platforms/arch/unwinding.hpp"
#include "platforms/elf/elf_file.hpp"
#include "platforms/runtimes/go/stack_switches.hpp"

#include <algorithm>

namespace pleat {
namespace {

using namespace dwarf_register;
using Before = FrameRules::ReturnSite::Kind;
using RuntimeKind = RuntimeTable::Frame::Kind;

constexpr std::size_t deepest_stack = 300'000; // more than the usual 8 MiB can hold
constexpr int most_stack_switches = 256;
constexpr Address word = sizeof(Address);
/// How far past a frame's fixed part its return address is looked for.
constexpr Address longest_search = 64 * 1024;
/// So many of the words found there are tried, each for so many frames.
constexpr int most_trials = 32;
constexpr std::size_t deepest_trial = 128;
/// Generated code can change, so it is decoded anew for each sample.
constexpr int most_generated_instructions = 150;

/// Where a rule comes from, which decides what the return address that it gives must look like.
enum class Evidence : std::uint8_t { unwind_table, runtime, instructions, convention };

/// Where the call that a word on the stack would return from leads, as seen from one function.
enum class Lead : std::uint8_t { none, here, anywhere, elsewhere };

struct Frame {
    KnownRegisters registers;
    bool interrupted = false;     ///< its pc is no return address
    bool ends_handler = false;    ///< its pc is where a signal handler returns to
    bool is_first = false;        ///< its pc is the start of a function that the thread or coroutine will end in
    bool by_unwind_table = false; ///< that is how it was found

    Address pc() const { return *registers[program_counter]; }
    Address sp() const { return *registers[stack_pointer]; }
    /// A call may be its function's last instruction.
    Address position() const { return pc() - (interrupted || is_first ? 0 : 1); }
};

/// One walk of one stack.
class Walk {
public:
    Walk(FrameRules& rules, UnwindTarget& target, StackCopy copy, GeneratedCode* generated)
        : rules_(rules), target_(target), copy_(copy), generated_(generated),
          memory_(copy, std::bind_front(&UnwindTarget::read, &target)) {}

    StackWalker::Trace run(const Frame& innermost) {
        frame_ = innermost;
        leave_probe_code(frame_);
        while (trace_.positions.size() < (is_trial_ ? deepest_trial : deepest_stack)) {
            is_signal_frame_ = false;
            const std::optional<Frame> caller = step_out();
            if (!is_signal_frame_ || trace_.positions.empty()) {
                trace_.positions.push_back(frame_.position());
                trace_.frame_pointers.push_back(frame_.registers[frame_pointer].value_or(0));
                if (caller) trace_.frame_ends.push_back(*frame_.registers[cfa]);
            }
            if (!caller) break;
            if (*frame_.registers[cfa] <= frame_.sp()) ++stack_switches_;
            trace_.by_unwind_tables &= caller->by_unwind_table;
            frame_ = *caller;
        }
        trace_.outran_copy |= memory_.outran_copy();
        return std::move(trace_);
    }

private:
    /// Returns whether it was in any.
    bool leave_probe_code(Frame& frame) const {
        const Address pc = frame.pc();
        target_.leave_probe_code(*frame.registers[program_counter], *frame.registers[stack_pointer]);
        return frame.pc() != pc;
    }

    /// A copy, since looking up another address may change the list of modules.
    const LoadedModule* module_at(Address address) {
        if (!module_ || address < module_->begin || address >= module_->end) {
            const LoadedModule* const found = target_.module_at(address);
            if (!found) return nullptr;
            module_ = *found;
        }
        return &*module_;
    }

    std::optional<Frame> step_out() {
        if (frame_.is_first) return reach_start(Evidence::convention);
        const LoadedModule* const loaded = module_at(frame_.position());
        // A runtime keeps track of the frames that it is asked about.
        if (!loaded && is_trial_) return reach_start(Evidence::convention);
        return loaded ? out_of_module(*loaded) : out_of_generated_code();
    }

    std::optional<Frame> reach_start(Evidence evidence) {
        trace_.complete = true;
        trace_.by_unwind_tables &= evidence == Evidence::unwind_table;
        return std::nullopt;
    }

    std::optional<Frame> out_of_module(const LoadedModule& loaded) {
        const Address position = frame_.position();
        const FrameRules::Stated stated = rules_.stated(loaded, position, frame_.interrupted);
        if (stated.rule && stated.rule->signal_frame) return apply(*stated.rule, Evidence::unwind_table);
        if (frame_.ends_handler) {
            const auto rule = arch::signal_return_rule(loaded.module->bytes_at(frame_.pc() - loaded.bias));
            return rule ? apply(*rule, Evidence::instructions) : std::nullopt;
        }
        if (stated.runtime_kind == RuntimeKind::switches_stack) return out_of_stack_switch(loaded);
        if (stated.runtime_kind)
            return apply(*stated.rule, Evidence::runtime, stated.runtime_kind == RuntimeKind::injected);

        if (stated.correction)
            if (auto caller = apply_in(loaded, *stated.correction, Evidence::instructions)) return caller;
        if (stated.rule)
            if (auto caller = apply_in(loaded, *stated.rule, Evidence::unwind_table); caller || trace_.complete)
                return caller;
        if (const auto rule = rules_.derived(loaded, position, frame_.interrupted))
            if (auto caller = apply_in(loaded, *rule, Evidence::instructions); caller || trace_.complete) return caller;
        if (stated.rule) return std::nullopt;

        // A JIT compiler's built-in routines lie in a module, but share the frames of the code around them.
        auto caller = apply(arch::frame_pointer_rule, Evidence::convention);
        const LoadedModule* const callers = caller ? target_.known_module_at(caller->position()) : nullptr;
        return callers && rules_.stated(*callers, caller->position(), false).rule ? std::nullopt : caller;
    }

    std::optional<Frame> out_of_stack_switch(const LoadedModule& loaded) {
        const auto frame = loaded.module->runtime_table()->frame_at(frame_.position() - loaded.bias);
        const auto called_before = [&](Address address) -> std::optional<Address> {
            if (address < loaded.begin || address >= loaded.end) return std::nullopt;
            const FrameRules::ReturnSite site = rules_.return_site(loaded, address);
            return site.kind == Before::direct_call ? std::optional(loaded.bias + site.callee) : std::nullopt;
        };
        if (!frame) return std::nullopt;
        std::optional<FrameRule> rule = rules_.derived(loaded, frame_.position(), frame_.interrupted);
        if (rule && rule->outermost) return std::nullopt;
        if (!rule || rule->cfa.base != stack_pointer) {
            frame_.registers[cfa] = go::end_on_goroutine({loaded, *frame, frame_.sp(), frame_.registers[frame_pointer],
                                                          std::bind_front(&StackMemory::at, &memory_), called_before});
            if (frame_.registers[cfa]) {
                rule = arch::fixed_frame_rule(frame->size);
                rule->cfa = {.base = cfa};
            }
        }
        if (!rule) return std::nullopt;
        rule->switches_stack = true;
        return apply(*rule, Evidence::instructions);
    }

    std::optional<Frame> out_of_generated_code() {
        if (generated_) {
            const MemoryReader stack = std::bind_front(&StackMemory::read, &memory_);
            const auto rule = generated_->frame_rule({frame_.position(), frame_.sp(), frame_.registers[frame_pointer],
                                                      frame_.interrupted, stack, frame_.registers.all()});
            if (rule) return apply(*rule, Evidence::runtime);
        }
        // An interrupted function may have no frame yet, or never make one.
        std::optional<arch::DerivedRule> derived;
        if (frame_.interrupted) derived = derive_from_memory();
        if (derived && derived->certain)
            if (auto caller = apply(derived->rule, Evidence::instructions)) return caller;
        if (auto caller = apply(arch::frame_pointer_rule, Evidence::convention)) return caller;
        if (!frame_.interrupted) derived = derive_from_memory();
        return derived ? apply(derived->rule, Evidence::instructions) : std::nullopt;
    }

    arch::CodeReader live_code() {
        return [this](LinkAddress wanted) -> std::span<const std::uint8_t> {
            constexpr std::size_t lookahead = 32;
            const Address address = Bias() + wanted;
            if (address - code_start_ >= code_size_ || address - code_start_ + lookahead > code_.size()) {
                code_start_ = address;
                code_size_ = target_.is_code(address) ? target_.read(address, code_) : 0;
            }
            return std::span(code_).first(code_size_).subspan(address - code_start_);
        };
    }

    std::optional<arch::DerivedRule> derive_from_memory() {
        arch::KnownRules known;
        return arch::rule_from_return(live_code(), frame_.pc() - Bias(), !frame_.interrupted,
                                      most_generated_instructions, known);
    }

    std::optional<Frame> apply_in(const LoadedModule& loaded, const FrameRule& rule, Evidence evidence) {
        if (rule.cfa.base == frame_pointer && !frame_.registers[frame_pointer])
            frame_.registers[frame_pointer] = find_frame_pointer(loaded);
        return apply(rule, evidence);
    }

    Lead lead_of(Address return_address, const Function& function) {
        const LoadedModule* const caller = target_.known_module_at(return_address);
        if (!caller) return generated_ && generated_->is_return_address(return_address) ? Lead::anywhere : Lead::none;
        if (!caller->module->elf().is_code(return_address - caller->bias)) return Lead::none;
        const FrameRules::ReturnSite site = rules_.return_site(*caller, return_address);
        if (site.kind != Before::direct_call) return site.kind == Before::none ? Lead::none : Lead::anywhere;
        if (!caller->module->has_functions_soon()) return Lead::elsewhere;
        const Function* const callee = caller->module->function_at(site.callee);
        if (!callee || callee->role == Function::Role::stub) return Lead::anywhere;
        return callee == &function ? Lead::here : Lead::elsewhere;
    }

    /// Whether no call on this stack is known to lead elsewhere than to the frame below it.
    bool calls_fit(std::span<const Address> positions) {
        for (std::size_t depth = 1; depth < positions.size(); ++depth) {
            const LoadedModule* const loaded = target_.known_module_at(positions[depth - 1]);
            const Function* const callee =
                loaded && loaded->module->has_functions_soon() ? loaded->function_at(positions[depth - 1]) : nullptr;
            if (callee && callee->role != Function::Role::cold &&
                lead_of(positions[depth] + 1, *callee) == Lead::elsewhere)
                return false;
        }
        return true;
    }

    /// The callers' stack if the return address lies in that slot, above the caller's frame pointer.
    StackWalker::Trace try_slot(Address slot) {
        Frame caller{{memory_.at(slot).value_or(0), slot + word}};
        caller.registers[frame_pointer] = memory_.at(slot - word);
        Walk trial(rules_, target_, copy_, generated_);
        trial.is_trial_ = true;
        return trial.run(caller);
    }

    /// Of a blocked thread the kernel shows no frame pointer. It points just below the function's return address, which
    /// lies past the frame's fixed part and follows a call that could have led here.
    ///
    /// A variable part may hold the remains of earlier calls. So there the callers must lead to the thread's start, and
    /// a call through a pointer counts only if the other calls fit and no word before it would do as well.
    std::optional<Address> find_frame_pointer(const LoadedModule& loaded) {
        const Function* const function =
            loaded.module->has_functions_soon() && !is_trial_ ? loaded.function_at(frame_.position()) : nullptr;
        if (!function) return std::nullopt;
        const arch::FrameShape shape = rules_.shape(loaded, *function);
        const Address expected = frame_.sp() + shape.fixed_size;
        bool has_rival = false;
        int trials = 0;
        for (Address slot = expected; slot < expected + longest_search && trials < most_trials; slot += word) {
            const auto value = memory_.at(slot);
            if (!value) break;
            const Lead lead = lead_of(*value, *function);
            if (lead == Lead::none) continue;
            if (!shape.varies && slot == expected) return slot - word;
            if (has_rival && lead != Lead::here) continue;
            ++trials;
            const StackWalker::Trace callers = try_slot(slot);
            if (!callers.complete && callers.positions.size() < deepest_trial) continue;
            if (lead == Lead::here || (lead == Lead::anywhere && calls_fit(callers.positions))) return slot - word;
            has_rival = true;
        }
        return std::nullopt;
    }

    std::optional<Address> evaluate(const FrameRule::Value& value) {
        const std::optional<Address> base = frame_.registers[value.base];
        if (!base) return std::nullopt;
        const Address sum = *base + static_cast<Address>(value.offset);
        if (!value.stored) return sum;
        const auto stored = memory_.at(sum);
        return stored ? std::optional(*stored + static_cast<Address>(value.addend)) : std::nullopt;
    }

    bool can_end_at(Address end, const FrameRule& rule) {
        // A signal handler may have a stack of its own.
        if (!rule.signal_frame && !rule.switches_stack)
            return end > frame_.sp() || (end == frame_.sp() && frame_.interrupted);
        // What was on another stack at the time of a copy may be long gone.
        const bool is_lost = !copy_.words.empty() && !copy_.holds(end - word) && end - frame_.sp() > longest_search;
        trace_.outran_copy |= is_lost;
        return end != frame_.sp() && stack_switches_ < most_stack_switches && !is_lost;
    }

    /// Nothing if the stack ends here, or if the rule does not lead to a caller.
    std::optional<Frame> apply(const FrameRule& rule, Evidence evidence, bool interrupts_caller = false) {
        if (rule.outermost) return reach_start(evidence);
        is_signal_frame_ = rule.signal_frame;
        // A signal frame that leads straight to another is damaged.
        if (rule.signal_frame && frame_.interrupted && !trace_.positions.empty()) return std::nullopt;
        const std::optional<Address> end = evaluate(rule.cfa);
        if (!end || !can_end_at(*end, rule)) return std::nullopt;
        frame_.registers[cfa] = end;

        Frame caller{.registers = {0, *end}, .interrupted = rule.signal_frame || interrupts_caller};
        for (std::size_t i = 0; i < FrameRule::restored.size(); ++i) {
            const FrameRule::Value& saved = rule.registers[i];
            const std::uint8_t number = FrameRule::restored[i];
            // An epilogue's rules still point at the places from which it has popped registers.
            const bool popped = saved.base == cfa && saved.stored && !rule.switches_stack &&
                                *end + static_cast<Address>(saved.offset) < frame_.sp();
            caller.registers[number] = popped && number != program_counter ? frame_.registers[number] : evaluate(saved);
        }
        if (!caller.registers[program_counter]) return std::nullopt;
        caller.by_unwind_table = evidence == Evidence::unwind_table;
        return leave_probe_code(caller) || is_plausible(caller, evidence) ? std::optional(caller) : std::nullopt;
    }

    /// Whether the present frame can return to the caller's pc. It notes in `caller` what kind of place that is.
    bool is_plausible(Frame& caller, Evidence evidence) {
        const Address pc = caller.pc();
        const bool is_in_own_module = module_ && pc >= module_->begin && pc < module_->end;
        const LoadedModule* const loaded = is_in_own_module ? &*module_ : pc == 0 ? nullptr : target_.module_at(pc);
        if (!loaded) {
            // The maps may be older than the code.
            if (generated_ && generated_->is_return_address(pc)) return true;
            if (!target_.is_code(pc)) return false;
            return evidence != Evidence::instructions || caller.interrupted ||
                   arch::call_before(live_code(), pc - Bias());
        }
        if (!loaded->module->elf().is_code(pc - loaded->bias)) return false;
        if (caller.interrupted) return true;
        switch (rules_.return_site(*loaded, pc).kind) {
        case Before::signal_handler: caller.ends_handler = true; return true;
        case Before::indirect_call: return true;
        // Compiled code reaches generated code through a pointer. Else this frame pointer is an outer frame's.
        case Before::direct_call:
            return evidence != Evidence::convention || !rules_.stated(*loaded, pc - 1, false).rule;
        default:
            // makecontext has a coroutine's function return to the start of one that ends it.
            const bool may_be_first = evidence == Evidence::unwind_table && loaded->module->has_functions_soon();
            const Function* const function = may_be_first ? loaded->function_at(pc) : nullptr;
            caller.is_first = function && loaded->bias + function->address == pc;
            return caller.is_first;
        }
    }

    FrameRules& rules_;
    UnwindTarget& target_;
    StackCopy copy_;
    GeneratedCode* generated_;
    StackMemory memory_;

    Frame frame_{{0, 0}};
    bool is_trial_ = false; ///< it only tests where a return address lies
    bool is_signal_frame_ = false;
    int stack_switches_ = 0;
    std::optional<LoadedModule> module_; ///< of the latest frame that had one
    StackWalker::Trace trace_;

    std::array<std::uint8_t, 1024> code_; ///< a window on generated code
    Address code_start_ = 0;
    std::size_t code_size_ = 0;
};

} // namespace

KnownRegisters::KnownRegisters(Address pc, Address sp) {
    values_[program_counter] = pc;
    values_[stack_pointer] = sp;
}

KnownRegisters::KnownRegisters(const Registers& registers) {
    std::ranges::copy(arch::by_dwarf_number(registers), values_.begin());
}

StackWalker::Trace StackWalker::walk(UnwindTarget& target, const KnownRegisters& registers, StackCopy copy,
                                     GeneratedCode* generated) {
    const Yielding while_stack_is_read(false);
    return Walk(rules_, target, copy, generated).run({registers, true});
}

} // namespace pleat

#pragma once

#include "platforms/elf/module.hpp"
#include "platforms/x86_64/system_call_finder.hpp"

namespace pleat::x86 {

class CodeMap;

/// Whether the code starts with an instruction by which longjmp or an unwinder moves the stack pointer past frames.
bool cuts_stack(std::span<const std::uint8_t> code);

/// The places in a module that concern all probes, wherever those are. They are found by their bytes, when first asked.
class Landmarks {
public:
    /// Of the C library's functions that hold cuts or lead to them.
    struct LongJumps {
        bool imported = false;
        bool exported = false;
    };

    explicit Landmarks(CodeMap& map) : map_(map) {}

    bool uses_gs();
    /// The cuts, and the like instructions that go to another coroutine.
    std::span<const Offset> stack_cuts();
    /// Whether the function's cut is of the second kind, and so ends none of the frames that it leaves.
    bool switches_stacks(const Function& function);
    LongJumps long_jumps();
    /// The system calls that may run another program, add a seccomp filter, make a child or map code.
    std::span<const SystemCallSite> system_calls();
    /// The size of the longest restartable sequence that the module declares, or 0.
    Offset longest_sequence();

private:
    std::vector<const Instruction*> starting_with(std::span<const std::string_view> patterns);

    CodeMap& map_;
    std::optional<bool> uses_gs_;
    std::optional<std::vector<Offset>> stack_cuts_;
    std::optional<std::vector<SystemCallSite>> system_calls_;
    std::optional<LongJumps> long_jumps_;
    std::optional<Offset> longest_sequence_;
};

} // namespace pleat::x86

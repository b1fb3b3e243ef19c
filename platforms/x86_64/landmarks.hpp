#pragma once

#include "platforms/elf/module.hpp"
#include "platforms/x86_64/lock_free_lazy.hpp"
#include "platforms/x86_64/system_call_finder.hpp"

namespace pleat::x86 {

class CodeMap;

/// Whether the code starts with an instruction by which longjmp or an unwinder moves the stack pointer past frames.
bool cuts_stack(std::span<const std::uint8_t> code);

/// Finds them by their bytes.
class Landmarks final : public arch::Landmarks {
public:
    explicit Landmarks(CodeMap& map) : map_(map) {}

    bool uses_slot_register() override;
    std::span<const Offset> stack_cuts() override;
    bool switches_stacks(const Function& function) override;
    LongJumps long_jumps() override;
    std::span<const SystemCallSite> system_calls() override;
    void scan_ahead(bool for_stack_cuts) override;
    bool is_scanned() const override { return possible_system_calls_.ready(); }
    /// The size of the longest restartable sequence that the module declares, or 0.
    Offset longest_sequence();

private:
    std::vector<const Instruction*> reachable_among(std::span<const LinkAddress> places);
    /// These two go by the bytes alone.
    std::span<const LinkAddress> possible_stack_cuts();
    std::span<const SystemCallSite> possible_system_calls();

    CodeMap& map_;
    LockFreeLazy<std::vector<LinkAddress>> possible_stack_cuts_;
    LockFreeLazy<std::vector<SystemCallSite>> possible_system_calls_;
    std::optional<bool> uses_slot_register_;
    std::optional<std::vector<Offset>> stack_cuts_;
    std::optional<std::vector<SystemCallSite>> system_calls_;
    std::optional<LongJumps> long_jumps_;
    std::optional<Offset> longest_sequence_;
};

} // namespace pleat::x86

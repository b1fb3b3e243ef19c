#pragma once

#include "platforms/arch/registers.hpp"

namespace pleat::arch {

/// The general registers, by their DWARF numbers.
std::array<Address, dwarf_register::cfa> by_dwarf_number(const Registers& registers);

/// For a function that keeps a frame pointer.
extern const FrameRule frame_pointer_rule;
/// For one that has `size` bytes below its return address, of which the first hold the caller's frame pointer.
FrameRule fixed_frame_rule(std::uint32_t size);

/// One that a perf event can record with each sample.
struct SampledRegister {
    int perf_number; ///< its bit in `sample_regs_user`
    std::uint8_t dwarf_number;
};

/// Those that unwinding needs, in the order in which the kernel stores them.
extern const std::span<const SampledRegister> sampled_registers;
extern const SampledRegister sampled_pc;

} // namespace pleat::arch

#pragma once

#include "platforms/arch/code_shapes.hpp"
#include "platforms/arch/frame_analysis.hpp"
#include "platforms/elf/runtime_table.hpp"
#include "platforms/linux/symbols/module_memo.hpp"

namespace pleat {

/// What the modules say of the frames at their addresses, remembered for all processes. A `position` lies within the
/// current instruction, which is a call unless the frame was interrupted.
class FrameRules {
public:
    /// By .eh_frame or a runtime's table.
    struct Stated {
        std::optional<FrameRule> rule;
        /// What the instructions say, where the table shows no frame although they have made one.
        std::optional<FrameRule> correction;
        std::optional<RuntimeTable::Frame::Kind> runtime_kind;
    };

    /// What comes before an address.
    struct ReturnSite {
        enum class Kind : std::uint8_t { none, direct_call, indirect_call, signal_handler };

        Kind kind = Kind::none;
        LinkAddress callee{}; ///< of a direct call
    };

    Stated stated(const LoadedModule& loaded, Address position, bool interrupted);
    /// By .debug_frame, or else from the instructions.
    std::optional<FrameRule> derived(const LoadedModule& loaded, Address position, bool interrupted);
    ReturnSite return_site(const LoadedModule& loaded, Address address);
    arch::FrameShape shape(const LoadedModule& loaded, const Function& function);

private:
    std::optional<arch::DerivedRule> from_return(const LoadedModule& loaded, LinkAddress position, bool interrupted);
    std::optional<FrameRule> from_instructions(const LoadedModule& loaded, LinkAddress position, bool interrupted);

    ModuleMemo<Stated> stated_;
    ModuleMemo<std::optional<FrameRule>> derived_;
    ModuleMemo<ReturnSite> return_sites_;
    ModuleMemo<arch::FrameShape> shapes_;
    ModuleMemo<std::shared_ptr<arch::KnownRules>> known_; ///< at each module's start
};

} // namespace pleat

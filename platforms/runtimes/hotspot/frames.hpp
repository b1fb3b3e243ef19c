#pragma once

#include "platforms/runtimes/hotspot/steps.hpp"

// A JVM runs Java in code that it generates: an interpreter, compiled methods, and stubs between them. That code has no
// symbols and no unwind tables, and compiled methods keep no frame pointer.
//
// HotSpot describes its own structures in tables that it exports (vm_structs, layout). They lead from an address to its
// blob of code, with its frame's size and its inlined methods (code_cache), and from a method to its name and lines
// (methods). steps finds each frame's caller from those. All else that a frame needs is on the stack, so the kernel's
// copy of a running thread's stack serves as well as a stop.
//
// Nothing is written, and the JVM is asked nothing. Every read is bounded. Where no caller passes the checks, the stack
// ends. Classes are unloaded only by a garbage collection, so what has been read is checked again after each of those,
// and ten times a second for what the code cache's sweeper frees and for classes that an agent redefines.
namespace pleat::hotspot {

class Frames final : public Runtime {
public:
    explicit Frames(RuntimeHost& host) : host_(host), memory_(host.memory()) {}

    bool find() override;
    /// Takes it for the JVM whose exported variables these are.
    void adopt(FindSymbol symbol);

    std::optional<FrameRule> frame_rule(const GeneratedFrame& frame) override;
    bool is_return_address(Address pc) override;
    void read(const NativeStack& stack, std::vector<RuntimeFrame>& frames) override;
    Purpose purpose_of_wait() const override { return purpose_; }

private:
    /// A frame of the stack that is being unwound.
    struct Walked {
        Address position;
        std::size_t calls_end;
    };

    /// Whether the JVM can be read. The first use for each stack also looks whether anything may have been freed.
    bool prepare();
    void read_layout();
    bool is_started_by_jvm(std::span<const Address> positions) const;
    Purpose purpose_of(const NativeStack& stack) const;
    void tell_of_approximation();

    RuntimeHost& host_;
    MemoryReader memory_;
    FindSymbol symbol_; ///< until the layout has been read or refused
    LoadedModule library_;
    LoadedModule launcher_;
    Nanos found_at_ = 0;
    Nanos next_try_ = 0;
    Nanos retry_delay_ = 10 * millisecond;
    std::optional<Layout> layout_;
    std::optional<Steps> steps_;

    bool is_in_stack_ = false;
    std::vector<Walked> walked_;
    std::vector<Call> calls_;
    Purpose purpose_ = Purpose::other;
    Address collected_heap_ = 0;
    std::uint64_t collections_ = 0;
    Nanos trusted_until_ = 0;
    bool has_checked_precision_ = false;
};

} // namespace pleat::hotspot

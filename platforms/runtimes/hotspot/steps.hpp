#pragma once

#include "platforms/elf/look_ahead.hpp"
#include "platforms/runtimes/hotspot/code_cache.hpp"

namespace pleat::hotspot {

/// Steps out of the frames of HotSpot's generated code, and names them.
///
/// At a call, a frame's layout is known. A thread that was interrupted may be building or taking down its frame, or be
/// in a stub that has none. There each candidate for its caller is checked: the return address must follow a call,
/// and the caller's own frame must be sound.
class Steps {
public:
    Steps(RuntimeHost& host, const Layout& layout);

    /// For when classes or code may have been freed.
    void distrust();
    /// As Runtime::frame_rule. It appends what the frame runs to `calls`, the innermost first.
    std::optional<FrameRule> step(const GeneratedFrame& frame, std::vector<Call>& calls);
    bool is_return_address(Address pc);
    /// Whether compiled code has been named by an address other than its own.
    bool has_approximated() const { return has_approximated_; }

private:
    struct Frame {
        const Blob& blob;
        Address pc;
        Address sp;
        bool interrupted;
        FrameValues values;
        std::vector<Call>& calls;
    };
    enum class Callers : std::uint8_t { generated, any };

    std::optional<FrameRule> from_compiled(Frame& frame);
    /// The described address that the code comes to next, given the next in order of address.
    std::optional<Address> reached_next(const Frame& frame, std::optional<Address> following);
    std::optional<FrameRule> from_stub(const Frame& frame);
    std::optional<FrameRule> from_stub_by(const Frame& frame, std::size_t most_instructions);
    std::optional<FrameRule> from_interpreter(const Frame& frame);
    std::optional<FrameRule> from_interpreted(const Frame& frame, Address frame_pointer,
                                              std::optional<Address> bytecode);
    std::optional<FrameRule> from_transition(const Frame& frame, Address frame_pointer);
    std::optional<FrameRule> by_frame_pointer(const Frame& frame);

    /// The method of the whole interpreted frame there; null if there is none.
    const Method* interpreted_at(const FrameValues& values, Address frame_pointer, Address sp);
    bool leads_to_caller(const Frame& frame, const FrameRule& rule, Callers callers = Callers::generated);
    std::optional<WayOut> way_out(const Frame& frame, std::size_t most_instructions,
                                  std::uint32_t frame_size = 0) const;
    /// Whether a Java method's true caller can be at that return address.
    bool calls_java(Address pc);
    Address call_stub_return();
    void name(const Frame& frame, std::optional<Address> described = {});

    MemoryReader memory_;
    const Layout& layout_;
    Methods methods_;
    CodeCache code_;
    Address call_stub_return_ = 0;
    bool has_approximated_ = false;
};

} // namespace pleat::hotspot

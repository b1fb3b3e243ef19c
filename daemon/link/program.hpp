#pragma once

#include "common/held_child.hpp"
#include "common/link/session.hpp"

#include <array>

namespace pleat::link {

/// A program started for the frontend, to which its output and exit status go. It outlives this object.
class Program {
public:
    /// The program waits before its exec until it is released.
    Program(EventLoop& loop, Session& frontend, const link_launch& launch, const Inheritance& inheritance, int tracer);

    int pid() const { return child_->pid(); }
    void release() { child_->release(); }
    void signal(int number) const;
    /// The frontend has written out this much more of the output.
    void written(std::size_t bytes);
    void exited(int wait_status);

private:
    struct Output {
        link_stream stream;
        Descriptor pipe{};
        std::optional<DescriptorWatch> watch{}; ///< none at the end of the output
        bool awaited = false;
    };

    void await(Output& output);
    /// Returns how much there was.
    std::size_t forward(Output& output);

    Session& frontend_;
    std::array<Output, 2> outputs_{Output{LINK_STDOUT}, Output{LINK_STDERR}};
    Descriptor drain_trigger_; ///< once this is closed, a helper discards the output
    std::optional<HeldChild> child_;
    std::size_t unwritten_ = 0;
};

} // namespace pleat::link

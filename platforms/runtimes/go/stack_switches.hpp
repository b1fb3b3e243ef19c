#pragma once

#include "platforms/elf/runtime_table.hpp"
#include "platforms/runtimes/runtime.hpp"

namespace pleat::go {

/// A frame of one of the functions by which a goroutine calls C code or the runtime on its thread's system stack.
struct SwitchedFrame {
    const LoadedModule& loaded;
    RuntimeTable::Frame frame;
    Address sp = 0;
    std::optional<Address> frame_pointer;
    std::function<std::optional<Address>(Address)> word_at;
    /// Where the direct call that returns to an address leads.
    std::function<std::optional<Address>(Address)> called_before;
};

/// Where that frame ends on the goroutine's stack, for the cases in which the function's instructions do not tell.
std::optional<Address> end_on_goroutine(const SwitchedFrame& switched);

/// Has Go's threads stopped for their samples. A perf event copies only the stack that the thread is on.
class Goroutines final : public Runtime {
public:
    explicit Goroutines(RuntimeHost& host) : host_(host) {}

    bool find() override;
    bool needs_stops() const override { return true; }
    void read(const NativeStack&, std::vector<RuntimeFrame>&) override {}

private:
    RuntimeHost& host_;
};

} // namespace pleat::go

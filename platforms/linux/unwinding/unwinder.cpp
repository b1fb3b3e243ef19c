#include "platforms/linux/unwinding/unwinder.hpp"

#include "platforms/linux/tracing/call_chain.hpp"

namespace pleat {
namespace {

/// Rereading the maps takes at most one part in this many of our time.
constexpr int refresh_spacing = 200;

bool is_executable(const AddressSpace& space, Address address) {
    const auto found = std::ranges::upper_bound(space.mappings(), address, {}, &Mapping::end);
    return found != space.mappings().end() && found->begin <= address && found->executable;
}

class LiveProcess final : public UnwindTarget {
public:
    LiveProcess(Unwinder& unwinder, Process& process) : unwinder_(unwinder), process_(process) {}

    std::size_t read(Address address, std::span<std::uint8_t> bytes) const override {
        return process_.read(address, bytes);
    }
    const LoadedModule* known_module_at(Address address) const override { return process_.space.module_at(address); }
    const LoadedModule* module_at(Address address) override { return unwinder_.module_at(process_, address); }
    bool is_code(Address address) const override { return is_executable(process_.space, address); }
    void leave_probe_code(Address& pc, Address& sp) const override {
        if (process_.leave_probe_code) process_.leave_probe_code(pc, sp);
    }

private:
    Unwinder& unwinder_;
    Process& process_;
};

} // namespace

const LoadedModule* Unwinder::module_at(Process& process, Address address) {
    const LoadedModule* const known = process.space.module_at(address);
    if (known ? !is_unloaded(*known, process.any_thread()) : is_executable(process.space, address)) return known;
    const Nanos start = now();
    if (start < next_refresh_ && !process.space.modules().empty()) return known;
    if (!tracer_.refresh_modules(process)) next_refresh_ = start + std::min((now() - start) * refresh_spacing, second);
    return process.space.module_at(address);
}

Unwinder::Trace Unwinder::unwind(Process& process, KnownRegisters registers, std::span<const std::uint64_t> copy,
                                 GeneratedCode* generated) {
    using namespace dwarf_register;
    const StackCopy stack{*registers[stack_pointer], copy};
    CallChain::leave(process, *registers[program_counter], *registers[stack_pointer]);
    LiveProcess target(*this, process);
    return walker_.walk(target, registers, stack, generated);
}

} // namespace pleat

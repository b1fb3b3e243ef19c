#pragma once

#include "platforms/arch/probe_code.hpp"
#include "platforms/linux/probes/all_stop.hpp"
#include "platforms/runtimes/mpi/library.hpp"

namespace pleat {

/// The MPI libraries of one address space, and the code of the probes that concern them.
///
/// A probe notes a sending call's arguments at its entry. If the call succeeds, the probe at its exit has injected
/// code work out the message, which asks the library's public functions. Modules are named by where they begin.
class MpiProbes {
public:
    static bool counts_messages(MetricId id) { return id == metric::msgs || id == metric::msg_bytes; }
    static bool asks_type_size(const Recipe& recipe);

    /// Returns whether the code of the probes has changed.
    bool update(const AddressSpace& space);
    /// Whether a library has yet to get its injected code.
    bool lacks_code() const;
    void inject(AllStop& all_stop);
    /// What is known of persistent requests is forgotten when counting stops.
    void set_counting(bool counting);

    std::vector<const Function*> sending_functions(Address module) const;
    /// Whether injected code calls into the module.
    bool is_asked(Address module) const;

    arch::Code entry(Address module, const Function& function, arch::Cell calls) const;
    /// Adds to `sum` unless the current value is 0.
    arch::Code exit(Address module, MetricId metric, arch::Cell calls, arch::Cell sum) const;
    /// As arch::lose_call.
    arch::Code lose_call(Address module, arch::Cell calls) const;
    /// For arch::Setting. The library is this module, or else the first. Sets `unknown` if it cannot tell.
    arch::Code type_size(Address module, arch::Cell unknown) const;

private:
    struct Known {
        LoadedModule loaded;
        std::shared_ptr<const mpi::Library> library;
        Address injected = 0;
        bool is_plugin = false;

        bool is_part_of_mpi() const { return library || is_plugin; }
        bool lacks_code() const { return library && injected == 0; }
    };

    std::map<Address, Known> modules_;
    std::uint8_t epoch_ = 0;
    bool counting_ = false;
};

} // namespace pleat

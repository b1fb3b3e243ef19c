#pragma once

#include "common/source.hpp"
#include "platforms/linux/symbols/maps_file.hpp"

#include <map>

namespace pleat {

/// Opens each file once, however many processes map it, and tells the sink of it.
class ModuleCache final : public Source {
public:
    explicit ModuleCache(Sink& sink);
    ~ModuleCache() override;

    /// Reads a file's functions now. The sink hears of it only once a process maps it.
    void preload(const std::string& path);
    /// Has no data, but now and then gives back the memory that reading the files has taken.
    void collect() override;

private:
    friend class AddressSpace;
    std::shared_ptr<const Module> module_of(int tid, const MappedCode& mapped, bool executable);

    struct State;
    std::unique_ptr<State> state_;
};

/// A module where one process has it.
struct LoadedModule {
    std::shared_ptr<const Module> module;
    Address bias = 0;  ///< added to the module's addresses
    Address begin = 0; ///< of all its segments, in the process
    Address end = 0;
    bool executable = false;  ///< the process's main program
    std::uint64_t device = 0; ///< with the inode, as the maps give them
    std::uint64_t inode = 0;
    bool loader = false; ///< the kernel mapped it as the program's interpreter
    /// A second mapping of some of a loaded module's code, as V8 makes. `begin` and `end` are that mapping's.
    bool is_copy = false;
    mutable Nanos confirmed_at = 0;
    mutable bool replaced = false;

    /// `main`, or `libc.so.6`, `malloc`.
    Path procedure_path(const Function& function) const;
    /// Whether the library has been unloaded, and perhaps another put in its place. It asks the process's memory,
    /// unless it has just done so. The next refresh sets things right.
    bool has_gone(int tid) const;
};

/// What a process has mapped, as of the last refresh. Copying it, as for a fork, is cheap.
class AddressSpace {
public:
    /// Reads the maps again, through any live thread of the process. Returns whether the modules changed.
    bool refresh(int tid, ModuleCache& cache);

    /// By address. Includes the vDSO.
    const std::vector<LoadedModule>& modules() const { return modules_; }
    const LoadedModule* module_at(Address address) const;
    /// The main program; null before the first refresh.
    const LoadedModule* executable() const;
    /// Everything mapped, by address.
    const std::vector<Mapping>& mappings() const { return mappings_; }

private:
    std::vector<LoadedModule> modules_;
    std::vector<Mapping> mappings_;
};

} // namespace pleat

#pragma once

#include "common/source.hpp"
#include "platforms/linux/symbols/module.hpp"

#include <map>

namespace pleat {

struct MappedFile;

/// Opens each file once, however many processes map it, and tells the sink of it.
class ModuleCache {
public:
    explicit ModuleCache(Sink& sink);
    ~ModuleCache();

    /// Reads a file's functions now. The sink hears of it only once a process maps it.
    void preload(const std::string& path);

private:
    friend class AddressSpace;
    std::shared_ptr<const Module> module_of(int tid, const MappedFile& mapped, bool executable);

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

    /// `main`, or `libc.so.6`, `malloc`.
    Path procedure_path(const Function& function) const;
};

struct Mapping {
    Address begin = 0;
    Address end = 0;
    bool executable = false;
};

/// What a process has mapped, as of the last refresh. Copying it, as for a fork, is cheap.
class AddressSpace {
public:
    /// Reads the maps again, through any live thread of the process. Returns whether the modules changed.
    bool refresh(int tid, ModuleCache& cache);

    /// By address. Includes the vDSO.
    const std::vector<LoadedModule>& modules() const { return modules_; }
    const LoadedModule* module_at(Address address) const;
    /// Everything mapped, by address.
    const std::vector<Mapping>& mappings() const { return mappings_; }

private:
    std::vector<LoadedModule> modules_;
    std::vector<Mapping> mappings_;
};

} // namespace pleat

#pragma once

#include "common/model/source.hpp"
#include "platforms/elf/loaded_module.hpp"
#include "platforms/linux/symbols/maps_file.hpp"

#include <map>

// An address in a process means nothing until the file behind it is known. That file may be in another mount namespace,
// or may have been deleted or replaced.
//
// AddressSpace reads /proc/PID/maps. ModuleCache opens each mapped file once for all processes, and rebuilds it from
// the process's memory if no path leads to it.
//
// The list of modules is as of the last refresh(), which invalidates pointers into it. A Module takes a LinkAddress,
// which is an address less its LoadedModule's bias.
namespace pleat {

/// Opens each file once, however many processes map it, and tells the sink of it.
class ModuleCache final : public Source {
public:
    explicit ModuleCache(Sink& sink);
    ~ModuleCache() override;

    /// Reads a file's functions now. The sink hears of it only once a process maps it.
    void preload(const std::string& path);
    /// As pleat::why_missing, for the program that the user most likely means.
    std::string why_missing(const std::string& function) const;
    /// Has no data, but now and then gives back the memory that reading the files has taken.
    void collect() override;

private:
    friend class AddressSpace;
    std::shared_ptr<const Module> module_of(int tid, const MappedCode& mapped, bool executable);

    struct State;
    std::unique_ptr<State> state_;
};

/// Whether the library has been unloaded, and perhaps another put in its place. It reads the process's memory, unless
/// it has just done so. The next refresh of the address space corrects the list.
bool is_unloaded(const LoadedModule& loaded, int tid);

/// What a process has mapped, as of the last refresh. Copying it, as for a fork, is cheap.
class AddressSpace {
public:
    AddressSpace() = default;
    /// One that has only these modules, which are sorted by address.
    explicit AddressSpace(std::vector<LoadedModule> modules) : modules_(std::move(modules)) {}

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

#pragma once

#include "platforms/linux/probes/code_memory.hpp"
#include "platforms/x86_64/trampoline.hpp"

namespace pleat {

/// A function in one address space.
struct Spot {
    Address module = 0; ///< where its module begins
    const Function* function = nullptr;

    auto operator<=>(const Spot&) const = default;
};

/// Keeps the code of one address space in step with the hooks wanted in it.
/// patcher_puns.cpp places the jumps that have fewer than five bytes of their own.
class Patcher {
public:
    struct Change {
        Spot spot;
        x86::Hooks hooks; ///< none, to take the probes out
    };

    /// A function that is left with no hooks, or not all of them.
    struct Failure {
        Spot spot;
        bool at_entry;
        const char* reason; ///< null if the same change, made again, will be tried in another way
    };

    void add_module(const LoadedModule& loaded, std::shared_ptr<x86::CodeMap> map);
    /// For one that has been unloaded.
    void forget_module(Address begin);

    /// The address of x86::routines(), which the first call installs.
    Address routines(Standstill& standstill);
    /// Returns the range of addresses in which code has changed. x86-64 keeps its instruction caches coherent, and
    /// the kernel serialises each thread as it resumes, so here there is nothing to invalidate.
    Mapping apply(Standstill& standstill, const std::vector<Change>& changes, std::vector<Failure>& failures);
    /// Whether no thread can still be in code that has been replaced.
    bool settled() const { return retired_.empty(); }

    bool is_probe_code(Address pc) const;
    /// As Process::leave_probe_code.
    void leave_probe_code(Address& pc, Address& sp) const;

private:
    /// One function's probes as they stand in the process. Forked children share it.
    struct Patch {
        Spot spot;
        Address bias = 0;
        x86::Layout layout;
        std::vector<Site> sites;
        Address block = 0; ///< its record, then its code
        Address code_address = 0;
        x86::Code code;
        std::vector<std::uint32_t> starts;
        std::vector<x86::Trampoline::Step> steps;

        std::size_t size() const;
    };
    using Shared = std::shared_ptr<const Patch>;

    struct Pun {
        Shared patch;
        std::size_t region = 0;
        Address landing = 0; ///< 0 while it is not in the code
    };

    /// A far jump that a probe's jump has been made to go through.
    struct Detour {
        Address landing = 0;
        Address destination = 0;
    };

    struct PatchedModule {
        LoadedModule loaded;
        std::shared_ptr<x86::CodeMap> map;
        x86::Claims claims;
        std::map<const Function*, Shared> patches;
        std::map<Address, Pun, std::greater<>> puns; ///< the highest first, as each takes in the bytes after it
        std::map<Address, Detour> detours;           ///< by the site of the jump
        std::set<const Function*> probed_in_callers; ///< those of one byte whose puns have failed
    };

    static Failure no_room(Spot spot, bool at_entry);
    void take_out(Standstill& standstill, const std::vector<Change>& changes);
    void collect_retired(Standstill& standstill);
    std::vector<x86::Layout> plan(const std::vector<Change>& changes, std::vector<Failure>& failures);
    Shared build(Standstill& standstill, const Change& change, x86::Layout layout, std::vector<Failure>& failures);
    static void write_blocks(const Process& process, const std::vector<Shared>& patches);
    void put_in(Standstill& standstill, const std::vector<Shared>& patches);
    void put_in_puns(Standstill& standstill, std::vector<Failure>& failures);
    bool put_in(Standstill& standstill, Address site, Pun& pun);
    bool divert(Standstill& standstill, PatchedModule& module, Address site);
    std::optional<Address> add_far_jump(Standstill& standstill, Address first, Address choices, Address destination);
    const Patch* patch_at(Address pc) const;

    CodeMemory memory_;
    Address routines_ = 0;
    std::optional<bool> shadow_stack_;
    std::map<Address, PatchedModule> modules_;
    std::map<Address, Shared> blocks_; ///< live and retired, by address
    std::vector<Shared> retired_;
};

} // namespace pleat

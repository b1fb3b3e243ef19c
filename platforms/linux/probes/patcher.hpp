#pragma once

#include "platforms/arch/trampoline.hpp"
#include "platforms/linux/probes/code_memory.hpp"
#include "platforms/linux/probes/function_instance.hpp"

namespace pleat {

/// Keeps the code of one address space in step with the hooks wanted in it.
/// patcher_puns.cpp places the jumps that have too few bytes of their own, and patcher_inspection.cpp looks
/// for probes that the program has undone.
class Patcher {
public:
    struct Change {
        FunctionInstance instance;
        arch::Hooks hooks; ///< none, to take the probes out
    };

    /// A function that is left with no hooks, or not all of them.
    struct Failure {
        FunctionInstance instance;
        bool at_entry;
        const char* reason; ///< null if the same change, made again, will be tried in another way
    };

    /// A function whose calls may have passed its probes by.
    struct Loss {
        FunctionInstance instance;
        const char* cause;
    };

    static constexpr const char* changed_by_another = "something else has changed its code";

    void add_module(const LoadedModule& loaded, std::shared_ptr<arch::CodeMap> map);
    /// For one that has been unloaded. It may yield.
    void forget_module(Address begin);
    /// Frees most of it, yielding in between, before it is destroyed.
    void clear();

    /// The address of arch::routines(), which the first call installs.
    Address routines(AllStop& all_stop);

    /// The kernel brings the instruction caches up to date with what a tracer writes, and serialises each thread as it
    /// resumes, so there is nothing to invalidate afterwards.
    void apply(AllStop& all_stop, const std::vector<Change>& changes, std::vector<Failure>& failures);
    /// Whether apply() has left some replaced code for its next call to free.
    bool has_code_to_free() const { return has_code_to_free_; }

    /// Compares patches with the running process, from `cursor` on, until the deadline or the last patch. The cursor
    /// is then where to go on, or empty.
    std::vector<Loss> inspect(const Process& process, FunctionInstance& cursor, Nanos deadline) const;
    /// The probed functions that the process has mapped a second time since the modules were last added.
    std::vector<Loss> bypassed(const AddressSpace& space) const;

    /// Whether no thread can still be in code that has been replaced.
    bool settled() const { return retired_.empty(); }

    bool is_probe_code(Address pc) const;
    /// As Process::leave_probe_code.
    void leave_probe_code(Address& pc, Address& sp) const;

private:
    /// One function's probes as they stand in the process. Forked children share it.
    struct Patch {
        FunctionInstance instance;
        Bias bias{};
        arch::Layout layout;
        PatchRecord record;
        std::vector<std::uint32_t> starts;
        std::vector<arch::Trampoline::Step> steps;

        Address start_of(std::size_t region) const { return record.code_address() + starts[region]; }
    };
    using Shared = std::shared_ptr<const Patch>;

    /// A patch that no longer has its jumps, but may still have threads in it.
    struct Retired {
        Shared patch;
        PatchRecord::Condition condition;
    };

    struct Pun {
        const Function* function = nullptr;
        std::size_t region = 0;
        Address landing = 0; ///< 0 while it is not in the code
    };

    /// A far jump between a probe's jump and its trampoline. It changes the first jump's bytes to suit a pun before
    /// them.
    struct Detour {
        Address landing = 0;
        Address destination = 0;
    };

    struct PatchedModule {
        LoadedModule loaded;
        std::shared_ptr<arch::CodeMap> map;
        arch::Claims claims;
        std::map<const Function*, Shared> patches;
        std::map<Address, Pun> puns;
        std::map<Address, Detour> detours;           ///< by the site of the jump
        std::set<const Function*> probed_in_callers; ///< those of one byte whose puns have failed
        std::set<const Function*> lost;              ///< those whose jumps another's patch has taken over
    };

    static Failure no_room(FunctionInstance instance, bool at_entry);
    void take_out(AllStop& all_stop, const std::vector<Change>& changes);
    void retire(AllStop& all_stop, PatchedModule& module, const Shared& patch, std::vector<Site>& sites);
    void release_far_jump(AllStop& all_stop, Address landing, Address destination);
    void collect_retired(AllStop& all_stop);
    std::vector<arch::Layout> plan(const std::vector<Change>& changes, std::vector<Failure>& failures);
    Shared build(AllStop& all_stop, const Change& change, arch::Layout layout, std::vector<Failure>& failures);
    static void write_blocks(const Process& process, const std::vector<Shared>& patches);
    void put_in(AllStop& all_stop, const std::vector<Shared>& patches);
    void put_in_puns(AllStop& all_stop, std::vector<Failure>& failures);
    bool put_in(AllStop& all_stop, PatchedModule& module, Address site, Pun& pun);
    void take_out_puns_before(AllStop& all_stop, Address module_begin, Site site);
    void set_jump(AllStop& all_stop, FunctionInstance instance, Address site, const arch::Code& jump);
    bool divert(AllStop& all_stop, PatchedModule& module, Address site);
    std::optional<Address> add_far_jump(AllStop& all_stop, arch::JumpWindow window, Address destination);
    const Patch* patch_at(Address pc) const;

    CodeMemory memory_;
    Address routines_ = 0;
    std::optional<bool> shadow_stack_;
    std::map<Address, PatchedModule> modules_;
    std::map<Address, Shared> blocks_; ///< live and retired, by address
    std::vector<Retired> retired_;
    bool has_code_to_free_ = false;
    std::map<Address, Address, std::greater<>> unplaced_puns_; ///< their modules; the highest must go in first
};

} // namespace pleat

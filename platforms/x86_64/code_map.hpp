#pragma once

#include "platforms/x86_64/landmarks.hpp"
#include "platforms/x86_64/references.hpp"

#include <unordered_map>

namespace pleat::x86 {

inline bool contains(const Function& function, Address address) { return address - function.address < function.size; }

/// One function's instructions and the ways into and out of it.
struct FunctionCode {
    /// Back to back, with the padding that follows the function.
    std::vector<Instruction> instructions;
    /// The jumps to its first byte that are loops, not calls.
    std::vector<Offset> loops;
    std::vector<Offset> returns;
    /// The jumps that may hand its frame to code that is known only at run time.
    std::vector<Offset> open_exits;
    /// The functions that it hands its frame to, its own cold parts among them.
    std::vector<const Function*> successors;
    /// The instructions that only its own direct jumps enter.
    std::vector<Offset> local_labels;
    /// Set if it can have no probe at its entry, or none at its exits.
    const char* entry_problem = nullptr;
    const char* exit_problem = nullptr;
    bool flags_live_at_entry = false;
    bool flags_live_at_exit = false;
    bool flags_live_at_jump = false; ///< an open exit may lead back into the function, where they may be wanted

    /// The instruction that holds this byte.
    const Instruction* holding(Offset address) const;
    const Instruction* at(Offset address) const;
};

/// What a module's code does, worked out a function at a time and shared by every process that maps it.
class CodeMap {
public:
    explicit CodeMap(std::shared_ptr<const Module> module);
    CodeMap(const CodeMap&) = delete;

    const Module& module() const { return *module_; }
    /// Go moves its stacks, parks goroutines at any instruction, and must know the address of each fault.
    bool is_go() const { return go_; }

    Landmarks& landmarks() { return landmarks_; }

    const FunctionCode& code(const Function& function);
    /// The instruction that begins at an address, if anything reaches it.
    const Instruction* reachable_at(Address address);
    /// The function and all that can go on in its frame, as far as the code tells.
    std::vector<const Function*> frame_users(const Function& function);
    /// The calls and jumps to the function, if nothing else can lead there.
    std::optional<std::vector<Offset>> ways_into(const Function& function);
    /// The word that a PLT entry jumps through, after any detour to the lazy binder.
    std::optional<Offset> stub_slot(Offset address) const;

private:
    struct Entry {
        FunctionCode code;
        std::optional<std::vector<Offset>> table_targets;
        bool opaque = false; ///< it jumps somewhere within itself that no table shows
        bool analysed = false;
    };

    Entry& decoded(const Function& function);
    const std::vector<Offset>& table_targets(const Function& function);
    bool read_table(const Function& function, Offset table, std::optional<Offset> base, std::vector<Offset>& targets);
    bool leaves_frame(const FunctionCode& code, const Instruction& jump) const;
    std::vector<Offset> foreign_entries(const Function& function, FunctionCode& code);
    void mark_entries(const Function& function, Entry& entry);
    void fix_sequences(FunctionCode& code);
    void find_exits(const Function& function, FunctionCode& code);
    bool flags_read_from(Offset address) const;
    const References& references() { return references_ ? *references_ : references_.emplace(*module_); }

    std::shared_ptr<const Module> module_;
    bool go_;
    Landmarks landmarks_{*this};
    std::optional<References> references_;
    std::unordered_map<const Function*, Entry> entries_;
};

} // namespace pleat::x86

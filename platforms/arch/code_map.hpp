#pragma once

#include "platforms/arch/arch.hpp"

#include <vector>

namespace pleat::arch {

enum class Flow : std::uint8_t {
    next,
    call,
    indirect_call,
    jump,
    branch, ///< a conditional jump
    indirect_jump,
    ret,
    stop, ///< it traps or halts
    data, ///< not an instruction
};

/// What patching needs to know of an instruction. Small, since a large library has millions.
struct Instruction {
    Offset address = 0;
    Offset target = 0; ///< of a direct call or jump, or else the address that an operand names; 0 if none
    std::uint8_t size = 0;
    Flow flow = Flow::data;
    std::uint8_t operand_at = 0; ///< where the encoding of its register or memory operand begins; 0 if it has none
    std::uint8_t flags_read = 0;
    std::uint8_t flags_written = 0;
    bool relative : 1 = false; ///< it has an operand relative to the pc
    bool padding : 1 = false;
    bool fixed : 1 = false;         ///< it works only where it stands
    bool takes_address : 1 = false; ///< of `target`, without reading there
    bool may_fault : 1 = false;     ///< it goes through a pointer other than the stack pointer
    bool uses_slot_register : 1 = false;
    // These are left to the analysis of the whole function.
    bool entered : 1 = false; ///< control can arrive other than from the instruction before
    bool reachable : 1 = false;
    bool may_be_data : 1 = false; ///< it is only guessed to be reachable

    bool operator==(const Instruction&) const = default;
    Offset end() const { return address + size; }
    bool is_call() const { return flow == Flow::call || flow == Flow::indirect_call; }
    bool is_direct_jump() const { return flow == Flow::jump || flow == Flow::branch; }
    bool falls_through() const { return flow == Flow::next || flow == Flow::branch || is_call(); }
};

/// What decides which probes a function can have.
struct FunctionFlow {
    /// Back to back, with the padding that follows the function.
    std::vector<Instruction> instructions;
    /// The jumps that may hand its frame to code that is known only at run time.
    std::vector<Offset> open_exits;
    /// Set if it can have no probe at its entry, or none at its exits.
    const char* entry_problem = nullptr;
    const char* exit_problem = nullptr;
    bool flags_live_at_entry = false;
    bool flags_live_at_exit = false;
    bool flags_live_at_jump = false; ///< an open exit may lead back into the function, where they may be wanted
};

/// A system call instruction.
struct SystemCallSite {
    Offset address = 0;
    std::optional<std::uint32_t> number; ///< nothing if that is known only at run time
    const Function* function = nullptr;  ///< null if neither a symbol nor an unwind table covers it
};

/// The places in a module that concern all probes, wherever those are. Each kind is searched for when first asked.
class Landmarks {
public:
    /// Of the C library's functions that hold stack cuts or lead to them.
    struct LongJumps {
        bool imported = false;
        bool exported = false;
    };

    virtual bool uses_slot_register() = 0;
    /// The instructions by which longjmp, an unwinder or a switch of coroutines moves the stack pointer past frames.
    virtual std::span<const Offset> stack_cuts() = 0;
    /// Whether the function's cut goes to another coroutine, and so ends none of the frames that it leaves.
    virtual bool switches_stacks(const Function& function) = 0;
    virtual LongJumps long_jumps() = 0;
    /// The system calls that may run another program, add a seccomp filter, make a child or map code.
    virtual std::span<const SystemCallSite> system_calls() = 0;

    /// Does the part of those searches that reads all of the code. Any thread may call these two.
    virtual void scan_ahead(bool for_stack_cuts) = 0;
    virtual bool is_scanned() const = 0;

protected:
    ~Landmarks() = default;
};

/// What a module's code does, worked out a function at a time and shared by every process that maps it.
/// Whatever works something out may yield.
class CodeMap {
public:
    static std::shared_ptr<CodeMap> of(std::shared_ptr<const Module> module);
    virtual ~CodeMap() = default;

    virtual const Module& module() const = 0;
    /// Go moves its stacks, parks goroutines at any instruction, and must know the address of each fault.
    virtual bool is_go() const = 0;
    virtual Landmarks& landmarks() = 0;

    virtual const FunctionFlow& code(const Function& function) = 0;
    /// Does the decoding that code() will need. Any thread may call this.
    virtual void decode_ahead(const Function& function) = 0;
    /// The instruction that begins at an address, if anything reaches it.
    virtual const Instruction* reachable_at(LinkAddress address) = 0;
    /// The function and all that can go on in its frame, as far as the code tells.
    virtual std::vector<const Function*> frame_users(const Function& function) = 0;
    /// The word that a PLT entry jumps through, after any detour to the lazy binder.
    virtual std::optional<Offset> stub_slot(Offset address) const = 0;
};

} // namespace pleat::arch

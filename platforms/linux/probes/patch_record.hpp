#pragma once

#include "platforms/arch/trampoline.hpp"
#include "platforms/linux/tracing/process.hpp"

#include <array>

// Each trampoline in a process begins with a record of the bytes that lead to it: what was there, and what has been
// written. From the records alone any daemon can take the probes out, with no need of the files that the code came
// from, and can tell whether something else has changed the code since.
namespace pleat {

using arch::code_bytes;

/// As much as can be read.
arch::Code read_code(const Process& process, Address address, std::size_t size);

/// Reads a process's code, with one system call for all that lies on one page.
class CodeReader {
public:
    explicit CodeReader(const Process& process) : process_(process) {}

    /// Shorter if it is not all mapped. Valid until the next call.
    std::string_view at(Address address, std::size_t size);
    void forget() { bytes_.clear(); }

private:
    const Process& process_;
    Address begin_ = 0;
    arch::Code bytes_;
};

/// Bytes of a program's code that a probe replaces.
struct Site {
    /// In the order in which they may be written, so that the code is right after each: they go in the reverse.
    enum class Kind : std::uint8_t { jump, landing, hop, pun };
    enum class State : std::uint8_t { patched, original, overwritten, unmapped };

    Address address = 0;
    Kind kind = Kind::jump;
    std::uint8_t size = 0;
    std::uint8_t jump_size = 0; ///< more than `size` for a pun, and 0 until its jump is known
    std::array<char, arch::longest_jump> original{};
    std::array<char, 8> jump{};

    void set_jump(std::string_view bytes);
    std::string_view original_bytes() const { return {original.data(), size}; }
    std::string_view written_bytes() const { return {jump.data(), size}; }
    State state(CodeReader& code) const;
};

struct PatchRecord {
    static constexpr std::size_t alignment = 16;

    /// What has become of a patch, from the best to the worst.
    enum class Condition : std::uint8_t {
        intact,
        dropped,     ///< some of its jumps have given way to the original bytes
        overwritten, ///< and whatever did so may have kept a copy of the jump, so the trampoline must stay
        hooked,      ///< something has followed a jump and patched the trampoline, so all must stay
    };

    /// The record that `bytes`, read from `address`, begin with.
    static std::optional<PatchRecord> decode(Address address, std::string_view bytes);
    /// With the code, and padded to the alignment.
    arch::Code encode() const;
    Address code_address() const;
    std::size_t size() const;

    /// Judges by the sites alone, and so never returns `hooked`.
    Condition condition_of_sites(CodeReader& program) const;
    Condition condition(CodeReader& program) const;
    /// The sites whose original bytes can be put back without harm to another's patch.
    std::vector<Site> removable_sites(CodeReader& program) const;
    /// Whether any of its jumps goes by way of a far jump, which lies elsewhere.
    bool has_far_jumps() const;
    /// Makes the code skip its hooks, after which it needs no counters.
    void disarm();

    Address address = 0;
    std::vector<Site> sites; ///< a hop's landing follows it
    std::vector<arch::Trampoline::HookRange> hooks;
    arch::Code code;
    bool code_was_changed = false; ///< as found by decode()
};

} // namespace pleat

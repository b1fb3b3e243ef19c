#include "platforms/x86_64/landmarks.hpp"

#include "platforms/elf/elf_file.hpp"
#include "platforms/x86_64/code_map.hpp"

#include <algorithm>
#include <linux/rseq.h>
#include <sys/syscall.h>

namespace pleat::x86 {
namespace {

using namespace std::string_view_literals;

constexpr std::ptrdiff_t symbols_in_step = 256;

/// Each starts with the instruction that loads rsp.
constexpr std::string_view stack_cut_patterns[] = {
    "\x4c\x89\xc4\x4c\x89\xcd"sv,     // glibc's longjmp
    "\x48\x8b\x67\x30\xff\x67\x38"sv, // musl's
    "\x48\x89\xcc\x59\xff\xe1"sv,     // libgcc's unwinder
    "\x48\x89\xcc\xc3"sv,             // the same, without control-flow protection
    "\x48\x8b\x67\x38\x5f"sv,         // LLVM's
};
/// The same in glibc's setcontext and swapcontext, which leave frames that may be taken up again.
constexpr std::string_view stack_switch_patterns[] = {"\x48\x8b\xa2\xa0\x00\x00\x00\x48\x8b\x9a\x80"sv};
constexpr std::string_view long_jump_names[] = {"longjmp",       "_longjmp",       "siglongjmp",
                                                "__longjmp_chk", "setcontext",     "swapcontext",
                                                "pthread_exit",  "pthread_cancel", "thrd_exit"};
/// The usual loads and stores through %gs, and wrgsbase.
constexpr std::string_view gs_patterns[] = {"\x65\x48\x8b"sv, "\x65\x48\x89"sv, "\x65\x4c\x8b"sv, "\x65\x8b\x04"sv,
                                            "\xf3\x48\x0f\xae"sv};

constexpr std::uint32_t watched_calls[] = {SYS_execve, SYS_execveat, SYS_prctl, SYS_seccomp, SYS_clone, SYS_mmap};

std::vector<LinkAddress> places_of(const Module& module, std::span<const std::string_view> patterns) {
    std::vector<LinkAddress> places;
    for (const Segment& segment : module.segments()) {
        if (!segment.executable) continue;
        for (const std::size_t at : occurrences(segment.bytes, patterns)) places.push_back(segment.address + at);
    }
    return places;
}

/// A search may yield, and another fiber may finish the same one meanwhile and be using its result.
template <class Value>
const Value& first_found(std::optional<Value>& known, Value found) {
    return known ? *known : known.emplace(std::move(found));
}

} // namespace

bool cuts_stack(Bytes code) {
    return std::ranges::any_of(stack_cut_patterns,
                               [&](std::string_view one) { return as_text(code).starts_with(one); });
}

std::vector<const Instruction*> Landmarks::reachable_among(std::span<const LinkAddress> places) {
    std::vector<const Instruction*> found;
    for (const LinkAddress place : places)
        if (const Instruction* const instruction = map_.reachable_at(place)) found.push_back(instruction);
    return found;
}

std::span<const LinkAddress> Landmarks::possible_stack_cuts() {
    return possible_stack_cuts_.get([this] {
        // Searching takes time, so it is kept to static programs, libc, and whatever has an unwinder of its own.
        const SymbolTable names = map_.module().elf().dynamic_symbols();
        const bool is_static = names.symbols.size() <= 3;
        if (map_.is_go() || !(is_static || names.mentions("dl_iterate_phdr") || names.mentions("_dl_find_object")))
            return std::vector<LinkAddress>();
        std::vector patterns(std::begin(stack_cut_patterns), std::end(stack_cut_patterns));
        std::ranges::copy(stack_switch_patterns, std::back_inserter(patterns));
        return places_of(map_.module(), patterns);
    });
}

std::span<const SystemCallSite> Landmarks::possible_system_calls() {
    return possible_system_calls_.get([this] { return scan_for_system_calls(map_.module(), watched_calls); });
}

void Landmarks::scan_ahead(bool for_stack_cuts) {
    // What is found gets checked by analysing its function. In a large module it is mostly chance, and needs no check.
    if (!possible_system_calls().empty() && !map_.module().is_large()) map_.references();
    if (for_stack_cuts) possible_stack_cuts();
}

bool Landmarks::uses_slot_register() {
    if (!uses_slot_register_)
        uses_slot_register_ = std::ranges::any_of(reachable_among(places_of(map_.module(), gs_patterns)),
                                                  [](auto* one) { return one->uses_slot_register; });
    return *uses_slot_register_;
}

std::span<const Offset> Landmarks::stack_cuts() {
    if (stack_cuts_) return *stack_cuts_;
    std::vector<Offset> cuts;
    for (const Instruction* const cut : reachable_among(possible_stack_cuts())) cuts.push_back(cut->address);
    return first_found(stack_cuts_, std::move(cuts));
}

Landmarks::LongJumps Landmarks::long_jumps() {
    if (long_jumps_) return *long_jumps_;
    LongJumps found;
    const SymbolTable table = map_.module().elf().dynamic_symbols();
    for (const Elf64_Sym& symbol : table.symbols) {
        if ((&symbol - table.symbols.data()) % symbols_in_step == 0) yield_if_due();
        if (std::ranges::find(long_jump_names, table.name(symbol)) != std::end(long_jump_names))
            (symbol.st_shndx == SHN_UNDEF ? found.imported : found.exported) = true;
    }
    return first_found(long_jumps_, found);
}

std::span<const SystemCallSite> Landmarks::system_calls() {
    if (system_calls_) return *system_calls_;
    return first_found(system_calls_, confirm_system_calls(map_.module(), possible_system_calls(), watched_calls));
}

Offset Landmarks::longest_sequence() {
    if (longest_sequence_) return *longest_sequence_;
    Offset& longest = longest_sequence_.emplace(0);
    if (const Section* const section = map_.module().elf().section("__rseq_cs"))
        for (const rseq_cs& sequence : records<rseq_cs>(section->bytes))
            longest = std::max(longest, static_cast<Offset>(sequence.post_commit_offset));
    return longest;
}

bool Landmarks::switches_stacks(const Function& function) {
    return std::ranges::any_of(
        stack_cuts(), [&](Offset cut) { return contains(function, cut) && !cuts_stack(map_.module().bytes_at(cut)); });
}

} // namespace pleat::x86

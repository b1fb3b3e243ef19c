// Random functions are patched in this process, and must then do what they did before. Their probes must count what
// the same functions count when the counters are written into their source.
#include "platforms/arch/trampoline.hpp"
#include "platforms/x86_64/code.hpp"
#include "tests/support/assembled_library.hpp"

#include <catch2/catch.hpp>
#include <cstring>
#include <dlfcn.h>
#include <fmt/core.h>
#include <random>
#include <sys/mman.h>
#include <sys/user.h>

using namespace pleat;
using namespace pleat::arch;
using x86::load_constant;
using x86::operator""_code;

namespace {

constexpr unsigned function_count = 200;
constexpr std::size_t trampoline_space = 1 << 20;

/// Writes functions that compute in rax, rcx and rdx. Each backward branch uses up some of esi, and each call goes to
/// an earlier function, so all of them end.
class Generator {
public:
    Generator(unsigned seed, bool with_counters) : random_(seed), with_counters_(with_counters) {}

    std::string library() {
        source_ = fmt::format(R"(
            .bss; .p2align 12
            .globl trampolines, counters, total, return_addresses
            trampolines: .zero {}
            counters: .zero {}
            total: .zero 8
            return_addresses: .zero 8
            .text
            .globl run; .type run, @function
            run: mov rax, rsi; mov rcx, rdx; mov esi, 20; lea r10, [rip + note_caller]
            call rdi; xor rax, rcx; add rax, rdx; ret
            .size run, . - run
            .type note_caller, @function
            note_caller: mov r8, [rsp]; add [rip + return_addresses], r8; ret
            .size note_caller, . - note_caller
        )",
                              trampoline_space, 16 * function_count);
        for (function_ = 0; function_ < function_count; ++function_) add_function();
        return source_;
    }

private:
    unsigned below(unsigned limit) { return random_() % limit; }
    void add(const std::string& line) { source_ += line + '\n'; }
    std::string label(unsigned block) const { return fmt::format(".L{}_{}", function_, block); }
    std::string earlier_function() { return function_ == 0 ? "note_caller" : fmt::format("f{}", below(function_)); }

    void count(unsigned which) {
        if (with_counters_) add(fmt::format("inc qword ptr [rip + counters + {}]", 16 * function_ + 8 * which));
    }

    void add_return() {
        count(1);
        add("ret");
    }

    void add_function() {
        if (below(3) == 0) add(".p2align 4");
        add(fmt::format(".globl f{0}; .type f{0}, @function; f{0}: .cfi_startproc", function_));
        count(0);
        const unsigned last = below(6);
        for (unsigned block = 0; block <= last; ++block) {
            add(label(block) + ":");
            for (unsigned left = below(5); left > 0; --left) add_computation();
            if (block < last) add_transfer(block, last);
        }
        if (below(6) == 0)
            add("jmp " + earlier_function());
        else
            add_return();
        add(fmt::format(".cfi_endproc; .size f{0}, . - f{0}", function_));
    }

    void add_computation() {
        static constexpr std::array choices{"xchg rax, rcx",
                                            "cdq",
                                            "inc ecx",
                                            "add rax, rcx",
                                            "rol rax, 7",
                                            "imul rax, rax, 1000003",
                                            "lea rdx, [rax + 2 * rcx + 5]",
                                            "cmp rax, rdx; adc rcx, rax",
                                            "movabs r8, 0x9e3779b97f4a7c15; xor rax, r8",
                                            "add rax, [rip + total]",
                                            "add qword ptr [rip + total], 12345",
                                            "call note_caller",
                                            "call r10"};
        add(below(40) == 0 ? "call " + earlier_function() : choices.at(below(choices.size())));
    }

    void add_transfer(unsigned block, unsigned last) {
        static constexpr std::array branches{"jb", "jle", "js", "jnp", "{disp32} jg"};
        const auto ahead = [&] { return label(block + 1 + below(last - block)); };
        switch (below(6)) {
        case 0: return add("dec esi; jg " + label(below(block + 1)));
        case 1: return add("and ecx, 1; jrcxz 1f; add rax, 3; 1:");
        case 2: add("test al, 2; jz " + label(block + 1)); return add_return();
        case 3:
            add("mov r8d, eax; and r8d, 1; lea r9, [rip + 1f]; movsxd r8, dword ptr [r9 + 4 * r8]; add r8, r9; jmp r8");
            return add(fmt::format(".section .rodata; 1: .long {} - 1b, {} - 1b; .text", label(block + 1), ahead()));
        default: add(fmt::format("cmp al, cl; {}", branches.at(below(branches.size()))) + ' ' + ahead());
        }
    }

    std::mt19937 random_;
    bool with_counters_;
    unsigned function_ = 0;
    std::string source_;
};

struct Outcome {
    std::vector<std::uint64_t> results;
    std::uint64_t return_addresses = 0;  ///< their sum
    std::vector<std::uint64_t> counters; ///< each function's entries and returns
};

class LoadedLibrary {
public:
    explicit LoadedLibrary(const std::string& source)
        : file_(source), handle_(dlopen(file_.path().c_str(), RTLD_NOW), dlclose) {
        REQUIRE(handle_);
    }

    const std::shared_ptr<const Module>& module() const { return file_.module(); }
    std::uint64_t* words(const std::string& name) const {
        return static_cast<std::uint64_t*>(dlsym(handle_.get(), name.c_str()));
    }
    Address address(const std::string& name) const { return reinterpret_cast<Address>(words(name)); }
    Bias bias() const { return {module()->symbol("run").value(), address("run")}; }

    Outcome run_all(unsigned seed) const {
        const auto run = reinterpret_cast<std::uint64_t (*)(Address, std::uint64_t, std::uint64_t)>(address("run"));
        *words("total") = 0;
        *words("return_addresses") = 0;
        std::mt19937_64 inputs(seed);
        Outcome outcome;
        for (unsigned function = 0; function < function_count; ++function) {
            const Address entry = address(fmt::format("f{}", function));
            for (int round = 0; round < 16; ++round) {
                const std::uint64_t first = inputs();
                outcome.results.push_back(run(entry, first, inputs()));
            }
        }
        outcome.results.push_back(*words("total"));
        outcome.return_addresses = *words("return_addresses");
        outcome.counters.assign(words("counters"), words("counters") + std::size_t{2} * function_count);
        return outcome;
    }

private:
    AssembledLibrary file_;
    std::unique_ptr<void, int (*)(void*)> handle_;
};

void overwrite(Address address, const Code& code) {
    const Address page = address & PAGE_MASK;
    REQUIRE(mprotect(reinterpret_cast<void*>(page), address + code.size() - page, PROT_READ | PROT_WRITE | PROT_EXEC) ==
            0);
    std::memcpy(reinterpret_cast<void*>(address), code.data(), code.size());
}

/// pushf; push rax; mov rax, COUNTER; inc qword [rax]; pop rax; popf
Code increment(Address counter) { return "\x9c\x50"_code + load_constant(0, counter) + "\x48\xff\x00\x58\x9d"_code; }

/// In the patcher's order: all entries, and then all exits. A function has no layout if there is no room, or if it
/// needs a pun, whose destination only the patcher can map.
std::map<unsigned, Layout> plan_all(CodeMap& map) {
    Claims claims;
    std::map<unsigned, Layout> layouts;
    for (const bool at_entry : {true, false}) {
        for (unsigned index = 0; index < function_count; ++index) {
            if (!at_entry && !layouts.contains(index)) continue;
            const Function& function = *map.module().find(fmt::format("f{}", index)).at(0);
            Layout& layout = layouts[index];
            const auto builder = LayoutBuilder::of(map, function, claims, layout);
            const bool fits = at_entry ? builder->add_entry() : builder->add_exits();
            if (fits && std::ranges::count(layout.regions, Region::Link::pun, &Region::link) == 0) continue;
            claims.give_back(layout);
            layouts.erase(index);
        }
    }
    return layouts;
}

void patch(const LoadedLibrary& library, const CodeMap& map, const std::map<unsigned, Layout>& layouts) {
    const Bias bias = library.bias();
    // Whatever still enters a region behind its first byte will trap.
    for (const auto& [index, layout] : layouts)
        for (const Region& region : layout.regions)
            overwrite(bias + region.begin(), Code(region.end - region.begin(), '\xcc'));

    Address place = library.address("trampolines");
    for (const auto& [index, layout] : layouts) {
        const Address counters = library.address("counters") + Address{16} * index;
        const Hooks hooks{.entry = increment(counters),
                          .exit = increment(counters + 8),
                          .open_exit = {.before = Code{'\x50'}, .after = Code{'\x58'}}};
        const auto trampoline = Trampoline::of(map, bias, layout, hooks);
        REQUIRE(place + trampoline.code.size() <= library.address("trampolines") + trampoline_space);
        overwrite(place, trampoline.placed_at(place));
        for (std::size_t i = 0; i < layout.regions.size(); ++i) {
            const Region& region = layout.regions[i];
            const bool hops = region.link == Region::Link::hop;
            const Address site = bias + (hops ? region.landing : region.begin());
            overwrite(site, jump(site, place + trampoline.starts[i]));
            if (hops) overwrite(bias + region.begin(), hop(bias + region.begin(), site));
        }
        place += trampoline.code.size();
    }
}

void note_techniques(const Layout& layout, std::set<std::string>& seen) {
    for (const auto& [address, kind] : layout.points) {
        if (kind == PointKind::loop) seen.insert("loop to the entry");
        if (kind == PointKind::jump_to_ret) seen.insert("way to a return");
    }
    for (const Region& region : layout.regions) {
        if (region.link == Region::Link::hop) seen.insert("short jump");
        for (const Instruction& moved : region.instructions) {
            if (moved.flow == Flow::call) seen.insert("moved call");
            if (moved.flow == Flow::indirect_call) seen.insert("moved indirect call");
            if (moved.flow == Flow::branch) seen.insert("moved branch");
            if (moved.relative) seen.insert("moved operand");
        }
    }
}

} // namespace

TEST_CASE("patched code computes what the original does, and its probes count every entry and return") {
    std::set<std::string> techniques;
    for (unsigned seed = 1; seed <= 12; ++seed) {
        CAPTURE(seed);
        const Outcome counted = LoadedLibrary(Generator(seed, true).library()).run_all(seed);
        const LoadedLibrary library(Generator(seed, false).library());
        const Outcome original = library.run_all(seed);
        REQUIRE(original.results == counted.results);

        const auto map = CodeMap::of(library.module());
        const std::map<unsigned, Layout> layouts = plan_all(*map);
        CHECK(layouts.size() > function_count / 2);
        patch(library, *map, layouts);
        const Outcome patched = library.run_all(seed);

        REQUIRE(patched.results == original.results);
        CHECK(patched.return_addresses == original.return_addresses);
        for (const auto& [function, layout] : layouts) {
            CAPTURE(function);
            const std::size_t entries = std::size_t{2} * function;
            CHECK(patched.counters[entries] == counted.counters[entries]);
            CHECK(patched.counters[entries + 1] == counted.counters[entries + 1]);
            note_techniques(layout, techniques);
        }
    }
    CHECK(techniques == std::set<std::string>{"loop to the entry", "way to a return", "short jump", "moved call",
                                              "moved indirect call", "moved branch", "moved operand"});
}

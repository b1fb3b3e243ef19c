// The files that measured programs are made of, and their code.
#include "common/files.hpp"
#include "platforms/arch/frame_analysis.hpp"
#include "platforms/elf/debug_files.hpp"
#include "platforms/elf/missing_function.hpp"
#include "platforms/runtimes/go/function_table.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace pleat::fuzz {
namespace {

using namespace std::string_literals;

/// Each seed has a function `mix`.
void read_module(std::string_view input) {
    const auto module = Module::open(scratch_file("module", input), go::function_table_of);
    if (!module) fail("it is no ELF file");
    for (const Function& function : module->functions()) {
        require(!module->procedure_name(function).empty());
        const LinkAddress middle = function.address + function.size / 2;
        module->debug_frame_rule(middle);
        if (const auto frame = module->runtime_table() ? module->runtime_table()->frame_at(middle) : std::nullopt)
            require(frame->function.address <= middle);
    }
    why_missing(*module, "absent");
    if (module->find("*mix").empty()) fail("it has no mix");
}

/// tests/fixtures/modules/make builds them.
const Fuzzer modules("modules", read_module, [] {
    Inputs seeds;
    for (const std::string name : {"mini_debug_info", "zstd", "go_table"})
        seeds.push_back(read_whole_file(fixture("modules/" + name), 1 << 20));
    return seeds;
});

/// A byte chooses the position.
void analyse_frame(std::string_view input) {
    const LinkAddress position(std::uint64_t{take_byte(input)});
    const Bytes bytes(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    const arch::CodeReader code = [&](LinkAddress address) { return clipped(bytes, address.value()); };
    constexpr int budget = 2000;
    arch::KnownRules known;
    for (const bool after_call : {false, true})
        if (const auto found = arch::rule_from_return(code, position, after_call, budget, known))
            require(found->rule.cfa.base < dwarf_register::program_counter);
    arch::rule_from_start(code, {.size = static_cast<std::uint32_t>(bytes.size()), .named = true}, position, budget);
    for (const LinkAddress start : arch::likely_starts({.bytes = bytes}, position, position.value()))
        require(start <= position);
}

const Fuzzer frames("frames", analyse_frame, [] {
    // push rbx; mov rbx, rsp; and rsp, -64; dec edi; jnz back; call the ret; mov rsp, rbx; pop rbx; ret
    return Inputs{"\x08\x53\x48\x89\xe3\x48\x83\xe4\xc0\xff\xcf\x75\xfc\xe8\x04\0\0\0\x48\x89\xdc\x5b\xc3"s};
});

void read_name(std::string_view input) {
    for (const Dialect dialect : {Dialect::c, Dialect::fortran}) literal_part(source_name(input, dialect));
    require(input.starts_with(closure_family(input)) && input.starts_with(stem_of(input)));
}

const Fuzzer linker_names("linker_names", read_name, [] {
    return Inputs{"camlDune__exe__Main.$$3e$3e_12", "_ZN1a28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.cold",
                  "__m.s_MOD_f"};
});

} // namespace
} // namespace pleat::fuzz

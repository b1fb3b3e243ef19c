#include "platforms/x86_64/returning_calls.hpp"

#include "platforms/elf/elf_file.hpp"
#include "platforms/x86_64/function_code.hpp"

#include <algorithm>

namespace pleat::x86 {
namespace {

constexpr std::size_t largest_callee = 4096;
constexpr int deepest_tail_call = 3;

/// Another module's code cannot be seen, so these go by the declarations of the C, C++ and Fortran libraries.
bool is_declared_noreturn(std::string_view name) {
    static constexpr std::string_view names[] = {"abort",
                                                 "exit",
                                                 "_exit",
                                                 "_Exit",
                                                 "quick_exit",
                                                 "err",
                                                 "verr",
                                                 "errx",
                                                 "verrx",
                                                 "longjmp",
                                                 "_longjmp",
                                                 "siglongjmp",
                                                 "__longjmp_chk",
                                                 "pthread_exit",
                                                 "thrd_exit",
                                                 "__pthread_unwind_next",
                                                 "__assert_fail",
                                                 "__assert_perror_fail",
                                                 "__stack_chk_fail",
                                                 "_Unwind_Resume",
                                                 "__cxa_throw",
                                                 "__cxa_rethrow",
                                                 "__cxa_bad_cast",
                                                 "__cxa_bad_typeid",
                                                 "__cxa_throw_bad_array_new_length",
                                                 "_ZSt9terminatev",
                                                 "_gfortran_runtime_error",
                                                 "_gfortran_runtime_error_at",
                                                 "_gfortran_os_error_at",
                                                 "_gfortran_stop_string",
                                                 "_gfortran_stop_numeric"};
    return std::ranges::count(names, name) > 0 || (name.starts_with("_ZSt") && name.find("__throw_") != name.npos);
}

} // namespace

bool ReturningCalls::may_return(Offset callee, int depth) {
    if (const auto known = known_.find(callee); known != known_.end()) return known->second;
    const Function* const function = module_.function_at(callee);
    if (!function || depth > deepest_tail_call) return true;
    const bool returns = function->role == Function::Role::stub
                             ? stub_may_return(callee)
                             : function->size > largest_callee || has_way_out(*function, depth);
    return known_[callee] = returns;
}

bool ReturningCalls::has_way_out(const Function& function, int depth) {
    bool runs_on = true;
    for (const Instruction& instruction : instructions_of(module_, function)) {
        if (instruction.flow == Flow::ret || instruction.flow == Flow::indirect_jump || instruction.flow == Flow::data)
            return true;
        const bool leaves = instruction.is_direct_jump() && !contains(function, instruction.target);
        if (leaves && may_return(instruction.target, depth + 1)) return true;
        if (!instruction.padding) runs_on = instruction.falls_through() && !instruction.is_call();
    }
    return runs_on;
}

bool ReturningCalls::stub_may_return(Offset stub) const {
    const auto slot = slot_of_stub(module_, stub);
    if (!slot) return true;
    const auto bytes_of = [&](std::string_view name) {
        const Section* const section = module_.elf().section(name);
        return section ? section->bytes : Bytes();
    };
    const auto relocations = records<Elf64_Rela>(bytes_of(".rela.plt"));
    const auto found = std::ranges::lower_bound(relocations, *slot, {}, &Elf64_Rela::r_offset);
    if (found == relocations.end() || found->r_offset != *slot) return true;
    const SymbolTable imports{records<Elf64_Sym>(bytes_of(".dynsym")), bytes_of(".dynstr")};
    const std::size_t index = ELF64_R_SYM(found->r_info);
    return index >= imports.symbols.size() || !is_declared_noreturn(imports.name(imports.symbols[index]));
}

} // namespace pleat::x86

#include "platforms/elf/missing_function.hpp"

#include "common/fiber.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr Nanos longest_search = 2 * second;
constexpr int deepest_scope = 16;

/// Without its scopes and template arguments.
std::string_view plain_name(std::string_view name) {
    if (!name.starts_with('<')) name = name.substr(0, name.find('<'));
    return name.substr(name.find_last_of(":.") + 1);
}

bool has_inlined(Dwarf_Die& scope, std::string_view wanted, int depth) {
    Dwarf_Die die;
    if (depth > deepest_scope || dwarf_child(&scope, &die) != 0) return false;
    do {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_inline)) {
            const char* const name = dwarf_diename(&die);
            if (name && plain_name(name) == wanted) return true;
        }
        const bool is_scope = tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type;
        if (is_scope && has_inlined(die, wanted, depth + 1)) return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

bool has_inlined(Dwarf* shared, std::string_view function) {
    // A handle serves one thread.
    const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
        dwarf_begin_elf(dwarf_getelf(shared), DWARF_C_READ, nullptr), dwarf_end);
    const Nanos deadline = now() + longest_search;
    Dwarf_Die unit, split;
    std::uint8_t type = 0;
    for (Dwarf_CU* next = nullptr;
         now() < deadline && dwarf_get_units(dwarf.get(), next, &next, nullptr, &type, &unit, &split) == 0;) {
        Dwarf_Die& top = type == DW_UT_skeleton ? split : unit;
        if (top.addr && has_inlined(top, plain_name(function), 0)) return true;
    }
    return false;
}

} // namespace

std::string why_missing(const Module& module, const std::string& function) {
    bool has_dwarf = false, is_inlined = false;
    in_background([&] {
        has_dwarf = module.dwarf() != nullptr;
        is_inlined = has_dwarf && has_inlined(module.dwarf(), function);
    });
    if (is_inlined)
        return fmt::format("{0} is inlined wherever {1} uses it, so it has no calls to count or time. Samples give its "
                           "cpu_inclusive. To count it, build it with __attribute__((noinline)) or its language's like",
                           function, module.name());
    if (module.is_stripped())
        return fmt::format("{} is stripped, so only the functions that it exports have names. Install its debug "
                           "symbols, or set DEBUGINFOD_URLS",
                           module.name());
    if (has_dwarf) return {};
    return fmt::format(
        "{} has no debug information, which would tell whether the compiler has inlined it: build with -g",
        module.name());
}

} // namespace pleat

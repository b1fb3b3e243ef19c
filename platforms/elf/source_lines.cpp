#include "platforms/elf/source_lines.hpp"

#include "platforms/elf/names.hpp"

#include <algorithm>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr int deepest_scope = 200;

std::string place_of(const char* file, Dwarf_Word line) {
    if (!file || line == 0) return {};
    const std::string_view path = file;
    return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), line);
}

/// Not every compiler writes the index that dwarf_addrdie needs.
bool find_unit(Dwarf* dwarf, Dwarf_Addr address, Dwarf_Die& unit) {
    if (dwarf_addrdie(dwarf, address, &unit)) return true;
    for (Dwarf_CU* next = nullptr; dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;)
        if (dwarf_haspc(&unit, address) > 0) return true;
    return false;
}

/// The outermost first.
void gather_inlined(Dwarf_Die& scope, Dwarf_Addr address, int depth, std::vector<Dwarf_Die>& calls) {
    Dwarf_Die child;
    if (depth > deepest_scope || dwarf_child(&scope, &child) != 0) return;
    do {
        const int tag = dwarf_tag(&child);
        const bool holds = dwarf_haspc(&child, address) > 0;
        if (holds && tag == DW_TAG_inlined_subroutine) calls.push_back(child);
        if (holds || tag == DW_TAG_namespace || tag == DW_TAG_module) gather_inlined(child, address, depth + 1, calls);
        if (holds) return;
    } while (dwarf_siblingof(&child, &child) == 0);
}

std::string name_of(Dwarf_Die& call) {
    Dwarf_Attribute attribute;
    if (const char* linker_name = dwarf_formstring(dwarf_attr_integrate(&call, DW_AT_linkage_name, &attribute)))
        return source_name(linker_name, Dialect::fortran);
    const char* const name = dwarf_diename(&call);
    return name ? name : "?";
}

} // namespace

std::vector<SourceLine> source_lines(const Module& module, LinkAddress linked) {
    const Dwarf_Addr address = linked.value();
    std::vector<SourceLine> lines(1);
    Dwarf_Die unit;
    if (!module.dwarf() || !find_unit(module.dwarf(), address, unit)) return lines;
    int number = 0;
    if (Dwarf_Line* const line = dwarf_getsrc_die(&unit, address); line && dwarf_lineno(line, &number) == 0)
        lines.back().place = place_of(dwarf_linesrc(line, nullptr, nullptr), static_cast<Dwarf_Word>(number));

    std::vector<Dwarf_Die> calls;
    gather_inlined(unit, address, 0, calls);
    std::ranges::reverse(calls);
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    for (Dwarf_Die& call : calls) {
        Dwarf_Attribute attribute;
        Dwarf_Word file = 0, line = 0;
        dwarf_formudata(dwarf_attr(&call, DW_AT_call_file, &attribute), &file);
        dwarf_formudata(dwarf_attr(&call, DW_AT_call_line, &attribute), &line);
        lines.back().inlined = name_of(call);
        lines.push_back({{}, place_of(dwarf_filesrc(files, file, nullptr, nullptr), line)});
    }
    return lines;
}

} // namespace pleat

#include "platforms/elf/inlined_calls.hpp"

#include "platforms/elf/names.hpp"

#include <algorithm>
#include <dwarf.h>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr int deepest_scope = 200;
constexpr int most_references = 16;
constexpr std::size_t longest_name = 8192;
constexpr std::size_t bytes_for_entry = 16;
constexpr std::size_t bytes_for_range = 128;

void each_child_of(Dwarf_Die& parent, const auto& visit) {
    Dwarf_Die child;
    for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) visit(child);
}

std::uint32_t number_in(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
    return static_cast<std::uint32_t>(number);
}

bool is_class(int tag) { return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type; }

/// The entry that stands where the source declares the function.
Dwarf_Die declaration_of(Dwarf_Die entry) {
    for (int step = 0; step < most_references; ++step) {
        Dwarf_Attribute attribute;
        Dwarf_Die earlier;
        if (!dwarf_attr(&entry, DW_AT_abstract_origin, &attribute) &&
            !dwarf_attr(&entry, DW_AT_specification, &attribute))
            break;
        if (!dwarf_formref_die(&attribute, &earlier)) break;
        entry = earlier;
    }
    return entry;
}

/// The entries around one, the outermost first and without the unit. Children lie between their parent and its sibling.
std::vector<Dwarf_Die> scopes_of(Dwarf_Die& entry) {
    std::vector<Dwarf_Die> scopes;
    Dwarf_Die scope;
    if (!dwarf_diecu(&entry, &scope, nullptr, nullptr)) return scopes;
    while (scopes.size() < deepest_scope) {
        Dwarf_Die next;
        if (dwarf_child(&scope, &next) != 0) break;
        do scope = next;
        while (dwarf_siblingof(&next, &next) == 0 && next.addr <= entry.addr);
        if (scope.addr == entry.addr) break;
        scopes.push_back(scope);
    }
    return scopes;
}

bool is_in_cpp(Dwarf_Die& entry) {
    Dwarf_Die unit;
    const int language = dwarf_diecu(&entry, &unit, nullptr, nullptr) ? dwarf_srclang(&unit) : 0;
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

std::string function_name(Dwarf_Die& function, int depth);

/// The name of a scope with `::`, added to those of the scopes around it.
std::string with_scope(const std::string& outer, Dwarf_Die& scope, int depth) {
    const int tag = dwarf_tag(&scope);
    const char* const name = dwarf_diename(&scope);
    if (tag == DW_TAG_subprogram) return is_in_cpp(scope) ? function_name(scope, depth + 1) + "::" : "";
    if (tag == DW_TAG_namespace && !name) return outer + "(anonymous namespace)::";
    // The debug information does not number lambdas as their symbols do, so the line tells them apart.
    if (is_class(tag) && !name)
        return fmt::format("{}{{lambda at line {}}}::", outer, number_in(scope, DW_AT_decl_line));
    const bool is_named = name && (is_class(tag) || tag == DW_TAG_namespace || tag == DW_TAG_module);
    return is_named ? outer + name + "::" : outer;
}

/// Compilers give no linker name to a function that other units cannot call.
std::string function_name(Dwarf_Die& function, int depth) {
    Dwarf_Attribute attribute;
    for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
        const char* const linker_name = dwarf_formstring(dwarf_attr_integrate(&function, kind, &attribute));
        if (!linker_name) continue;
        const std::string name = source_name(linker_name, Dialect::fortran);
        int line = 0;
        const bool is_closure = name.ends_with("{{closure}}") && dwarf_decl_line(&function, &line) == 0;
        return is_closure ? fmt::format("{} at line {}", name, line) : name;
    }
    Dwarf_Die declaration = declaration_of(function);
    std::vector<Dwarf_Die> scopes = depth < most_references ? scopes_of(declaration) : std::vector<Dwarf_Die>();
    // A function's name has its own scopes.
    const auto is_function = [](Dwarf_Die& scope) { return dwarf_tag(&scope) == DW_TAG_subprogram; };
    const auto inner = std::find_if(scopes.rbegin(), scopes.rend(), is_function);
    if (inner != scopes.rend()) scopes.erase(scopes.begin(), inner.base() - 1);
    std::string name;
    for (Dwarf_Die& scope : scopes) name = with_scope(name, scope, depth).substr(0, longest_name);
    const char* const own = dwarf_diename(&function);
    return (name + (own && *own ? own : "(unnamed)")).substr(0, longest_name);
}

} // namespace

InlinedCalls::InlinedCalls(Dwarf_Die unit) { find_functions(unit, 0); }

// Methods lie in classes, and lambdas, OpenMP regions and Fortran's contained procedures in other functions.
void InlinedCalls::find_functions(Dwarf_Die& scope, int depth) {
    if (depth > deepest_scope) return;
    each_child_of(scope, [&](Dwarf_Die& child) {
        const int tag = dwarf_tag(&child);
        bytes_used_ += bytes_for_entry;
        if (tag == DW_TAG_subprogram) {
            each_range(child, [&](LinkAddress begin, LinkAddress end) {
                functions_.insert({begin, {end, child}});
                bytes_used_ += bytes_for_range;
            });
        }
        if (is_class(tag) || tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_lexical_block)
            find_functions(child, depth + 1);
    });
}

void InlinedCalls::find_calls(Dwarf_Die& scope, const Call* caller, int depth, CallsByAddress& calls) {
    if (depth > deepest_scope) return;
    each_child_of(scope, [&](Dwarf_Die& child) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            find_calls(child, caller, depth + 1, calls);
        if (tag != DW_TAG_inlined_subroutine) return;
        const Call& call = calls_.emplace_back(
            Call{caller, child, number_in(child, DW_AT_call_file), number_in(child, DW_AT_call_line)});
        bytes_used_ += sizeof call;
        each_range(child, [&](LinkAddress begin, LinkAddress end) {
            const auto after = calls.try_emplace(end, std::prev(calls.upper_bound(end))->second).first;
            calls.erase(calls.lower_bound(begin), after);
            calls[begin] = &call;
            bytes_used_ += bytes_for_range;
        });
        find_calls(child, &call, depth + 1, calls);
    });
}

const InlinedCalls::Call* InlinedCalls::at(LinkAddress address) {
    const auto after = functions_.upper_bound(address);
    if (after == functions_.begin() || address >= std::prev(after)->second.end) return nullptr;
    Dwarf_Die& function = std::prev(after)->second.function;
    CallsByAddress& calls = read_[function.addr];
    if (calls.empty()) {
        calls[LinkAddress()] = nullptr;
        find_calls(function, nullptr, 0, calls);
    }
    return std::prev(calls.upper_bound(address))->second;
}

const std::string& InlinedCalls::name_of(const Call& call) {
    Dwarf_Die entry = call.entry;
    if (call.name.empty()) call.name = function_name(entry, 0);
    return call.name;
}

} // namespace pleat

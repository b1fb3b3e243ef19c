#include "platforms/linux/watching/variable.hpp"

#include "common/text/nearest.hpp"
#include "common/text/text.hpp"
#include "platforms/linux/watching/variable_part.hpp"

#include <cstring>
#include <map>

namespace pleat {
namespace {

/// For each, the shortest that tells it from the others.
std::vector<std::string> distinct_names(const std::map<Address, Declaration>& places) {
    const auto with_path = [](const Declaration& one) { return one.file + "::" + one.name; };
    const auto with_file = [](const Declaration& one) {
        return fmt::format("{}::{}", basename(one.file.c_str()), one.name);
    };
    std::map<std::string, int> by_path, by_file;
    for (const auto& [address, one] : places) {
        ++by_path[with_path(one)];
        ++by_file[with_file(one)];
    }
    std::vector<std::string> names;
    for (const auto& [address, one] : places) {
        if (one.file.empty() || by_path[with_path(one)] > 1)
            names.push_back(fmt::format("{} at {:#x}", one.name, address));
        else
            names.push_back(by_file[with_file(one)] == 1 ? with_file(one) : with_path(one));
    }
    return names;
}

Declaration choose(std::vector<Declaration> found, const std::string& wanted) {
    const auto without_address = [](const Declaration& declaration) { return declaration.address == 0; };
    if (std::ranges::all_of(found, without_address)) fail("{} {}", found.front().name, found.front().problem);
    std::erase_if(found, without_address);
    if (std::ranges::count(found, wanted, &Declaration::name) > 0)
        std::erase_if(found, [&](const Declaration& declaration) { return declaration.name != wanted; });

    // Of one variable's declarations, the definition comes with the fullest type.
    std::map<Address, Declaration> places;
    for (Declaration& declaration : found) {
        Dwarf_Word size = 0;
        if (!places.contains(declaration.address) ||
            (declaration.type && dwarf_aggregate_size(&*declaration.type, &size) == 0))
            places[declaration.address] = declaration;
    }
    if (places.size() == 1) return places.begin()->second;
    fail("{} is ambiguous. Did you mean {}?", wanted, some_of(distinct_names(places)));
}

/// The executable comes first, and a library's debug information is read only if it is likely to have the name.
Declaration find_declaration(const Process& process, const std::string& wanted, bool by_symbol) {
    std::vector<LoadedModule> modules = process.space.modules();
    std::ranges::stable_partition(modules, &LoadedModule::executable);
    std::vector<std::string> own_names;
    std::optional<Declaration> without_address;
    const char* remedy = "";
    for (const LoadedModule& loaded : modules) {
        if (loaded.executable) loaded.module->await_debug_file();
        Declarations symbols = search_symbols(loaded, wanted);
        if (by_symbol && !symbols.matching.empty()) return choose(symbols.matching, wanted);
        Declarations described;
        if (loaded.executable || !symbols.matching.empty() || loaded.module->has_section(".debug_info"))
            described = search_debug_information(process.space, loaded, wanted);
        if (std::ranges::any_of(described.matching, &Declaration::address)) return choose(described.matching, wanted);
        if (!symbols.matching.empty()) return choose(symbols.matching, wanted);
        if (!loaded.executable) continue;
        const bool has_debug_information = loaded.module->dwarf() != nullptr;
        if (!has_debug_information)
            remedy = " It has no debug information: build with -g, or write symbol+offset:type.";
        if (described.lacks_split_units)
            remedy = " Some of its .dwo files are not where the compiler wrote them: put them there, uncompressed, or "
                     "write symbol+offset:type.";
        own_names = has_debug_information && !described.lacks_split_units ? described.other_names : symbols.other_names;
        if (!described.matching.empty()) without_address = described.matching.front();
    }
    const std::string hint = did_you_mean(wanted, own_names);
    if (without_address)
        fail("{} {}{}{}", without_address->name, without_address->problem, hint.empty() ? "" : ". ", hint);
    throw UnknownVariable(fmt::format("there is no variable {}.{}{}{}", wanted, hint.empty() ? "" : " ", hint, remedy),
                          !hint.empty());
}

/// The colon that is not one of a pair.
std::size_t type_separator(const std::string& text) {
    const std::size_t colon = text.rfind(':');
    return colon != text.npos && colon > 0 && text[colon - 1] != ':' ? colon : text.npos;
}

Variable find_by_symbol(const Process& process, const std::string& text) {
    const std::size_t colon = type_separator(text), plus = text.rfind('+', colon);
    if (colon == text.npos) fail("{0} needs a type, as in {0}:int", text);
    Variable variable{.name = text.substr(0, colon), .element = ValueType::named(text.substr(colon + 1))};
    if (plus != text.npos) variable.address = static_cast<Address>(parse_integer(variable.name.substr(plus + 1)));
    const std::string symbol(trimmed(variable.name.substr(0, plus)));
    const Declaration base = symbol.starts_with("0x")
                                 ? Declaration{.address = static_cast<Address>(parse_integer(symbol))}
                                 : find_declaration(process, symbol, true);
    variable.address += base.address;
    variable.per_thread = base.per_thread;
    variable.size = variable.element.size;
    return variable;
}

Variable find_by_name(const Process& process, std::string text) {
    if (const std::size_t slash = text.find('/', 1);
        text.starts_with('/') && slash != text.npos && text.find("::") == text.npos) // Fortran's /block/name
        text = fmt::format("{}::{}", trimmed(text.substr(1, slash - 1)), trimmed(text.substr(slash + 1)));
    const std::size_t scope = text.rfind("::");
    const std::size_t root_end = std::min(text.find_first_of(".%[(-", scope == text.npos ? 0 : scope), text.size());
    const Declaration root = find_declaration(process, std::string(trimmed(text.substr(0, root_end))), false);
    if (!root.type && root_end == text.size())
        return {.name = root.name,
                .address = root.address,
                .size = root.size,
                .element = ValueType::integer(root.size),
                .per_thread = root.per_thread};
    return part_of(process, root, std::string_view(text).substr(root_end));
}

} // namespace

Variable Variable::find(const Process& process, const std::string& text) {
    const std::string typed(trimmed(text));
    const bool by_symbol = type_separator(typed) != typed.npos || typed.find('+') != typed.npos;
    Variable variable = by_symbol ? find_by_symbol(process, typed) : find_by_name(process, typed);
    if (variable.size == 0) fail("the size of {0} is not known; write {0}+offset:type", variable.name);
    if (variable.size > largest)
        fail("{} has {} bytes, and at most {} can be watched; name an element", variable.name, variable.size, largest);
    std::vector<std::uint8_t> bytes(variable.size);
    if (!variable.per_thread && process.read(variable.address, bytes) != bytes.size())
        fail("there is no memory at {}, {:#x}", variable.name, variable.address);
    return variable;
}

std::string Variable::name_of_element(std::size_t offset) const {
    if (size == element.size && !first_index) return name;
    if (!first_index) return fmt::format("{}+{}", name, offset);
    const std::int64_t index = *first_index + static_cast<std::int64_t>(offset / element.size);
    return fortran ? fmt::format("{}({})", name, index) : fmt::format("{}[{}]", name, index);
}

} // namespace pleat

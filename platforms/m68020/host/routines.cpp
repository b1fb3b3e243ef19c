#include "platforms/m68020/host/routines.hpp"

#include "platforms/elf/names.hpp"

#include <algorithm>
#include <fnmatch.h>
#include <set>
#include <tuple>

namespace pleat::m68020 {

Routines::Routines(std::vector<Symbol> symbols) {
    std::ranges::sort(symbols, {}, [](const Symbol& symbol) {
        const std::string_view name = symbol.linker_name;
        return std::tuple(symbol.address, obscurity(name), name.size(), name);
    });
    for (Symbol& symbol : symbols) {
        if (routines_.empty() || routines_.back().address != symbol.address) {
            if (!routines_.empty()) routines_.back().end = std::min(routines_.back().end, symbol.address);
            const bool is_entry = role_of(symbol.linker_name, Dialect::c) == Function::Role::entry;
            routines_.push_back({symbol.address, symbol.end, source_name(symbol.linker_name, Dialect::c), is_entry});
        }
        routines_.back().aliases.push_back(std::move(symbol.linker_name));
    }
}

const Routine* Routines::at(u32 address) const {
    const auto after = std::ranges::upper_bound(routines_, address, {}, &Routine::address);
    return after != routines_.begin() && address < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

std::vector<const Routine*> Routines::find(const std::string& pattern) const {
    std::vector<const Routine*> found;
    const auto search = [&](const auto& fits) {
        for (const Routine& routine : routines_)
            if (fits(routine)) found.push_back(&routine);
        return !found.empty();
    };
    std::ignore =
        search([&](const Routine& routine) { return routine.name == pattern; }) ||
        search([&](const Routine& routine) { return std::ranges::count(routine.aliases, pattern) > 0; }) ||
        search([&](const Routine& routine) { return fnmatch(pattern.c_str(), routine.name.c_str(), 0) == 0; });
    return found;
}

std::vector<std::string> Routines::names() const {
    std::set<std::string> names;
    for (const Routine& routine : routines_) names.insert(routine.name);
    return {names.begin(), names.end()};
}

} // namespace pleat::m68020

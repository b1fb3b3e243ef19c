#include "tclVisi/names.hpp"

#include "common/model/code_hierarchies.hpp"
#include "common/text/text.hpp"

#include <algorithm>

namespace pleat::dg {

std::string short_name(const visi::Resource& resource, const Hierarchies& declared) {
    const auto& [machine, process, procedure, further] = resource.focus;
    std::string name;
    const auto add = [&](std::string_view word) { name.append(name.empty() ? "" : " · ").append(word); };
    for (const auto& [name_of_hierarchy, path] : further) {
        const Hierarchy* const hierarchy = declared.find(name_of_hierarchy);
        if (!hierarchy || !hierarchy->of_files || path.front() == each_child) {
            std::for_each(path.rbegin(), path.rend(), add);
            continue;
        }
        const std::size_t slash = path.front().rfind('/');
        add(path.front().substr(slash + 1) + (path.size() > 1 ? ":" + path.back() : ""));
        if (slash != std::string::npos && slash > 0) add(path.front().substr(0, slash));
    }
    std::for_each(procedure.rbegin(), procedure.rend(), add);
    if (process.size() > 1) add(process.back());
    if (resource.rank) add("rank " + std::to_string(*resource.rank));
    if (!process.empty()) add(process.front());
    std::for_each(machine.begin(), machine.end(), add);
    return name.empty() ? "whole program" : name;
}

// Each number is preceded by its length, so that a longer one sorts later.
std::string dictionary_key(std::string_view name) {
    const auto is_digit = [](char character) { return character >= '0' && character <= '9'; };
    std::string key;
    for (auto at = name.begin(); at != name.end();) {
        const auto number = std::find_if(at, name.end(), is_digit);
        key.append(at, number);
        at = std::find_if_not(number, name.end(), is_digit);
        if (at != number)
            key.append({'0', static_cast<char>(std::min<std::ptrdiff_t>(at - number, '0'))}).append(number, at);
    }
    return lower_case(key);
}

} // namespace pleat::dg

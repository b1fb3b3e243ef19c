#include "frontend/store/lasting_names.hpp"

#include <fmt/core.h>

namespace pleat {

std::unordered_map<NodeId, std::string> lasting_task_names(const Resources& resources) {
    std::unordered_map<NodeId, std::string> names;
    for (std::vector<NodeId> parents{root::process}; !parents.empty();) {
        std::vector<NodeId> tasks;
        for (const auto& [name, task] : resources[parents.back()].children) tasks.push_back(task);
        parents.pop_back();
        std::ranges::sort(
            tasks, {}, [&](NodeId task) { return std::pair(resources[task].life.begin, resources[task].system_id); });
        std::map<std::string, int> seen;
        for (const NodeId task : tasks) {
            const Node& node = resources[task];
            const std::string name = node.parent != root::process ? node.name.substr(0, node.name.rfind(':'))
                                     : node.rank >= 0             ? fmt::format("rank {}", node.rank)
                                                                  : resources.program_name(task);
            const int count = ++seen[name];
            names[task] = count == 1 ? name : fmt::format("{} #{}", name, count);
            parents.push_back(task);
        }
    }
    return names;
}

Path resolve_lasting_names(const Resources& resources, Path tasks) {
    if (tasks.empty() || tasks.front() == each_child) return tasks;
    const auto names = lasting_task_names(resources);
    NodeId parent = root::process;
    for (std::string& name : tasks) {
        const auto& children = resources[parent].children;
        auto child = children.find(name);
        if (child == children.end())
            child = std::ranges::find(children, name, [&](const auto& one) { return names.at(one.second); });
        if (child == children.end()) break;
        name = child->first;
        parent = child->second;
    }
    return tasks;
}

} // namespace pleat

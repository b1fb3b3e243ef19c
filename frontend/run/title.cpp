#include "frontend/run/title.hpp"

#include "common/text/text.hpp"

namespace pleat {
namespace {

std::string as_typed(std::vector<std::string> command) {
    for (std::string& word : command) word = shell_quoted(word);
    return joined(command, " ");
}

} // namespace

std::string title_of(const RunOptions& options) {
    std::vector<std::string> parts;
    for (const auto& command : options.programs) parts.push_back(as_typed(command));
    std::map<std::string, std::vector<std::string>> hosts_of;
    for (const auto& [host, command] : options.remote_programs) hosts_of[as_typed(command)].push_back(host);
    for (const auto& [command, hosts] : hosts_of) parts.push_back(command + " on " + listed(hosts));
    parts.insert(parts.end(), options.targets.begin(), options.targets.end());
    if (const auto& agent = options.agent)
        parts.push_back(agent->command.empty() ? agent->task + " on " + agent->agent : as_typed(agent->command));
    return joined(parts, ", ").substr(0, WIRE_MAX_TEXT);
}

std::string title_after_attaching(const Store& store) {
    const auto first = store.resources.first_process();
    if (!first) return store.title();
    const Node& process = store.resources[*first];
    if (store.resources[root::process].children.size() == 1) return process.name;
    return store.title() == std::to_string(process.system_id) ? process.name + " and its descendants" : store.title();
}

} // namespace pleat

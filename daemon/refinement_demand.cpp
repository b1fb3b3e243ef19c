#include "daemon/refinement_demand.hpp"

#include <set>

namespace pleat {
namespace {

std::pair<MetricId, bool> key_of(const Request& request) {
    return {request.metric, !request.focus.procedure.empty() || !request.function.empty()};
}

/// The nodes of one hierarchy and depth that are among these, or above them.
std::set<Path> nodes_at(const std::string& hierarchy, std::size_t depth, std::span<const RefinementId> nodes,
                        const ResourceTable& resources) {
    std::set<Path> found;
    for (const RefinementId id : nodes) {
        const Refinement& refinement = resources.refinement(id);
        const auto node = refinement.find(hierarchy);
        if (node == refinement.end() || node->second.size() < depth) continue;
        found.emplace(node->second.begin(), node->second.begin() + static_cast<std::ptrdiff_t>(depth));
    }
    return found;
}

} // namespace

RefinementDemand::Depths RefinementDemand::depths_of(const Request& request) {
    Depths depths;
    for (const auto& [hierarchy, path] : request.focus.further) depths[hierarchy] = path.size();
    return depths;
}

void RefinementDemand::add(const Request& request) {
    if (!request.focus.further.empty()) ++requests_[key_of(request)][depths_of(request)];
}

void RefinementDemand::remove(const Request& request) {
    if (request.focus.further.empty()) return;
    std::map<Depths, int>& counts = requests_[key_of(request)];
    --counts[depths_of(request)];
    std::erase_if(counts, [](const auto& count) { return count.second <= 0; });
}

std::vector<RefinementId> RefinementDemand::wanted(MetricId metric, bool by_procedure,
                                                   std::span<const RefinementId> nodes,
                                                   ResourceTable& resources) const {
    std::vector<RefinementId> ids;
    const auto asked = requests_.find({metric, by_procedure});
    if (asked == requests_.end()) return ids;
    for (const auto& [depths, count] : asked->second) {
        std::vector<Refinement> combinations(1);
        for (const auto& [hierarchy, depth] : depths) {
            const std::vector<Refinement> shorter = std::exchange(combinations, {});
            for (const Path& path : nodes_at(hierarchy, depth, nodes, resources))
                for (const Refinement& begun : shorter) combinations.emplace_back(begun)[hierarchy] = path;
        }
        for (Refinement& combination : combinations) ids.push_back(resources.number_refinement(std::move(combination)));
    }
    return ids;
}

} // namespace pleat

#include "daemon/resource_table.hpp"

#include "common/error.hpp"

namespace pleat {
namespace {

void bound_names(Path& path) {
    for (std::string& node : path)
        if (node.size() > WIRE_MAX_NAME) node = bounded(node);
}

} // namespace

ResourceTable::ResourceTable(Outbox& outbox) : outbox_(outbox) {
    procedures_.number({});
    refinements_.number({});
}

ProcedureId ResourceTable::number_procedure(Path path) {
    bound_names(path);
    return procedures_.number(std::move(path));
}

void ResourceTable::declare(const Hierarchy& hierarchy) {
    if (hierarchies_.declare(hierarchy)) outbox_.put({DAEMON_HIERARCHY, {.hierarchy = wire::to_wire(hierarchy)}});
}

RefinementId ResourceTable::number_refinement(Refinement nodes) {
    std::erase_if(nodes, [](const auto& node) { return node.second.empty(); });
    for (auto& [name, path] : nodes) {
        const Hierarchy* const hierarchy = hierarchies_.find(name);
        if (!hierarchy || hierarchy->name != name) fail("a source has not declared its hierarchy {}", name);
        if (path.size() > (hierarchy->flat ? 1 : WIRE_MAX_DEPTH)) fail("a node of {} is nested too deep", name);
        bound_names(path);
    }
    const RefinementId next = refinements_.size();
    const RefinementId id = refinements_.number(std::move(nodes));
    if (id == next) outbox_.put({DAEMON_NODES, {.nodes = wire::to_wire(refinements_[id])}});
    return id;
}

} // namespace pleat

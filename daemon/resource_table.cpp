#include "daemon/resource_table.hpp"

#include "common/error.hpp"

#include <algorithm>

namespace pleat {
namespace {

/// A program can make and load new libraries for ever.
constexpr std::size_t max_library_files = 16384;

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

void ResourceTable::set_kind(ProcedureId procedure, CodeKind kind) { given_kinds_.try_emplace(procedure, kind); }

void ResourceTable::announce(ProcedureId procedure) {
    announced_.resize(procedures_.size());
    if (!machine_ || procedure == any_procedure || announced_[procedure]) return;
    announced_[procedure] = true;
    const Path& path = procedures_[procedure];
    const auto given = given_kinds_.find(procedure);
    CodeKind kind = given != given_kinds_.end() ? given->second : machine_->code_kind(name_of(path));
    const bool is_inlined = procedure < seen_inlined_.size() && seen_inlined_[procedure] && !seen_with_code_[procedure];
    if (is_inlined && kind.form == CodeKind::Form::native) kind.form = CodeKind::Form::inlined;
    outbox_.put({DAEMON_FRAME, {.frame = {procedure, wire::to_wire(path), kind.pack()}}});
}

void ResourceTable::note_frame(ProcedureId frame) {
    for (std::vector<bool>* const flags : {&announced_, &seen_inlined_, &seen_with_code_})
        flags->resize(procedures_.size());
    const ProcedureId procedure = frame & ~inlined_frame;
    if (frame & inlined_frame) {
        seen_inlined_[procedure] = true;
    } else if (!seen_with_code_[procedure]) {
        seen_with_code_[procedure] = true;
        if (seen_inlined_[procedure]) announced_[procedure] = false;
    }
}

void ResourceTable::announce_library(const std::string& name, const std::string& file) {
    if (library_files_.size() == max_library_files) return;
    library_files_.try_emplace(name, file);
    announce(number_procedure({name}));
}

CodeName ResourceTable::name_of(const Path& path) const {
    const auto library = library_files_.find(path.front());
    const bool is_known = library != library_files_.end();
    const std::string_view file = is_known ? std::string_view(library->second) : "";
    if (path.size() > 1) return {path.front(), file, path.back()};
    return is_known ? CodeName{path.front(), file} : CodeName{.function = path.front()};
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
        if (hierarchy->sampled && path.front() == unknown_node && std::ranges::count(partial_hierarchies_, name) == 0)
            partial_hierarchies_.push_back(name);
    }
    const RefinementId next = refinements_.size();
    const RefinementId id = refinements_.number(std::move(nodes));
    if (id == next) outbox_.put({DAEMON_NODES, {.nodes = wire::to_wire(refinements_[id])}});
    return id;
}

bool ResourceTable::is_partial(RefinementId id) const {
    return std::ranges::any_of(partial_hierarchies_,
                               [&](const std::string& name) { return refinements_[id].contains(name); });
}

} // namespace pleat

#include "frontend/recording/inferred_kinds.hpp"

#include "platforms/runtimes/names/code_kinds.hpp"
#include "platforms/runtimes/names/launchers.hpp"

namespace pleat::recording {
namespace {

std::string_view file_of(const Store& store, const std::string& library) {
    const auto module = store.modules().lower_bound({library});
    return module != store.modules().end() && module->name == library ? std::string_view(module->file) : "";
}

} // namespace

void infer_kinds(Store& store) {
    const Resources& resources = store.resources;
    for (const auto& [name, id] : resources[root::procedure].children) {
        const Node& node = resources[id];
        if (!node.library && node.children.empty()) {
            store.set_code_kind(id, code_kind_of({.function = name}));
            continue;
        }
        const std::string_view file = file_of(store, node.name);
        store.set_code_kind(id, code_kind_of({name, file}));
        for (const auto& [function, child] : node.children)
            store.set_code_kind(child, code_kind_of({name, file, function}));
    }
    for (const auto& [name, id] : resources[root::process].children) {
        NodeFacts facts = resources[id];
        facts.role = role_of_program(resources.program_name(id));
        store.describe_node(id, facts);
    }
}

} // namespace pleat::recording

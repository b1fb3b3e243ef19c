#include "platforms/linux/probes/selection.hpp"

#include "common/fiber.hpp"
#include "platforms/arch/registers.hpp"

namespace pleat {
namespace {

/// Modules that no process maps any more, kept because the next process will likely map them again.
constexpr std::size_t spare_modules = 64;

} // namespace

bool starts_within_frame(arch::CodeMap& map, const Function& function) {
    if (map.code(function).open_exits.empty()) return false;
    const auto rule = map.module().frame_rule(function.address);
    return rule && rule->cfa.base == dwarf_register::stack_pointer &&
           rule->cfa.offset > static_cast<std::int32_t>(arch::pushed_by_call);
}

Selection::Known& Selection::known(const LoadedModule& loaded) {
    Known& entry = modules_[loaded.module.get()];
    entry.last_use = ++uses_;
    if (entry.map) return entry;
    entry.map = arch::CodeMap::of(loaded.module);
    std::vector<std::pair<std::uint64_t, const Module*>> spares;
    for (const auto& [module, other] : modules_)
        if (other.map.use_count() == 1) spares.emplace_back(other.last_use, module);
    if (spares.size() > spare_modules) modules_.erase(std::ranges::min(spares).second);
    return entry;
}

std::shared_ptr<arch::CodeMap> Selection::code_map(const LoadedModule& loaded) { return known(loaded).map; }

std::shared_ptr<const std::vector<Selected>> Selection::of(const Request& request, const LoadedModule& loaded) {
    const auto [entry, is_first] = known(loaded).searches.try_emplace({request.id, loaded.executable});
    if (is_first) entry->second = std::make_shared<Search>();
    const std::shared_ptr<Search> search = entry->second;
    if (is_first) {
        search->selected = select(request, loaded);
        search->has_ended = true;
    }
    wait_until([&] { return search->has_ended; });
    return {search, &search->selected};
}

void Selection::forget(RequestId request) {
    for (auto& [module, entry] : modules_)
        for (const bool executable : {false, true}) entry.searches.erase({request, executable});
}

std::vector<Selected> Selection::by_procedure(const LoadedModule& loaded, const std::string& pattern) {
    std::map<ProcedureId, std::vector<const Function*>> groups;
    for (const Function* const function : loaded.module->find(pattern)) {
        yield_if_due();
        if (function->role != Function::Role::cold)
            groups[naming_.procedure(loaded.procedure_path(*function))].push_back(function);
    }
    std::vector<Selected> selected;
    selected.reserve(groups.size());
    for (; !groups.empty(); yield_if_due()) {
        const auto group = groups.extract(groups.begin());
        selected.push_back({group.key(), std::move(group.mapped())});
    }
    return selected;
}

std::vector<Selected> Selection::select(const Request& request, const LoadedModule& loaded) {
    if (!request.function.empty()) {
        if (loaded.executable && !request.optional && loaded.module->find(request.function).empty())
            loaded.module->await_names();
        std::vector<Selected> selected = by_procedure(loaded, request.function);
        for (const Selected& one : selected) {
            yield_if_due();
            naming_.resolved(request.id, one.procedure);
        }
        return selected;
    }
    Path path = request.focus.procedure;
    if (path.empty()) return {};
    if (loaded.executable ? path.size() > 1 : path[0] != each_child && path[0] != loaded.module->name()) return {};
    if (!loaded.executable) path[0] = loaded.module->name();
    const bool whole_library = !loaded.executable && path.size() == 1;
    const std::string pattern = whole_library ? std::string(each_child) : path.back();
    if (path.back() == each_child) return by_procedure(loaded, pattern);
    std::vector<const Function*> functions = loaded.module->find(pattern);
    std::erase_if(functions, [](const Function* function) { return function->role == Function::Role::cold; });
    if (whole_library && loaded.loader) {
        // These two only call the loader's other functions, and then jump to the program.
        arch::CodeMap& map = *known(loaded).map;
        std::erase_if(functions, [&](const Function* function) {
            return function->address == loaded.module->entry_point() || starts_within_frame(map, *function);
        });
    }
    if (functions.empty()) return {};
    return {{naming_.procedure(path), std::move(functions)}};
}

} // namespace pleat

#include "platforms/linux/sampling/profile.hpp"

#include "platforms/linux/sampling/code_shapes.hpp"

namespace pleat {
namespace {

const char* const unknown_code = "(unknown code)";

bool about_procedures(const Request& request) { return !request.focus.procedure.empty() || !request.function.empty(); }

bool names_procedure(const Request& request) {
    return about_procedures(request) && std::ranges::count(request.focus.procedure, each_child) == 0;
}

} // namespace

void Profile::add_request(const Request& request) {
    Demand& demand = demand_[request.metric];
    ++demand.requests;
    demand.by_procedure += about_procedures(request);
    if (!names_procedure(request)) return;
    naming_requests_[request.id] = request;
    for (const Process* process : tracer_.processes())
        for (const LoadedModule& loaded : process->space.modules()) open_series(request, *process, loaded);
}

void Profile::remove_request(const Request& request) {
    naming_requests_.erase(request.id);
    Demand& demand = demand_[request.metric];
    demand.by_procedure -= about_procedures(request);
    if (--demand.requests <= 0) demand_.erase(request.metric);
}

bool Profile::wanted_by_procedure(MetricId metric) const {
    const auto demand = demand_.find(metric);
    return demand != demand_.end() && demand->second.by_procedure > 0;
}

void Profile::open_named_series(const Process& process) {
    if (naming_requests_.empty()) return;
    Address digest = 0;
    for (const LoadedModule& loaded : process.space.modules()) digest = digest * 31 + loaded.begin + loaded.inode;
    if (std::exchange(searched_[process.task], digest) == digest) return;
    for (const auto& [id, request] : naming_requests_)
        for (const LoadedModule& loaded : process.space.modules()) open_series(request, process, loaded);
}

void Profile::open_series(const Request& request, const Process& process, const LoadedModule& loaded) {
    if (!sink_.covers(request.focus, process.task)) return;
    const auto open = [&](const Path& path) {
        const ProcedureId procedure = number(path);
        if (!request.function.empty()) sink_.resolved(request.id, procedure);
        sink_.add(request.metric, {process.task, procedure}, 0, estimated);
        if (request.focus.process.size() > 1)
            for (const auto& [tid, thread] : process.threads)
                sink_.add(request.metric, {thread.task, procedure}, 0, estimated);
    };
    const Path& path = request.focus.procedure;
    if (!request.function.empty()) {
        for (const Function* function : loaded.module->find(request.function)) open(loaded.procedure_path(*function));
    } else if (!loaded.executable && path == Path{loaded.module->name()}) {
        open(path);
    } else if (loaded.executable ? path.size() == 1 : path.front() == loaded.module->name()) {
        for (const Function* function : loaded.module->find(path.back()))
            if (loaded.procedure_path(*function) == path) return open(path);
    }
}

ProcedureId Profile::number(const Path& path) {
    const ProcedureId procedure = sink_.procedure(path);
    if (path.size() > 1) libraries_[procedure] = sink_.procedure({path.front()});
    return procedure;
}

Profile::Site Profile::site_at(const LoadedModule& loaded, Address linked) {
    const Function* const function = loaded.module->function_at(linked);
    if (!function) return {number(loaded.executable ? Path{unknown_code} : Path{loaded.module->name(), unknown_code})};
    const Path path = loaded.procedure_path(*function);
    return {number(path), purpose_of(path.back())};
}

Stack Profile::name(const Process& process, std::span<const Address> positions, Activity activity) {
    Stack stack{activity, {}};
    stack.frames.reserve(positions.size());
    const bool on_cpu = stack.on_cpu();
    for (const Address position : positions) {
        const LoadedModule* const loaded = process.space.module_at(position);
        if (!loaded) {
            stack.frames.push_back(number({unknown_code}));
            continue;
        }
        const Site site = sites_.at(*loaded, position, [&](Address linked) { return site_at(*loaded, linked); });
        if (on_cpu && stack.frames.empty() &&
            (site.purpose == Purpose::busy_waiting ||
             spin_loops_.at(*loaded, position, [&](Address linked) { return in_spin_loop(*loaded->module, linked); })))
            stack.activity = Activity::sync_spin;
        if (site.purpose == Purpose::messaging) stack.activity = on_cpu ? Activity::sync_spin : Activity::sync_wait;
        if (site.purpose == Purpose::parallel_io && !on_cpu) stack.activity = Activity::io_wait;
        sightings_.note(site.procedure, stack.frames.empty() ? any_procedure : stack.frames.back(), *loaded, position);
        stack.frames.push_back(site.procedure);
    }
    return stack;
}

Stack Profile::unsampled() { return {Activity::computing, {number({"(not sampled)"})}}; }

void Profile::credit_own(MetricId metric, TaskId task, ProcedureId procedure, std::int64_t amount) {
    if (!wanted_by_procedure(metric)) return;
    sink_.add(metric, {task, procedure}, amount, estimated);
    if (const auto library = libraries_.find(procedure); library != libraries_.end())
        sink_.add(metric, {task, library->second}, amount, estimated);
}

void Profile::credit_inclusive(MetricId metric, TaskId task, std::span<const ProcedureId> frames, std::int64_t amount) {
    if (!wanted(metric)) return;
    sink_.add(metric, {task}, amount, estimated);
    if (!wanted_by_procedure(metric)) return;
    std::vector<ProcedureId> places(frames.begin(), frames.end());
    for (const ProcedureId frame : frames)
        if (const auto library = libraries_.find(frame); library != libraries_.end()) places.push_back(library->second);
    std::ranges::sort(places);
    places.erase(std::unique(places.begin(), places.end()), places.end());
    for (const ProcedureId place : places) sink_.add(metric, {task, place}, amount, estimated);
}

} // namespace pleat

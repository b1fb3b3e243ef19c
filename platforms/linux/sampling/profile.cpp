#include "platforms/linux/sampling/profile.hpp"

#include "common/model/not_sampled.hpp"
#include "platforms/arch/code_shapes.hpp"

namespace pleat {
namespace {

const char* const unknown_code = "(unknown code)";

/// A program can make and load new libraries for ever, and each name costs memory for the rest of the run.
constexpr std::size_t most_libraries = 4096;
/// A thread's own first procedure lies above the C library's clone and start_thread.
constexpr std::size_t frames_below_entry = 2;

bool names_procedure(const Request& request) {
    return about_procedures(request) && std::ranges::count(request.focus.procedure, each_child) == 0;
}

/// Takes in what one more frame, from the innermost outwards, says of a thread.
void refine(Stack& stack, Purpose purpose) {
    if (stack.on_cpu()) {
        if (purpose == Purpose::messaging) stack.activity = Activity::sync_spin;
        return;
    }
    if (purpose == Purpose::other) return;
    if (purpose == Purpose::messaging) stack.activity = Activity::sync_wait;
    if (purpose == Purpose::parallel_io) stack.activity = Activity::io_wait;
    if (purpose == Purpose::parking) stack.activity = Activity::idle;
    stack.on_condition = purpose == Purpose::condition;
}

/// `native` has a procedure for each position.
std::vector<ProcedureId> with_runtime_frames(std::span<const ProcedureId> native, const AddressSpace& space,
                                             const RawFrames& raw) {
    std::vector<ProcedureId> frames;
    auto next = raw.runtime_frames.begin();
    for (std::size_t depth = 0; depth < native.size(); ++depth) {
        const auto is_here = [&] { return next != raw.runtime_frames.end() && next->native_frame == depth; };
        if (!is_here() || space.module_at(raw.positions[depth])) frames.push_back(native[depth]);
        for (; is_here(); ++next) frames.push_back(next->procedure);
    }
    return frames;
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
    --demand.requests;
    if (demand.requests <= 0) demand_.erase(request.metric);
}

bool Profile::wanted_by_procedure(MetricId metric) const {
    const auto demand = demand_.find(metric);
    return demand != demand_.end() && demand->second.by_procedure > 0;
}

void Profile::open_named_series(const Process& process) {
    if (naming_requests_.empty()) return;
    Address digest = 0;
    for (const LoadedModule& loaded : process.space.modules()) digest = digest * 31 + loaded.begin + loaded.inode;
    Address& searched = searched_[process.task];
    if (searched == digest) return;
    searched = digest;
    for (const auto& [id, request] : naming_requests_)
        for (const LoadedModule& loaded : process.space.modules()) open_series(request, process, loaded);
}

void Profile::open_series(const Request& request, const Process& process, const LoadedModule& loaded) {
    if (!sink_.tasks().covers(request.focus, process.task)) return;
    const auto open = [&](const Path& path) {
        const ProcedureId procedure = number(path);
        if (!request.function.empty()) sink_.resources().resolved(request.id, procedure);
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
    const ProcedureId procedure = sink_.resources().procedure(path);
    if (path.size() > 1) libraries_[procedure] = sink_.resources().procedure({path.front()});
    return procedure;
}

ProcedureId Profile::number(const RuntimeFunction& function) {
    sink_.resources().module_loaded({.name = function.procedure.front(), .file = function.file});
    return number(function.procedure);
}

Profile::Site Profile::site_at(const LoadedModule& loaded, LinkAddress linked) {
    if (!loaded.executable) {
        if (library_names_.size() < most_libraries) library_names_.insert(loaded.module->name());
        if (!library_names_.contains(loaded.module->name())) return {number({"(other libraries)"})};
    }
    const Function* const function = loaded.module->function_at(linked);
    if (!function) return {number(loaded.executable ? Path{unknown_code} : Path{loaded.module->name(), unknown_code})};
    const Path path = loaded.procedure_path(*function);
    return {number(path), purpose_of(path.back())};
}

bool Profile::spins_at(const LoadedModule& loaded, Address position) {
    return spin_loops_.at(loaded, position,
                          [&](LinkAddress linked) { return arch::in_spin_loop(*loaded.module, linked); });
}

bool Profile::can_name(const AddressSpace& space, std::span<const Address> positions) {
    return std::ranges::all_of(positions, [&](Address position) {
        const LoadedModule* const loaded = space.module_at(position);
        return !loaded || loaded->module->has_functions_soon();
    });
}

Stack Profile::name_if_quick(const AddressSpace& space, const RawFrames& raw) {
    if (can_name(space, raw.positions)) return name(space, raw, Activity::computing);
    Stack stack = unsampled();
    stack.unnamed = std::make_shared<UnnamedFrames>(UnnamedFrames{space, raw});
    return stack;
}

Stack Profile::name(const AddressSpace& space, const RawFrames& raw, Activity activity) {
    const std::vector<Address>& positions = raw.positions;
    Stack stack{activity, {}};
    std::vector<ProcedureId>& frames = stack.frames;
    frames.reserve(positions.size());
    const bool on_cpu = stack.on_cpu();
    for (std::size_t depth = 0; depth < positions.size(); ++depth) {
        const Address position = positions[depth];
        if (depth >= 2 && position == positions[depth - 1] && position == positions[depth - 2]) { // more recursion
            frames.push_back(frames.back());
            continue;
        }
        const LoadedModule* const loaded = space.module_at(position);
        if (!loaded) {
            frames.push_back(number({unknown_code}));
            continue;
        }
        const Site site = sites_.at(*loaded, position, [&](LinkAddress linked) { return site_at(*loaded, linked); });
        if (on_cpu && depth == 0 && (site.purpose == Purpose::busy_waiting || spins_at(*loaded, position)))
            stack.activity = Activity::sync_spin;
        refine(stack, site.purpose);
        if (loaded->executable) stack.entry = site.procedure;
        call_sites_.note(site.procedure, frames.empty() ? any_procedure : frames.back(), *loaded, position);
        frames.push_back(site.procedure);
    }
    if (stack.entry == any_procedure && frames.size() > frames_below_entry)
        stack.entry = frames.rbegin()[frames_below_entry];
    if (!raw.runtime_frames.empty()) frames = with_runtime_frames(frames, space, raw);
    return stack;
}

Stack Profile::unsampled() { return {Activity::computing, {number({not_sampled})}}; }

void Profile::credit_own(MetricId metric, TaskId task, ProcedureId procedure, std::int64_t amount) {
    if (!wanted_by_procedure(metric)) return;
    const Marks marks = demand_.at(metric).marks;
    sink_.add(metric, {task, procedure}, amount, marks);
    if (const auto library = libraries_.find(procedure); library != libraries_.end())
        sink_.add(metric, {task, library->second}, amount, marks);
}

void Profile::credit_inclusive(MetricId metric, TaskId task, std::span<const ProcedureId> frames, std::int64_t amount) {
    if (!wanted(metric)) return;
    sink_.add(metric, {task}, amount, estimated);
    if (!wanted_by_procedure(metric)) return;
    std::vector<ProcedureId> places;
    std::ranges::unique_copy(frames, std::back_inserter(places));
    for (std::size_t i = 0, count = places.size(); i < count; ++i)
        if (const auto library = libraries_.find(places[i]); library != libraries_.end())
            places.push_back(library->second);
    std::ranges::sort(places);
    places.erase(std::unique(places.begin(), places.end()), places.end());
    for (const ProcedureId place : places) sink_.add(metric, {task, place}, amount, estimated);
}

} // namespace pleat

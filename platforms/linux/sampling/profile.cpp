#include "platforms/linux/sampling/profile.hpp"

#include "common/model/code_hierarchies.hpp"
#include "common/model/not_sampled.hpp"
#include "platforms/arch/code_shapes.hpp"
#include "platforms/runtimes/names/code_kinds.hpp"
#include "platforms/runtimes/names/toolchains.hpp"

namespace pleat {
namespace {

const char* const unknown_code = "(unknown code)";

/// A program can make and load new libraries for ever, and each name costs memory for the rest of the run.
constexpr std::size_t most_libraries = 4096;
/// A thread's own first procedure lies above the C library's clone and start_thread.
constexpr std::size_t frames_below_entry = 2;
/// Any program may be caught there as it starts, and unpacking the C library's debug information takes 10 MB.
constexpr int samples_before_reading_runtime = 2;
constexpr std::size_t most_runtime_places = 1 << 15;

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

template <class Test>
const CodePlace* innermost(const CodePlaces& places, Test test) {
    const auto found = std::ranges::find_if(places, [&](const auto& place) { return place && test(*place); });
    return found == places.end() ? nullptr : found->get();
}

/// A thread that computes is at the line of its instruction, unless that only serves a line of a runtime's function.
/// One that waits does so in some library, and is at the user's line that has led there.
RefinementId line_of(const Stack& stack) {
    if (stack.activity != Activity::computing) {
        const CodePlace* place = innermost(stack.places, [](const CodePlace& one) { return one.has_users_line; });
        if (!place) place = innermost(stack.places, [](const CodePlace& one) { return one.own_line != unrefined; });
        return place ? place->own_line : unrefined;
    }
    const CodePlace* const leaf = stack.places.empty() ? nullptr : stack.places.front().get();
    if (leaf && leaf->has_users_line) return leaf->line;
    const CodePlace* const served =
        innermost(stack.places, [](const CodePlace& one) { return one.is_runtime_function && one.line != unrefined; });
    return served ? served->line : leaf ? leaf->line : unrefined;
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
    const Path& path = function.procedure;
    const ProcedureId procedure = number(path);
    CodeKind kind = function.kind;
    if (kind.form == CodeKind::Form::unknown) {
        kind = code_kind_of({path.front(), function.file, path.back()});
    } else {
        sink_.resources().set_kind(procedure, kind);
        if (path.size() > 1) sink_.resources().set_kind(libraries_.at(procedure), {kind.form, kind.owner});
    }
    if (path.size() > 1) sink_.resources().module_loaded({.name = path.front(), .file = function.file});
    runtime_sources_[procedure] = {function.file, kind.owner};
    return procedure;
}

Profile::Site Profile::site_at(const LoadedModule& loaded, LinkAddress linked) {
    if (!loaded.executable) {
        if (library_names_.size() < most_libraries) library_names_.insert(loaded.module->name());
        if (!library_names_.contains(loaded.module->name())) return {number({"(other libraries)"})};
    }
    const Function* const function = loaded.module->function_at(linked);
    if (!function) return {number(loaded.executable ? Path{unknown_code} : Path{loaded.module->name(), unknown_code})};
    const Path path = loaded.procedure_path(*function);
    const CodeName library{loaded.executable ? "" : std::string_view(path.front()), loaded.module->file()};
    const CodePlace place{.procedure = number(path),
                          .owner = code_kind_of({library.library, library.file, path.back()}).owner,
                          .module = loaded.module,
                          .address = linked,
                          .is_in_executable = loaded.executable,
                          .is_in_runtime_library = code_kind_of(library).owner == CodeKind::Owner::runtime};
    call_sites_.note_procedure(place);
    return {place.procedure, purpose_of(path.back()), std::make_shared<CodePlace>(place)};
}

bool Profile::is_worth_reading(const CodePlace& place, const LoadedModule& loaded, bool computes_here) {
    if (!place.is_in_runtime_library) return true;
    if (!computes_here) return false;
    int& samples = samples_in_runtime_libraries_[loaded.module->name()];
    samples = std::min(samples, samples_before_reading_runtime) + 1;
    return samples > samples_before_reading_runtime;
}

std::shared_ptr<CodePlace> Profile::place_of(const RuntimeFrame& frame, int pid) {
    const auto source = runtime_sources_.find(frame.procedure);
    if (source == runtime_sources_.end()) return nullptr;
    if (runtime_places_.size() == most_runtime_places) runtime_places_.clear();
    std::shared_ptr<CodePlace>& place = runtime_places_[std::uint64_t{frame.procedure} << 32 | frame.line];
    if (place) return place;
    place = std::make_shared<CodePlace>(CodePlace{
        .procedure = frame.procedure, .owner = source->second.owner, .pid = pid, .is_runtime_function = true});
    reader_.read(*place, source->second.file, frame.line);
    return place;
}

/// The stack has a frame for each position. The lines and loops of an interpreter are left out.
void Profile::add_runtime_frames(Stack& stack, const AddressSpace& space, const RawFrames& raw) {
    const std::vector<ProcedureId> procedures = std::exchange(stack.frames, {});
    const CodePlaces places = std::exchange(stack.places, {});
    const std::size_t runner = raw.runtime_frames.front().native_frame;
    const LoadedModule* const interpreter =
        runner < procedures.size() ? space.module_at(raw.positions[runner]) : nullptr;
    auto next = raw.runtime_frames.begin();
    for (std::size_t depth = 0; depth < procedures.size(); ++depth) {
        const auto is_here = [&] { return next != raw.runtime_frames.end() && next->native_frame == depth; };
        const LoadedModule* const loaded = space.module_at(raw.positions[depth]);
        if (!is_here() || loaded) {
            stack.frames.push_back(procedures[depth]);
            stack.places.push_back(loaded == interpreter ? nullptr : places[depth]);
        }
        for (; is_here(); ++next) {
            stack.frames.push_back(next->procedure | (next->inlined ? inlined_frame : 0));
            stack.places.push_back(place_of(*next, raw.pid));
        }
    }
}

bool Profile::spins_at(const LoadedModule& loaded, Address position) {
    return spin_loops_.at(loaded, position,
                          [&](LinkAddress linked) { return arch::in_spin_loop(*loaded.module, linked); });
}

bool Profile::can_name(const AddressSpace& space, std::span<const Address> positions) {
    return std::ranges::all_of(positions, [&](Address position) {
        const LoadedModule* const loaded = space.module_at(position);
        return !loaded || loaded->module->has_names_soon();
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
    stack.places.resize(positions.size());
    const bool on_cpu = stack.on_cpu();
    for (std::size_t depth = 0; depth < positions.size(); ++depth) {
        const Address position = positions[depth];
        if (depth >= 2 && position == positions[depth - 1] && position == positions[depth - 2]) { // more recursion
            frames.push_back(frames.back());
            stack.places[depth] = stack.places[depth - 1];
            continue;
        }
        const LoadedModule* const loaded = space.module_at(position);
        if (!loaded) {
            frames.push_back(number({unknown_code}));
            continue;
        }
        const Site& site = sites_.at(*loaded, position, [&](LinkAddress linked) { return site_at(*loaded, linked); });
        if (on_cpu && depth == 0 && (site.purpose == Purpose::busy_waiting || spins_at(*loaded, position)))
            stack.activity = Activity::sync_spin;
        refine(stack, site.purpose);
        if (loaded->executable) stack.entry = site.procedure;
        frames.push_back(site.procedure);
        if (depth > 0 && stack.places[depth - 1] && is_openmp_library(loaded->module->name()))
            stack.places[depth - 1]->is_called_by_openmp = true;
        const bool computes_here = depth == 0 && stack.activity == Activity::computing && raw.runtime_frames.empty();
        if (!site.place || !is_worth_reading(*site.place, *loaded, computes_here)) continue;
        site.place->pid = raw.pid;
        stack.places[depth] = site.place;
    }
    if (activity == Activity::sync_wait) refine(stack, raw.purpose_of_wait);
    if (stack.entry == any_procedure && frames.size() > frames_below_entry)
        stack.entry = frames.rbegin()[frames_below_entry];
    if (!raw.runtime_frames.empty()) add_runtime_frames(stack, space, raw);
    if (!raw.complete) frames.push_back(number({incomplete_stack}));
    stack.places.resize(frames.size());
    return stack;
}

Stack Profile::unsampled() { return {Activity::computing, {number({not_sampled})}, CodePlaces(1)}; }

SampledStack Profile::in_full(const Stack& stack) {
    SampledStack full{stack.activity};
    bool is_read = true;
    for (std::size_t depth = 0; depth < stack.frames.size(); ++depth) {
        if (const CodePlace* const place = stack.places[depth].get()) {
            is_read &= place->state == CodePlace::State::read;
            for (const ProcedureId inlined : place->inlined) full.frames.push_back(inlined | inlined_frame);
            if (stack.on_cpu() && place->loop != unrefined && std::ranges::count(full.nodes, place->loop) == 0)
                full.nodes.push_back(place->loop);
        }
        full.frames.push_back(stack.frames[depth]);
    }
    std::ranges::reverse(full.nodes);
    if (!is_read && stack.on_cpu()) full.nodes.push_back(reader_.node(loop_hierarchy, {std::string(unknown_node)}));
    // A computing thread's line does not depend on its callers.
    const bool lacks_line = stack.activity == Activity::computing && !stack.places.empty()
                                ? stack.places.front() && stack.places.front()->state != CodePlace::State::read
                                : !is_read;
    const RefinementId line = lacks_line ? unrefined : line_of(stack);
    full.nodes.push_back(line != unrefined
                             ? line
                             : reader_.node(source_hierarchy, {std::string(lacks_line ? unknown_node : no_source)}));
    return full;
}

void Profile::credit(TaskId thread, const Stack& stack, Nanos time) {
    const Activity activity = stack.activity;
    if (activity == Activity::idle) return;
    call_sites_.note_stack(stack.frames, stack.places, activity == Activity::computing, time);
    const SampledStack full = in_full(stack);
    if (activity == Activity::sync_wait || activity == Activity::sync_spin)
        credit_inclusive(metric::sync_wait, thread, full, time);
    if (activity == Activity::io_wait) credit_inclusive(metric::io_wait, thread, full, time);
    if (!stack.on_cpu()) return;
    const auto holder = std::ranges::find_if(full.frames, [](ProcedureId frame) { return !(frame & inlined_frame); });
    if (holder != full.frames.end()) credit_own(metric::cpu, thread, *holder, time, full.nodes);
    credit_inclusive(metric::cpu_inclusive, thread, full, time);
}

void Profile::credit_places(MetricId metric, TaskId task, std::span<const ProcedureId> procedures,
                            std::span<const RefinementId> nodes, std::int64_t amount) {
    const Marks marks = demand_.at(metric).marks;
    for (const RefinementId refinement : sink_.resources().wanted_refinements(metric, false, nodes))
        sink_.add(metric, {task, any_procedure, refinement}, amount, marks);
    if (!wanted_by_procedure(metric)) return;
    std::vector<ProcedureId> places;
    for (const ProcedureId frame : procedures) {
        const ProcedureId procedure = frame & ~inlined_frame;
        if (!places.empty() && places.back() == procedure) continue;
        if (const auto library = libraries_.find(procedure); library != libraries_.end())
            places.push_back(library->second);
        places.push_back(procedure);
    }
    std::ranges::sort(places);
    places.erase(std::unique(places.begin(), places.end()), places.end());
    std::vector<RefinementId> refinements = sink_.resources().wanted_refinements(metric, true, nodes);
    refinements.push_back(unrefined);
    for (const ProcedureId place : places)
        for (const RefinementId refinement : refinements) sink_.add(metric, {task, place, refinement}, amount, marks);
}

void Profile::credit_own(MetricId metric, TaskId task, ProcedureId procedure, std::int64_t amount,
                         std::span<const RefinementId> nodes) {
    if (wanted(metric)) credit_places(metric, task, {&procedure, 1}, nodes, amount);
}

void Profile::credit_inclusive(MetricId metric, TaskId task, const SampledStack& stack, std::int64_t amount) {
    if (!wanted(metric)) return;
    sink_.add(metric, {task}, amount, estimated);
    credit_places(metric, task, stack.frames, stack.nodes, amount);
}

} // namespace pleat

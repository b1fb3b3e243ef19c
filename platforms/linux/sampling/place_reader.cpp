#include "platforms/linux/sampling/place_reader.hpp"

#include "common/fiber.hpp"
#include "common/model/code_hierarchies.hpp"
#include "common/text/text.hpp"
#include "platforms/linux/sampling/named_loops.hpp"
#include "platforms/runtimes/names/code_kinds.hpp"
#include "platforms/runtimes/names/toolchains.hpp"

#include <fmt/core.h>
#include <thread>
#include <utility>

namespace pleat {
namespace {

using Owner = CodeKind::Owner;
using State = CodePlace::State;

/// Lines and loops, each of which costs memory for the rest of the run.
constexpr std::size_t most_nodes = 100'000;
constexpr std::size_t most_functions_with_loops = 8192;
constexpr std::size_t deepest_loop = 64;
constexpr Nanos shortest_pause = 300 * microsecond;
constexpr Nanos longest_pause = 20 * millisecond;

} // namespace

struct PlaceReader::Facts {
    LinkAddress address{};
    bool wants_loops = false;
    bool is_called_by_openmp = false;

    std::vector<SourceLine> lines{};
    Path loops{};
};

/// All that another thread uses.
struct PlaceReader::Job {
    std::shared_ptr<const Module> module;
    std::vector<Facts> facts;
    std::unordered_map<const Function*, NamedLoops> loops; ///< kept from one turn to the next
    std::atomic<bool> is_done = false;

    void run() {
        const std::shared_ptr<SourceLines> lines = SourceLines::of(module);
        if (loops.size() > most_functions_with_loops) loops.clear();
        for (Facts& one : facts) {
            one.lines = lines->at(one.address);
            const Function* const function = module->function_at(one.address);
            if (!function || !one.wants_loops) continue;
            NamedLoops& named = loops.try_emplace(function, module, *function).first->second;
            one.loops = named.path_at(one.address, one.is_called_by_openmp);
        }
        is_done = true;
    }
};

struct PlaceReader::Reading {
    std::shared_ptr<const Module> module; ///< while there is work
    CodePlaces queued;
    CodePlaces in_job;
    std::shared_ptr<Job> job = std::make_shared<Job>();
    Nanos started = 0; ///< of the job
    bool was_called_slow = false;
    std::optional<FileAccess> access{};
};

PlaceReader::PlaceReader(Sink& sink, std::function<ProcedureId(const Path&)> number)
    : sink_(sink), number_(std::move(number)) {}

PlaceReader::~PlaceReader() = default;

void PlaceReader::declare_hierarchies(Sink& sink) {
    sink.resources().declare({.name = std::string(source_hierarchy),
                              .metrics = {"cpu", "sync_wait", "io_wait"},
                              .sampled = true,
                              .of_files = true});
    sink.resources().declare({.name = std::string(loop_hierarchy), .metrics = {"cpu"}, .sampled = true});
}

bool PlaceReader::are_read(const CodePlaces& places) {
    bool all = true;
    for (const std::shared_ptr<CodePlace>& place : places) {
        if (!place || place->state == State::read) continue;
        all = false;
        if (place->state == State::queued || place->module.expired()) continue;
        std::unique_ptr<Reading>& reading = readings_[place->module];
        if (!reading) reading = std::make_unique<Reading>();
        reading->module = place->module.lock();
        if (!reading->access && reading->queued.empty()) reading->access = FileAccess::of(place->pid);
        reading->queued.push_back(place);
        place->state = State::queued;
    }
    return all;
}

void PlaceReader::start(Reading& reading) {
    reading.in_job = std::exchange(reading.queued, {});
    reading.started = now();
    Job& job = *reading.job;
    job.module = reading.module;
    job.is_done = false;
    for (const auto& place : reading.in_job)
        job.facts.push_back({place->address, !place->is_in_runtime_library, place->is_called_by_openmp});
    try {
        // Not joined, so that a slow server cannot hold up the daemon's end.
        std::thread([kept = reading.job] { kept->run(); }).detach();
    } catch (const std::system_error&) {
        job.run(); // the limit on threads has been reached
    }
}

void PlaceReader::read_queued(std::optional<Nanos> patience) {
    std::erase_if(readings_, [](const auto& one) { return one.first.expired(); });
    std::vector<Reading*> all;
    for (const auto& [module, reading] : readings_) all.push_back(reading.get());
    for (Reading* const reading : all) await(*reading, patience ? 0 : reading->started + longest_wait);
    std::erase_if(all, [](const Reading* reading) { return !reading->in_job.empty() || reading->queued.empty(); });
    for (Reading* const reading : all) start(*reading);
    const Nanos deadline = now() + patience.value_or(longest_wait);
    for (Reading* const reading : all) await(*reading, deadline);
}

void PlaceReader::await(Reading& reading, Nanos deadline) {
    if (reading.in_job.empty()) return;
    Nanos pause = shortest_pause;
    for (; !reading.job->is_done && now() < deadline; pause = std::min(2 * pause, longest_pause))
        sleep_for(std::min(pause, deadline - now()));
    if (reading.job->is_done) return take_results(reading);
    if (now() - reading.started < longest_wait || std::exchange(reading.was_called_slow, true)) return;
    sink_.notice(fmt::format("reading the debug information of {} takes long, so the samples until then lack their "
                             "lines, loops and inlined functions",
                             reading.module->name()));
}

void PlaceReader::take_results(Reading& reading) {
    Job& job = *reading.job;
    for (std::size_t index = 0; index < reading.in_job.size(); ++index) {
        yield_if_due();
        take_result(*reading.in_job[index], job.module, job.facts[index]);
    }
    reading.in_job.clear();
    job.facts.clear();
    job.module.reset();
    if (reading.queued.empty()) reading.module.reset();
}

void PlaceReader::take_result(CodePlace& place, const std::shared_ptr<const Module>& module, const Facts& facts) {
    const Function* const function = module->function_at(place.address);
    const std::string library = place.is_in_executable ? "" : module->name();
    const SourceLine* own = &facts.lines.back();
    std::string own_name;
    place.own_procedure = place.procedure;
    for (const SourceLine& line : facts.lines) {
        const bool is_inlined = !line.inlined.empty();
        const Owner owner = is_inlined ? code_kind_of({library, module->file(), line.inlined}).owner : place.owner;
        if (is_inlined && !place.is_in_runtime_library) {
            const ProcedureId inlined = number_(library.empty() ? Path{line.inlined} : Path{library, line.inlined});
            place.inlined.push_back(inlined);
            if (place.owner == Owner::runtime && owner != Owner::runtime) {
                place.own_procedure = inlined;
                own_name = line.inlined;
            }
        }
        if (place.has_users_line || owner != Owner::user || line.line == 0 || is_installed_source(line.file)) continue;
        place.has_users_line = true;
        own = &line;
    }
    place.line = line_node(place, facts.lines.front().file, facts.lines.front().line, function);
    place.own_line = line_node(place, own->file, own->line, function);
    place.own_text = own->place();
    if (!own->inlined.empty() && own->inlined != own_name) place.own_text += ", in inlined " + own->inlined;
    if (!facts.loops.empty()) {
        Path path = facts.loops;
        path.resize(std::min(path.size(), deepest_loop));
        path.insert(path.begin(), module->procedure_name(*function));
        place.loop = node(loop_hierarchy, std::move(path));
    }
    place.state = State::read;
}

void PlaceReader::read(CodePlace& place, const std::string& file, std::uint32_t line) {
    place.state = State::read;
    place.own_procedure = place.procedure;
    if (line == 0 || file.empty()) return;
    place.line = line_node(place, file, line, nullptr);
    place.own_line = place.line;
    place.has_users_line = place.owner == Owner::user;
    place.own_text = SourceLine{{}, file, line}.place();
}

RefinementId PlaceReader::line_node(const CodePlace& place, const std::string& file, std::uint32_t line,
                                    const Function* function) {
    if (file.empty()) return unrefined;
    if (nodes_.size() < most_nodes) {
        std::vector<SourceOrigin>& origins = origins_[file];
        const auto module = place.module.lock();
        std::erase_if(origins, [](const SourceOrigin& one) { return one.module.expired() && !one.functions.empty(); });
        auto origin = std::ranges::find(origins, module, [](const SourceOrigin& one) { return one.module.lock(); });
        if (origin == origins.end()) origin = origins.insert(origin, {module});
        // A module's lines are read later, when the process may have ended or got other rights.
        if (origin->access.tid == 0)
            origin->access = (module ? readings_.at(module)->access : FileAccess::of(place.pid)).value_or(FileAccess());
        if (function) origin->functions.insert(function);
    }
    return node(source_hierarchy, line == 0 ? Path{file} : Path{file, std::to_string(line)});
}

RefinementId PlaceReader::node(std::string_view hierarchy, Path path) {
    const std::size_t hash = std::hash<std::string>()(fmt::format("{}\n{}", hierarchy, joined(path, "\n")));
    if (const auto known = nodes_.find(hash); known != nodes_.end()) return known->second;
    if (nodes_.size() >= most_nodes && !is_stand_in(path.back())) return node(hierarchy, {std::string(unknown_node)});
    if (nodes_.size() + 1 == most_nodes)
        sink_.notice(
            fmt::format("more than {} lines and loops were sampled; further ones are {}", most_nodes, unknown_node));
    const RefinementId id = sink_.resources().refinement({{std::string(hierarchy), std::move(path)}});
    nodes_[hash] = id;
    return id;
}

std::vector<SourceOrigin> PlaceReader::origins(const std::string& file) const {
    const auto found = origins_.find(file);
    return found == origins_.end() ? std::vector<SourceOrigin>() : found->second;
}

} // namespace pleat

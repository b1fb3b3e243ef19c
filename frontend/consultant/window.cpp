#include "frontend/consultant/window.hpp"

#include "common/launchers.hpp"

namespace pleat {
namespace {

/// Threads that start this close together are one team.
constexpr Nanos team_start = 50 * millisecond;
/// Logins to different hosts take different times.
constexpr Nanos team_start_across_hosts = second;

bool start_together(const Worker& first, const Worker& later) {
    if (later.host != first.host) return later.life.begin < first.life.begin + team_start_across_hosts;
    return later.life.begin < std::min(first.life.begin + team_start, first.life.end);
}

} // namespace

void Window::add(NodeId task, CallId call, const ActivityTimes& times) {
    std::shared_ptr<Worker>& worker = workers_[task];
    if (!worker) {
        const Resources& resources = store_.resources;
        const Node& thread = resources[task];
        const NodeId process = thread.parent == root::process ? task : thread.parent;
        worker = std::make_shared<Worker>(Worker{resources.path(task), resources[thread.host].name,
                                                 resources.program_name(process), resources[process].rank,
                                                 thread.system_id == resources[process].system_id, thread.life});
    }
    // What these do while they start a job, or wait for it, is nothing that its author could mend.
    if (is_launcher(worker->program)) return;
    worker->work += times[WIRE_COMPUTING];
    if (const StackShape& shape = shapes_[call]; !shape.own.empty()) worker->entry = shape.own.back();
    for (std::size_t activity = 0; activity < times.size(); ++activity)
        if (times[activity] > 0)
            pending_.push_back({worker, call, static_cast<wire_activity>(activity), 0, times[activity]});
}

void Window::tick(Span span) {
    for (Sample& sample : pending_) {
        sample.step = (span.begin + span.length() / 2) / step;
        samples_.push_back(std::move(sample));
    }
    pending_.clear();
}

void Window::task_changed(NodeId task) {
    if (const auto worker = workers_.find(task); worker != workers_.end())
        worker->second->life = store_.resources[task].life;
}

std::vector<Sample> Window::move_to(Span span) {
    std::erase_if(samples_, [&](const Sample& sample) { return sample.step < span.begin / step; });
    std::vector<Sample> within;
    for (const Sample& sample : samples_)
        if (sample.step * step < span.end) within.push_back(sample);
    add_early_finishers(span, within);
    return within;
}

void Window::add_early_finishers(Span span, std::vector<Sample>& samples) {
    // The threads of one process, or the processes of one program. Ranks end together.
    std::map<std::tuple<bool, std::string_view, NodeId>, std::vector<std::shared_ptr<Worker>>> alike;
    for (const auto& [task, worker] : workers_)
        if (worker->entry && !(worker->is_main && worker->rank >= 0))
            alike[{worker->is_main, worker->is_main ? worker->program : worker->task.front(), *worker->entry}]
                .push_back(worker);

    for (auto& [key, workers] : alike) {
        std::sort(workers.begin(), workers.end(), [](auto& a, auto& b) { return a->life.begin < b->life.begin; });
        for (auto team = workers.begin(), end = team; team != workers.end(); team = end) {
            end = std::find_if(team + 1, workers.end(), [&](auto& one) { return !start_together(**team, *one); });
            // Where more processes follow, as under make, those that ended have made room for them.
            if ((*team)->is_main && (team != workers.begin() || end != workers.end())) continue;
            const Worker& busiest = **std::max_element(team, end, [](auto& a, auto& b) { return a->work < b->work; });
            for (const auto& worker : std::span(team, end)) {
                // Equal parts end at different times on a busy machine, and a trifle is no part of the same job.
                if (4 * busiest.work < 5 * worker->work || busiest.work > 50 * worker->work) continue;
                const Span left_out = span.overlap({worker->life.end, forever}).overlap(busiest.life);
                for (Step at = left_out.begin / step; left_out.length() > 0 && at * step < left_out.end; ++at)
                    samples.push_back({worker, no_call, WIRE_SYNC_WAIT, at, left_out.overlap(span_of(at)).length()});
            }
        }
    }
}

} // namespace pleat

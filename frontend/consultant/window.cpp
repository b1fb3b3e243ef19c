#include "frontend/consultant/window.hpp"

namespace pleat {
namespace {

/// Threads that start this close together are one team.
constexpr Nanos team_start = 50 * millisecond;
/// Logins to different hosts take different times.
constexpr Nanos team_start_across_hosts = second;

bool start_together(const SampledThread& first, const SampledThread& later) {
    if (later.host != first.host) return later.life.begin < first.life.begin + team_start_across_hosts;
    return later.life.begin < std::min(first.life.begin + team_start, first.life.end);
}

} // namespace

void Window::add(NodeId task, CallId call, const ActivityTimes& times) {
    std::shared_ptr<SampledThread>& thread = threads_[task];
    if (!thread) {
        const Resources& resources = store_.resources;
        const Node& node = resources[task];
        const NodeId process = node.parent == root::process ? task : node.parent;
        thread = std::make_shared<SampledThread>(
            SampledThread{resources.path(task), resources[node.host].name, resources.program_name(process),
                          resources[process].rank, node.system_id == resources[process].system_id, node.life});
        thread->is_launcher = resources[process].role == ProgramRole::launcher;
    }
    // The job's author cannot mend what a launcher does.
    if (thread->is_launcher) return;
    thread->work += times[WIRE_COMPUTING];
    if (const StackShape& shape = shapes_[call]; !shape.own.empty()) thread->entry = shape.own.back();
    for (std::size_t activity = 0; activity < times.size(); ++activity)
        if (times[activity] > 0)
            pending_.push_back({thread, call, static_cast<wire_activity>(activity), 0, times[activity]});
}

void Window::tick(Span span) {
    for (Sample& sample : pending_) {
        sample.step = (span.begin + span.length() / 2) / step;
        samples_.push_back(std::move(sample));
    }
    pending_.clear();
}

void Window::task_changed(NodeId task) {
    if (const auto thread = threads_.find(task); thread != threads_.end())
        thread->second->life = store_.resources[task].life;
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
    std::map<std::tuple<bool, std::string_view, NodeId>, std::vector<std::shared_ptr<SampledThread>>> alike;
    for (const auto& [task, thread] : threads_)
        if (thread->entry && !(thread->is_main && thread->rank >= 0))
            alike[{thread->is_main, thread->is_main ? thread->program : thread->task.front(), *thread->entry}]
                .push_back(thread);

    for (auto& [key, threads] : alike) {
        std::sort(threads.begin(), threads.end(), [](auto& a, auto& b) { return a->life.begin < b->life.begin; });
        for (auto team = threads.begin(), end = team; team != threads.end(); team = end) {
            end = std::find_if(team + 1, threads.end(), [&](auto& one) { return !start_together(**team, *one); });
            // Where more processes follow, as under make, those that ended have made room for them.
            if ((*team)->is_main && (team != threads.begin() || end != threads.end())) continue;
            const SampledThread& busiest =
                **std::max_element(team, end, [](auto& a, auto& b) { return a->work < b->work; });
            for (const auto& thread : std::span(team, end)) {
                // Equal parts end at different times on a busy machine, and a thread with very little work is no part
                // of the same job.
                if (4 * busiest.work < 5 * thread->work || busiest.work > 50 * thread->work) continue;
                const Span left_out = span.overlap({thread->life.end, forever}).overlap(busiest.life);
                for (Step at = left_out.begin / step; left_out.length() > 0 && at * step < left_out.end; ++at)
                    samples.push_back({thread, no_call, WIRE_SYNC_WAIT, at, left_out.overlap(span_of(at)).length()});
            }
        }
    }
}

} // namespace pleat

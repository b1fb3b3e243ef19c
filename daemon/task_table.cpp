#include "daemon/task_table.hpp"

#include <fmt/core.h>

namespace pleat {

namespace {
constexpr std::size_t max_task_name = 1024;
} // namespace

TaskTable::TaskTable(Outbox& outbox) : outbox_(outbox) { tasks_[whole_host].announced = true; }

Task* TaskTable::find(TaskId id) { return const_cast<Task*>(std::as_const(*this).find(id)); }

const Task* TaskTable::find(TaskId id) const {
    const auto found = tasks_.find(id);
    return found == tasks_.end() ? nullptr : &found->second;
}

TaskId TaskTable::start(TaskId parent, int number, const std::string& name, int rank) {
    Task& above = tasks_.at(parent);
    Task& task = tasks_[++last_id_];
    task = {.id = last_id_, .parent = &above, .number = number, .rank = rank, .life = {now(), forever}};
    set_path(task, name);
    ++above.live_children;
    above.life.begin = std::min(above.life.begin, task.life.begin);
    new_.push_back(task.id);
    return task.id;
}

std::string TaskTable::node_name(const Task& task) const {
    const std::string node = fmt::format("{}:{}", bounded(task.name, max_task_name), task.number);
    return task.parent->id == whole_host ? node + "@" + host_name_ : node;
}

void TaskTable::set_path(Task& task, const std::string& name) const {
    task.name = name;
    task.path = task.parent->path;
    task.path.push_back(node_name(task));
}

bool TaskTable::rename(TaskId id, const std::string& name, int rank) {
    Task* const task = find(id);
    if (!task || task->announced) return false;
    set_path(*task, name);
    task->rank = rank;
    // Its threads cannot have been announced before it.
    for (auto later = std::upper_bound(new_.begin(), new_.end(), id); later != new_.end(); ++later)
        if (Task& thread = tasks_.at(*later); thread.parent == task) thread.path[0] = task->path[0];
    return true;
}

void TaskTable::change_name(TaskId id, const std::string& name) {
    Task* const task = find(id);
    if (!task || task->name == name || rename(id, name, task->rank)) return;
    task->name = name;
    const std::string node = node_name(*task);
    outbox_.put({DAEMON_RENAMED, {.renamed = {wire::to_wire(task->path), wire::text(node)}}});
}

void TaskTable::change_title(TaskId id, const std::string& title) {
    Task* const task = find(id);
    if (!task) return;
    announce(*task);
    const std::string text = bounded(title, DAEMON_MAX_TITLE);
    outbox_.put({DAEMON_TITLE, {.title = {wire::to_wire(task->path), wire::text(text)}}});
}

void TaskTable::set_state(TaskId id, TaskState state) {
    Task* const task = find(id);
    if (!task || task->is_over() || task->state == state) return;
    if (state == TaskState::running || state == TaskState::paused) {
        announce(*task);
        task->state = state;
        return tell(*task, state, now());
    }
    if (task->live_children > 0)
        for (const auto& [other, thread] : tasks_)
            if (thread.parent == task) set_state(other, state);
    task->state = state;
    task->life.end = now();
    --task->parent->live_children;
    ended_.push_back(task);
}

void TaskTable::announce(Task& task) {
    if (task.announced) return;
    announce(*task.parent);
    task.announced = true;
    TaskId& latest = latest_[task.path];
    latest = std::max(latest, task.id);
    tell(task, TaskState::running, task.life.begin);
}

void TaskTable::announce_new() {
    for (const TaskId id : std::exchange(new_, {}))
        if (Task& task = tasks_.at(id); !task.is_thread() || !task.is_over()) announce(task);
}

void TaskTable::backdate_threads(Nanos since) {
    for (const TaskId id : new_) {
        Task& task = tasks_.at(id);
        if (task.is_thread() && !task.announced && task.parent->life.begin >= since)
            task.life.begin = task.parent->life.begin;
    }
}

std::span<Task* const> TaskTable::ended_before(Nanos time) const {
    const auto is_before = [time](const Task* task) { return task->life.end <= time; };
    return {ended_.begin(), std::partition_point(ended_.begin(), ended_.end(), is_before)};
}

void TaskTable::forget_ended_before(Nanos time) {
    announce_new();
    const std::span<Task* const> over = ended_before(time);
    for (const Task* task : over) {
        if (const auto latest = latest_.find(task->path); latest != latest_.end() && latest->second == task->id) {
            tell(*task, task->state, task->life.end);
            latest_.erase(latest);
        }
        tasks_.erase(TaskId{task->id});
    }
    ended_.erase(ended_.begin(), ended_.begin() + std::ssize(over));
}

void TaskTable::tell(const Task& task, TaskState state, Nanos time) {
    const ProgramRole role = machine_ && !task.is_thread() ? machine_->role(task.name) : ProgramRole::ordinary;
    const daemon_task news{wire::to_wire(task.path),       task.number, task.rank,
                           static_cast<wire_state>(state), time,        static_cast<unsigned>(role)};
    outbox_.put({DAEMON_TASK, {.task = news}});
}

} // namespace pleat

#pragma once

#include "common/model/source.hpp"
#include "daemon/outbox.hpp"

#include <limits>
#include <map>
#include <unordered_map>

namespace pleat {

constexpr Nanos forever = std::numeric_limits<Nanos>::max();

/// A thread, a process, or the whole host.
struct Task {
    TaskId id = whole_host;
    Task* parent = nullptr;
    int number = 0; ///< the process or thread id
    int rank = -1;
    Path path;        ///< as it was announced
    std::string name; ///< the latest
    Span life{forever, forever};
    TaskState state = TaskState::running;
    int live_children = 0;
    bool announced = false;

    bool is_thread() const { return path.size() == 2; }
    bool is_over() const { return life.end != forever; }
};

/// This host's part of the Process hierarchy. The frontend hears of a task only when that is due.
class TaskTable {
public:
    explicit TaskTable(Outbox& outbox);

    void name_host(std::string name) { host_name_ = std::move(name); }
    /// The machine must outlast every change to a task.
    void take_roles_from(const Machine& machine) { machine_ = &machine; }
    const std::string& host_name() const { return host_name_; }
    /// Its life begins with that of its first process.
    Task& host() { return tasks_.at(whole_host); }

    /// Null for a task that has been forgotten.
    Task* find(TaskId id);
    const Task* find(TaskId id) const;

    TaskId start(TaskId parent, int number, const std::string& name, int rank);
    bool rename(TaskId id, const std::string& name, int rank);
    void change_name(TaskId id, const std::string& name);
    void change_title(TaskId id, const std::string& title);
    void set_state(TaskId id, TaskState state);

    void announce(Task& task);
    /// Announces the tasks that have started, but for threads that have already ended.
    void announce_new();
    /// The processes found since this time had their threads already, however long it took to find them all.
    void backdate_threads(Nanos since);

    /// The tasks that ended before `time`, threads before their process.
    std::span<Task* const> ended_before(Nanos time) const;
    /// Tells the frontend of these and forgets them.
    void forget_ended_before(Nanos time);
    std::size_t ended_count() const { return ended_.size(); }

private:
    std::string node_name(const Task& task) const;
    void set_path(Task& task, const std::string& name) const;
    void tell(const Task& task, TaskState state, Nanos time);

    Outbox& outbox_;
    const Machine* machine_ = nullptr;
    std::string host_name_;
    std::unordered_map<TaskId, Task> tasks_;
    TaskId last_id_ = whole_host;
    std::vector<TaskId> new_;
    std::vector<Task*> ended_;
    /// After an exec two tasks can have one path, and the end of the first is then no news.
    std::map<Path, TaskId> latest_;
};

} // namespace pleat

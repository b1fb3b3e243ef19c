#pragma once

#include "frontend/consultant/settings.hpp"
#include "frontend/store/stack_shapes.hpp"

#include <memory>

namespace pleat {

/// A sampled thread. It has its own copy of its names, since the store may merge it away.
struct SampledThread {
    Path task; ///< in the Process hierarchy
    std::string host;
    std::string program;
    int rank = -1; ///< of its process
    bool is_main = false;
    Span life;
    Nanos work = 0;              ///< all of its computing so far
    std::optional<NodeId> entry; ///< the outermost of the user's procedures in which it was last seen
    bool is_launcher = false;
};

/// Time is judged in steps of about a tenth of a second, counted from the run's start.
using Step = std::int64_t;
using TimeByStep = std::map<Step, Nanos>;

struct Sample {
    std::shared_ptr<const SampledThread> thread;
    CallId call = no_call;
    wire_activity activity = WIRE_COMPUTING;
    Step step = 0;
    Nanos time = 0;
};

/// The samples of the last moments.
class Window {
public:
    Window(const Store& store, StackShapes& shapes, Nanos step_length)
        : step(step_length), store_(store), shapes_(shapes) {}

    const Nanos step;
    Span span_of(Step at) const { return {at * step, (at + 1) * step}; }

    /// Samples come before the tick that they belong to.
    void add(NodeId task, CallId call, const ActivityTimes& times);
    void tick(Span span);
    void task_changed(NodeId task);
    void forget(NodeId task) { threads_.erase(task); }

    /// Drops what came before `span`, and returns the samples within it. A thread that has finished its part of a
    /// job, while those that started with it have not, appears in them as waiting with no stack.
    std::vector<Sample> move_to(Span span);

private:
    void add_early_finishers(Span span, std::vector<Sample>& samples);

    const Store& store_;
    StackShapes& shapes_;
    std::unordered_map<NodeId, std::shared_ptr<SampledThread>> threads_;
    std::vector<Sample> pending_;
    std::vector<Sample> samples_;
};

} // namespace pleat

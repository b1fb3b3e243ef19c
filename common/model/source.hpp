#pragma once

#include "common/model/caches.hpp"
#include "common/model/code_kind.hpp"
#include "common/model/distribution.hpp"
#include "common/model/focus.hpp"
#include "common/model/metric.hpp"
#include "common/time.hpp"

#include <functional>
#include <span>

// Where the daemon's core and the platforms meet. Neither knows more of the other than this.
//
// A Machine has Sources, which get the frontend's Requests and give their data to the Sink. A source first gets
// numbers for its tasks and resources, and then gives amounts by those numbers, so that no amount costs a string.
namespace pleat {

/// A node of the Process hierarchy: a process or a thread. Never used twice.
using TaskId = std::uint64_t;
constexpr TaskId whole_host = 0;

/// A node of the Procedure hierarchy: a procedure or a library.
using ProcedureId = std::uint32_t;
constexpr ProcedureId any_procedure = 0;

using RequestId = std::uint32_t;

/// What a sampled thread was doing. The values are those of wire_activity, so they are cast to and fro.
enum class Activity : std::uint8_t { computing, sync_wait, sync_spin, io_wait, idle };

/// As wire_state.
enum class TaskState : std::uint8_t { running, paused, ended, detached };

/// Where an amount arose. It counts for the task and the tasks above it, but for exactly this procedure and
/// refinement: only the source knows whether a library's or the whole program's figure is the sum of its parts.
struct Place {
    TaskId task = whole_host;
    ProcedureId procedure = any_procedure;
    RefinementId refinement = unrefined;
};

/// Time that samples stand for.
struct SampledTime {
    Nanos time = 0;
    /// The sum of the squares of the samples' weights, from which the error follows. Time that is known adds nothing.
    double squares = 0;

    SampledTime& operator+=(SampledTime more) {
        time += more.time;
        squares += more.squares;
        return *this;
    }
};

/// In a stack, this bit marks a frame whose code lies within that of its caller.
constexpr ProcedureId inlined_frame = 1U << 31;

/// What a sample found.
struct SampledStack {
    Activity activity = Activity::computing;
    std::vector<ProcedureId> frames; ///< the innermost first
    /// Its nodes of sampled hierarchies, such as a line and each loop around it. It counts for those above them too.
    /// The store shares what lists begin with, so the nodes that vary least come first.
    std::vector<RefinementId> nodes;

    auto operator<=>(const SampledStack&) const = default;
};

struct Request {
    RequestId id = 0;
    MetricId metric = 0;
    Focus focus;
    std::string function;  ///< if not empty, stands for the focus's procedure; see ResourceSink::resolved
    bool optional = false; ///< chosen by pleat itself
};

struct CostLimit {
    double slowdown = 0.05;
    bool covers_all = false; ///< not only optional requests
};

struct SourceFile;
struct SourceQuestion;
struct TraceRow;

struct ModuleInfo {
    std::string name;
    std::string file;
    std::string build_id;
    bool executable = false;
    std::function<std::vector<std::string>()> procedures; ///< called only if somebody wants the list
};

/// Where a procedure lies in its module, as linked.
struct ProcedureFacts {
    std::uint64_t address = 0;
    std::uint32_t size = 0;
    std::string build_id;
    std::vector<std::string> symbols; ///< the linker names of its functions
    std::string line;                 ///< `halo.c:88` or `halo.c:88, in inlined pack`; empty if unknown
};

/// Takes the lives of processes and threads.
class TaskSink {
public:
    virtual ~TaskSink() = default;

    virtual TaskId process_started(int pid, const std::string& name, int rank) = 0;
    virtual TaskId thread_started(TaskId process, int tid, const std::string& name) = 0;
    /// Tasks are announced at the next tick. Until then they can be renamed; afterwards this returns false.
    virtual bool rename(TaskId task, const std::string& name, int rank) = 0;
    /// The task has taken this name, at any time. Its histograms go on under it.
    virtual void name_changed(TaskId task, const std::string& name) = 0;
    /// The process now describes itself so, in place of its arguments.
    virtual void title_changed(TaskId process, const std::string& title) = 0;
    /// A process that belongs to the run cannot be measured, so all sums over this host's processes are partial.
    virtual void process_missed(const std::string& reason) = 0;
    /// A program has started as a rank of an MPI or Slurm job.
    virtual void rank_started(int rank, int job_size) = 0;
    /// An ended or detached task takes amounts up to the next tick. Later ones count for the host alone.
    virtual void set_state(TaskId task, TaskState state) = 0;
    /// Whether the focus's Machine and Process cover this process or any of its threads.
    virtual bool covers(const Focus& focus, TaskId process) const = 0;
    /// An adopted process has its first libraries and probes.
    virtual void live() = 0;
    /// A program that is no child of the frontend's has ended with this status.
    virtual void program_ended(int status) = 0;
};

/// Takes what there is to measure, and numbers it. The same names always get the same number.
class ResourceSink {
public:
    virtual ~ResourceSink() = default;

    virtual void module_loaded(ModuleInfo module) = 0;
    virtual ProcedureId procedure(const Path& path) = 0;
    /// For a procedure or library whose names do not tell its kind. Call it before anything else refers to that.
    virtual void set_kind(ProcedureId procedure, CodeKind kind) = 0;
    /// The request's `function` names this procedure, among others perhaps.
    virtual void resolved(RequestId request, ProcedureId procedure) = 0;

    /// Adds a hierarchy to the run. Call it while the Machine is made, since the user's names are checked then.
    virtual void declare(const Hierarchy& hierarchy) = 0;
    /// Adds a metric to the run, at the same time. Fails if the name is taken.
    virtual MetricId define(const Metric& metric) = 0;
    /// Its hierarchies must have been declared. Its nodes appear in the picker.
    virtual RefinementId refinement(const Refinement& nodes) = 0;
    /// The refinements that a sample with these nodes counts for, as far as requests for the metric could have them:
    /// those that name procedures too, or those that do not.
    virtual std::vector<RefinementId> wanted_refinements(MetricId metric, bool by_procedure,
                                                         std::span<const RefinementId> nodes) = 0;
    /// Keeps the histograms that fit this focus although no user asks for them. No Source gets a request for them.
    virtual void measure_by_default(MetricId metric, const Focus& focus) = 0;
};

/// What sources tell the daemon's core, at any time. Amounts go into the next tick.
class Sink {
public:
    virtual ~Sink() = default;

    virtual const MetricCatalog& metrics() const = 0;
    virtual TaskSink& tasks() = 0;
    virtual ResourceSink& resources() = 0;

    /// The first amount for a place, even 0, opens the series that requests have for it. They count as measured
    /// from the later of the request and the task's start, until either ends. Marks stay once set,
    /// but for `refused`, which any amount without it lifts.
    virtual void add(MetricId metric, Place place, std::int64_t amount, Marks marks = 0) = 0;
    /// The same for a metric that is a distribution.
    virtual void add_values(MetricId metric, Place place, const Distribution& values, Marks marks = 0) = 0;
    /// The task's level, from the start of this tick until it is set again or the task ends. The sums above the
    /// task leave out `repeated`, a part that another task has too.
    virtual void level(MetricId metric, TaskId task, double value, double repeated = 0) = 0;
    virtual void stack(TaskId thread, SampledStack stack, SampledTime time) = 0;
    /// The rates and stacks that `report` gives count for this earlier span, and not for the next tick. Their tasks
    /// must not have ended before the last tick.
    virtual void backdate(Span span, const std::function<void()>& report) = 0;
    virtual void trace(const std::vector<TraceRow>& rows) = 0;

    virtual void notice(const std::string& text) = 0;
};

/// One kind of data. A source ignores the requests that are not its business.
class Source {
public:
    virtual ~Source() = default;

    /// Measuring has begun when this returns.
    virtual void enable(const Request&) {}
    virtual void disable(const Request&) {}
    virtual void limit_cost(CostLimit) {}
    /// Hands the sink everything up to now.
    virtual void collect() = 0;
};

/// The programs on one machine. Failures are thrown as Error.
class Machine {
public:
    virtual ~Machine() = default;

    virtual std::string name() const = 0;
    virtual std::string architecture() const = 0;
    /// All unknown, unless the platform can tell.
    virtual CacheSystem caches() const { return {}; }
    virtual std::vector<Source*> sources() = 0;

    /// Asked once for each procedure and library that has data.
    virtual CodeKind code_kind(const CodeName& name) const {
        return {is_stand_in(name.function) ? CodeKind::Form::stand_in : CodeKind::Form::native};
    }
    virtual ProgramRole role(std::string_view /*program*/) const { return ProgramRole::ordinary; }
    /// Of a procedure that was sampled. The line is the one in which it spends most time calling `callee`, directly or
    /// through libraries. With no callee, it is the one in which it computes most.
    virtual std::optional<ProcedureFacts> describe(ProcedureId /*procedure*/, ProcedureId /*callee*/) { return {}; }
    /// Fills in what is asked of a file that this machine has named in the Source hierarchy.
    virtual void read_source(const SourceQuestion&, SourceFile& /*answer*/) {}
    /// Why the programs have no function of this name, and what to do. Empty if that cannot be told.
    virtual std::string why_missing(const std::string& /*function*/) { return {}; }
    /// Reads a library's symbols before any process needs them.
    virtual void preload(const std::string& /*file*/) {}

    /// The user takes the risk that a process's sandbox kills it for a call that measuring makes there. This comes
    /// before any process.
    virtual void trust_sandboxes() {}

    /// `target` is a process id or a name. The probes are live when this returns.
    virtual void attach(const std::string& target, bool with_descendants) = 0;
    /// Follows a process that waits to call exec, and measures it from then on.
    virtual void adopt(int pid) = 0;
    /// In these three, pid 0 stands for every process. Detaching leaves the code as it was.
    virtual void pause(int pid) = 0;
    virtual void resume(int pid) = 0;
    virtual void detach(int pid) = 0;
    /// The last thing after detaching from all. It may end the daemon, with status 0.
    virtual void release() {}
};

} // namespace pleat

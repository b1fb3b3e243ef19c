#pragma once

#include "daemon/series_table.hpp"

#include <tuple>

namespace pleat {

/// Takes in all that the sources say, and turns it into messages for the frontend.
class Collector final : public Sink, TaskSink, ResourceSink {
public:
    /// `urgent` is called, perhaps from deep within a source, when there is news that should not wait for a tick.
    Collector(Outbox& outbox, std::function<void()> urgent);

    MetricCatalog catalog;
    TaskTable task_table;
    ResourceTable resource_table;
    SeriesTable series;

    /// Whether the focus's Machine covers this host.
    bool covers_host(const Focus& focus) const;
    /// Sends the procedures of each module not listed before.
    void list_procedures();
    /// How many adopted processes have gone live since the last call.
    int take_gone_live() { return std::exchange(gone_live_, 0); }
    /// Whether the last process has gone since the last call.
    bool take_emptied();
    /// Sends the stacks and amounts up to `time`, and forgets the tasks that had ended by then.
    void tick(Nanos time);

    const MetricCatalog& metrics() const override { return catalog; }
    TaskSink& tasks() override { return *this; }
    ResourceSink& resources() override { return *this; }
    void add(MetricId metric, Place place, std::int64_t amount, Marks marks) override;
    void add_values(MetricId metric, Place place, const Distribution& values, Marks marks) override;
    void level(MetricId metric, TaskId task, double value, double repeated) override;
    void stack(TaskId thread, SampledStack stack, SampledTime time) override;
    void backdate(Span span, const std::function<void()>& report) override;
    void trace(const std::vector<TraceRow>& rows) override;
    void notice(const std::string& text) override;

private:
    TaskId process_started(int pid, const std::string& name, int rank) override;
    TaskId thread_started(TaskId process, int tid, const std::string& name) override;
    bool rename(TaskId task, const std::string& name, int rank) override;
    void name_changed(TaskId task, const std::string& name) override;
    void title_changed(TaskId process, const std::string& title) override { task_table.change_title(process, title); }
    void process_missed(const std::string& reason) override;
    void rank_started(int rank, int job_size) override;
    void set_state(TaskId task, TaskState state) override;
    bool covers(const Focus& focus, TaskId process) const override;
    void live() override;
    void program_ended(int status) override;

    void module_loaded(ModuleInfo module) override;
    ProcedureId procedure(const Path& path) override { return resource_table.number_procedure(path); }
    void set_kind(ProcedureId procedure, CodeKind kind) override { resource_table.set_kind(procedure, kind); }
    void resolved(RequestId request, ProcedureId procedure) override;
    void declare(const Hierarchy& hierarchy) override { resource_table.declare(hierarchy); }
    MetricId define(const Metric& metric) override;
    RefinementId refinement(const Refinement& nodes) override { return resource_table.number_refinement(nodes); }
    std::vector<RefinementId> wanted_refinements(MetricId metric, bool by_procedure,
                                                 std::span<const RefinementId> nodes) override;
    void measure_by_default(MetricId metric, const Focus& focus) override;

    void check_descriptors();
    void send_stacks();
    void send_repeats();

    Outbox& outbox_;
    std::function<void()> urgent_;
    std::set<std::tuple<std::string, std::string, std::string, bool>> recent_modules_;
    std::vector<ModuleInfo> unlisted_modules_;
    std::map<std::pair<TaskId, SampledStack>, SampledTime> stacks_;
    std::map<std::string, unsigned> recent_notices_; ///< with the repeats that are yet to be sent
    RequestId next_default_request_ = ~RequestId{0}; ///< counts down, and the frontend counts up
    int gone_live_ = 0;
    bool occupied_ = false;
};

} // namespace pleat

#include "platforms/linux/accounts/missed_work.hpp"

#include "common/model/not_sampled.hpp"
#include "platforms/linux/tracing/targets.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

/// Less than this may only be the ends of threads that were followed.
constexpr Nanos least_thread_time = millisecond;

constexpr int children_to_judge_by = 8;

/// What is reported is never taken back.
std::int64_t excess(std::int64_t& known, std::int64_t total) {
    const std::int64_t more = std::max<std::int64_t>(total - known, 0);
    known += more;
    return more;
}

} // namespace

std::optional<MissedWork::Totals> MissedWork::read_totals() {
    const auto io = parse_io(io_file_.read());
    const auto status = parse_stat(ProcFile(process_.pid, "stat").read());
    if (!io || !status) return std::nullopt;
    return Totals{status->children_ticks * (second / sysconf(_SC_CLK_TCK)), status->children_faults, *io};
}

void MissedWork::start_from_now() { known_ = read_totals().value_or(Totals{}); }

void MissedWork::become_possible() {
    possible_ = true;
    // Children that are not measured at all are in the sums too.
    const Totals totals = read_totals().value_or(Totals{});
    excess(known_.children_time, totals.children_time);
    excess(known_.children_faults, totals.children_faults);
    excess(known_.io.operations, totals.io.operations);
    excess(known_.io.bytes, totals.io.bytes);
}

bool MissedWork::can_be_found() {
    if (loses_children_) return false;
    // Children that have just ended may not have been waited for yet.
    const std::int64_t in_sums = read_totals().value_or(Totals{}).children_faults;
    loses_children_ =
        (ended_children_ > children_to_judge_by && known_.children_faults - in_sums > faults_of_ended_children_ / 2) ||
        in_signal_set(proc_text(process_.pid, "status"), "SigIgn", SIGCHLD);
    return !loses_children_;
}

void MissedWork::add_io(IoCounts fresh) {
    known_.io.operations += fresh.operations;
    known_.io.bytes += fresh.bytes;
}

void MissedWork::add_child(Nanos time, std::int64_t faults, const MissedWork& of_child) {
    known_.children_time += time + of_child.known_.children_time;
    known_.children_faults += faults + of_child.known_.children_faults;
    add_io(of_child.known_.io);
    ++ended_children_;
    faults_of_ended_children_ += faults;
}

void MissedWork::report(const Totals& totals) {
    const Nanos time = excess(known_.children_time, totals.children_time);
    const std::int64_t faults = excess(known_.children_faults, totals.children_faults);
    if (children_ == whole_host && faults > 0)
        children_ = sink_.tasks().process_started(process_.pid, process_name(process_.pid) + " (brief children)", -1);
    const TaskId task = children_ != whole_host ? children_ : process_.task;
    if (time > 0) {
        sink_.add(metric::cpu, {task}, time);
        report_unsampled(task, time);
    }
    if (faults > 0) sink_.add(metric::page_faults, {task}, faults);
    sink_.add(metric::io_ops, {task}, excess(known_.io.operations, totals.io.operations));
    sink_.add(metric::io_bytes, {task}, excess(known_.io.bytes, totals.io.bytes));
}

void MissedWork::report_thread_time(Nanos time) {
    if (possible_ && time >= least_thread_time) report_unsampled(process_.task, time);
}

void MissedWork::finish() {
    if (children_ != whole_host) sink_.tasks().set_state(children_, TaskState::ended);
}

void MissedWork::report_unsampled(TaskId task, Nanos time) {
    sink_.add(metric::cpu, {task, sink_.resources().procedure({not_sampled})}, time, estimated);
    // The kernel keeps no sum of these.
    sink_.add(metric::context_switches, {task}, 0, partial);
    if (told_) return;
    told_ = true;
    sink_.notice(fmt::format("{} makes threads or processes so fast that following each would slow it down. Those "
                             "that last under 20 ms have no entries of their own, and are not sampled",
                             process_name(process_.pid)));
}

} // namespace pleat

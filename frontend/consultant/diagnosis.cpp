#include "frontend/consultant/blame.hpp"

#include <unordered_set>

namespace pleat {
namespace {

constexpr Nanos brief_run = second;
constexpr std::size_t many_runs = 4;

using TimeByProcedure = std::unordered_map<NodeId, Nanos>;

/// With the procedure on the stack, recursion counted once.
TimeByProcedure inclusive_times(const std::vector<Charge>& charges) {
    std::unordered_map<const StackShape*, Nanos> by_stack;
    for (const Charge& charge : charges) by_stack[charge.shape] += charge.time;
    TimeByProcedure times;
    for (const auto& [shape, time] : by_stack)
        for (const NodeId procedure : std::set<NodeId>(shape->own.begin(), shape->own.end())) times[procedure] += time;
    return times;
}

std::optional<NodeId> chief_callee(const std::vector<Charge>& charges, NodeId procedure) {
    Nanos all = 0;
    std::map<std::optional<NodeId>, Nanos> callees{{std::nullopt, 0}};
    for (const Charge& charge : charges) {
        all += charge.time;
        callees[callee_within(*charge.shape, procedure)] += charge.time;
    }
    const auto [callee, time] = largest(callees);
    return 2 * time > all ? callee : std::nullopt;
}

CallId heaviest_stack(const std::vector<Charge>& charges) {
    std::unordered_map<CallId, Nanos> times{{no_call, 0}};
    for (const Charge& charge : charges) times[charge.sample->call] += charge.time;
    return largest(times).first;
}

/// The charges of a program that is run again and again, as a compiler is, if it has most of their time.
std::vector<Charge> of_repeated_program(const std::vector<Charge>& charges) {
    Nanos all = 0;
    std::map<std::string_view, Nanos> programs{{"", 0}};
    std::map<std::string_view, std::set<const SampledThread*>> brief_runs;
    for (const Charge& charge : charges) {
        const SampledThread& thread = *charge.sample->thread;
        all += charge.time;
        programs[thread.program] += charge.time;
        if (thread.is_main && thread.life.length() < brief_run) brief_runs[thread.program].insert(&thread);
    }
    const auto [program, time] = largest(programs);
    if (2 * time <= all || brief_runs[program].size() < many_runs) return {};
    std::vector<Charge> found;
    for (const Charge& charge : charges)
        if (charge.sample->thread->program == program) found.push_back(charge);
    return found;
}

/// The machines, processes and threads that take part, so that a focus is narrowed only where there is a choice.
class Participants {
public:
    void add(const SampledThread& thread) {
        if (!thread.task.empty()) threads_[thread.host][thread.task[0]].insert(&thread);
    }

    Focus narrowed(const std::unordered_map<const SampledThread*, Nanos>& times) const {
        Nanos all = 0;
        std::map<std::string_view, Nanos> hosts, processes;
        for (const auto& [thread, time] : times) {
            all += time;
            hosts[thread->host] += time;
            if (!thread->task.empty()) processes[thread->task[0]] += time;
        }
        const auto dominates = [&](const auto& leader) {
            return static_cast<double>(leader.second) >= dominant * static_cast<double>(all);
        };
        Focus focus;
        if (processes.empty() || !dominates(largest(hosts))) return focus;
        const std::string_view host = largest(hosts).first, process = largest(processes).first;
        if (threads_.size() > 1) focus.machine = {std::string(host)};
        const auto& on_host = threads_.at(host);
        if (!dominates(largest(processes)) || !on_host.contains(process)) return focus;
        if (on_host.size() > 1 || threads_.size() > 1) focus.process = {std::string(process)};
        if (on_host.at(process).size() > 1 && dominates(largest(times))) focus.process = largest(times).first->task;
        return focus;
    }

private:
    std::map<std::string_view, std::map<std::string_view, std::set<const SampledThread*>>> threads_;
};

class SuspectFinder {
public:
    SuspectFinder(const Resources& resources, const ConsultantSettings& settings, const std::vector<Sample>& samples,
                  const Blame& blame)
        : resources_(resources), settings_(settings) {
        std::unordered_map<const SampledThread*, Nanos> by_thread;
        const auto count = [&](HypothesisId id, const std::vector<Charge>& charges) {
            for (const Charge& charge : charges) {
                result_.time[charge.sample->step] += charge.time;
                if (id != hypothesis::imbalance) result_.time_by_hypothesis[id] += charge.time;
                by_thread[charge.sample->thread.get()] += charge.time;
            }
        };
        for (HypothesisId id = 0; id < blame.charges.size(); ++id) count(id, blame.charges[id]);
        for (const Imbalance& imbalance : blame.imbalances) count(hypothesis::imbalance, imbalance.waits);

        count_idle_time(samples, by_thread);
        total_ = sum_of(result_.time);
        for (const auto& [thread, time] : by_thread)
            if (time * 50 * std::ssize(by_thread) > total_) participants_.add(*thread);

        for (HypothesisId id = 0; id < blame.charges.size(); ++id) follow_call_graph(id, blame.charges[id]);
        for (const Imbalance& imbalance : blame.imbalances) suspect(imbalance);
        rank_procedures(blame);
    }

    Diagnosis result() && { return std::move(result_); }

private:
    /// A program that mostly sleeps is not bound by the little that it does, so one thread's time always counts. So
    /// does the sleep of a thread that takes a real part.
    void count_idle_time(const std::vector<Sample>& samples, std::unordered_map<const SampledThread*, Nanos> charged) {
        std::unordered_map<const SampledThread*, Nanos> asleep;
        for (const Sample& sample : samples)
            if (sample.activity == WIRE_IDLE) asleep[sample.thread.get()] += sample.time;
        for (const Sample& sample : samples)
            if (sample.activity == WIRE_IDLE && 2 * charged[sample.thread.get()] > asleep[sample.thread.get()])
                result_.time[sample.step] += sample.time;

        // That one thread must be among the busiest. An idle thread's time would be too long on a busy machine, where
        // it passes while the others are in the run queue. Under make, each compiler does little, so programs are
        // compared as well as threads.
        std::map<std::string_view, Nanos> programs{{"", 0}};
        for (const auto& [thread, time] : charged) programs[thread->program] += time;
        const Nanos most = charged.empty() ? 0 : largest(charged).second, most_of_program = largest(programs).second;
        std::map<std::pair<Step, const SampledThread*>, Nanos> own_time;
        for (const Sample& sample : samples) {
            Nanos& time = result_.time[sample.step];
            if (4 * charged[sample.thread.get()] < most || 4 * programs[sample.thread->program] < most_of_program)
                continue;
            Nanos& own = own_time[{sample.step, sample.thread.get()}];
            own += sample.time;
            time = std::max(time, own);
        }
    }

    Nanos threshold(HypothesisId id) const {
        return std::max<Nanos>(static_cast<Nanos>(settings_.hypotheses[id].threshold * static_cast<double>(total_)), 1);
    }

    Focus focus_on(NodeId procedure, std::unordered_map<const SampledThread*, Nanos> times) {
        for (const auto& [thread, time] : times) participants_.add(*thread);
        Focus focus = participants_.narrowed(times);
        focus.procedure = resources_.path(procedure);
        return focus;
    }

    /// Each stack's time goes to its innermost procedure that has enough of it to matter. So the depth of the call
    /// chain costs nothing, and time that is spread over many small callees goes to their caller.
    void follow_call_graph(HypothesisId id, const std::vector<Charge>& charges) {
        const TimeByProcedure inclusive = inclusive_times(charges);
        std::unordered_set<NodeId> candidates;
        for (const auto& [procedure, time] : inclusive)
            if (time >= threshold(id)) candidates.insert(procedure);
        const auto owner = [&](const StackShape& shape) {
            const auto found =
                std::find_if(shape.own.begin(), shape.own.end(), [&](NodeId one) { return candidates.contains(one); });
            return found == shape.own.end() ? root::procedure : *found;
        };

        std::map<NodeId, std::vector<Charge>> owned;
        for (const Charge& charge : charges) owned[owner(*charge.shape)].push_back(charge);
        const std::vector<Charge> repeated = of_repeated_program(charges);
        const std::size_t before = result_.suspects.size();
        for (const auto& [procedure, own_charges] : owned) {
            Nanos time = 0, self = 0;
            for (const Charge& charge : own_charges) {
                time += charge.time;
                if (!charge.shape->own.empty() && charge.shape->own.front() == procedure) self += charge.time;
            }
            if (procedure == root::procedure || time < threshold(id)) continue;
            // A caller whose time lies in many small callees is a suspect only if that time is well above what larger
            // callees have claimed, and if no program is run again and again, whose name would say more.
            const Nanos claimed_below = inclusive.at(procedure) - time;
            if (self >= threshold(id) || (repeated.empty() && 2 * time > 3 * claimed_below))
                suspect(id, procedure, own_charges);
        }
        if (result_.suspects.size() == before && result_.time_by_hypothesis[id] >= 2 * threshold(id))
            suspect_library(id, repeated.empty() ? charges : repeated);
    }

    /// Threads that a stripped library has started have no procedure with a name.
    void suspect_library(HypothesisId id, const std::vector<Charge>& charges) {
        TimeByProcedure times;
        std::map<NodeId, std::vector<Charge>> by_library;
        for (const Charge& charge : charges) {
            const StackShape& shape = *charge.shape;
            const NodeId library = shape.own.empty() ? shape.library.value_or(root::procedure) : root::procedure;
            times[library] += charge.time;
            by_library[library].push_back(charge);
        }
        const auto [library, time] = largest(times);
        if (library != root::procedure && 2 * time > result_.time_by_hypothesis[id])
            suspect(id, library, by_library[library]);
        else
            suspect(id, root::procedure, charges);
    }

    void suspect(HypothesisId id, NodeId procedure, const std::vector<Charge>& charges) {
        Suspect& found = result_.suspects.emplace_back(Suspect{id, procedure});
        std::unordered_map<const SampledThread*, Nanos> by_thread;
        for (const Charge& charge : charges) {
            found.time[charge.sample->step] += charge.time;
            if (!by_thread.contains(charge.sample->thread.get())) found.threads.push_back(charge.sample->thread);
            by_thread[charge.sample->thread.get()] += charge.time;
        }
        const Nanos most = largest(by_thread).second;
        std::erase_if(found.threads, [&](const auto& thread) { return 10 * by_thread[thread.get()] < most; });
        found.stack = heaviest_stack(charges);
        found.chief_callee = chief_callee(charges, procedure);
        found.focus = focus_on(procedure, std::move(by_thread));
    }

    /// The deepest procedure that has most of the extra work.
    static NodeId cause_of(const Imbalance& imbalance, CallId& stack) {
        const TimeByProcedure extra = inclusive_times(imbalance.extra_work);
        if (extra.empty()) return root::procedure;
        const Nanos most = largest(extra).second;
        std::unordered_map<CallId, Nanos> stacks;
        std::unordered_map<CallId, NodeId> causes;
        for (const Charge& charge : imbalance.extra_work) {
            const auto& own = charge.shape->own;
            const auto cause =
                std::find_if(own.begin(), own.end(), [&](NodeId one) { return 2 * extra.at(one) > most; });
            if (cause == own.end()) continue;
            stacks[charge.sample->call] += charge.time;
            causes[charge.sample->call] = *cause;
        }
        if (stacks.empty()) return root::procedure;
        TimeByProcedure by_cause;
        for (const auto& [call, time] : stacks) by_cause[causes[call]] += time;
        const NodeId cause = largest(by_cause).first;
        std::erase_if(stacks, [&](const auto& one) { return causes[one.first] != cause; });
        stack = largest(stacks).first;
        return cause;
    }

    void suspect(const Imbalance& imbalance) {
        Suspect found{hypothesis::imbalance};
        // Scaled so that the share is 100% when one has all the work, whatever the size of the team.
        const auto size = static_cast<Nanos>(imbalance.team_size);
        for (const Charge& wait : imbalance.waits) found.time[wait.sample->step] += wait.time * size / (size - 1);
        result_.time_by_hypothesis[hypothesis::imbalance] += sum_of(found.time);
        const double unevenness =
            imbalance.waiting_share * static_cast<double>(imbalance.waiting.size()) / static_cast<double>(size - 1);
        if (sum_of(found.time) < threshold(hypothesis::imbalance) ||
            unevenness < settings_.hypotheses[hypothesis::imbalance].threshold)
            return;
        found.procedure = cause_of(imbalance, found.stack);
        found.chief_callee = chief_callee(imbalance.extra_work, found.procedure);
        found.threads = imbalance.waiting;
        found.overloaded = imbalance.overloaded;
        found.waiting_stack = heaviest_stack(imbalance.waits);
        found.waiting_share = imbalance.waiting_share;
        std::unordered_map<const SampledThread*, Nanos> overloaded;
        for (const auto& thread : imbalance.overloaded) overloaded[thread.get()] = 1;
        found.focus = focus_on(found.procedure, std::move(overloaded));
        result_.suspects.push_back(std::move(found));
    }

    void rank_procedures(const Blame& blame) {
        TimeByProcedure times;
        for (const auto& charges : blame.charges)
            for (const auto& [procedure, time] : inclusive_times(charges)) times[procedure] += time;
        // Of procedures that are on the same stacks, callers come first.
        std::map<NodeId, std::size_t> depths;
        for (const auto& charges : blame.charges)
            for (const Charge& charge : charges)
                for (std::size_t i = 0; i < charge.shape->own.size(); ++i)
                    depths[charge.shape->own[i]] = charge.shape->own.size() - i;
        for (const auto& [procedure, time] : times) result_.busiest.push_back(procedure);
        std::sort(result_.busiest.begin(), result_.busiest.end(), [&](NodeId a, NodeId b) {
            return times[a] != times[b] ? times[a] > times[b] : depths[a] < depths[b];
        });
    }

    const Resources& resources_;
    const ConsultantSettings& settings_;
    Diagnosis result_;
    Nanos total_ = 0;
    Participants participants_;
};

} // namespace

Nanos sum_of(const TimeByStep& times) {
    Nanos sum = 0;
    for (const auto& [step, time] : times) sum += time;
    return sum;
}

Diagnosis diagnose(const Resources& resources, StackShapes& shapes, const ConsultantSettings& settings,
                   const std::vector<Sample>& samples, Span span, const ThreadMetrics& metrics) {
    return SuspectFinder(resources, settings, samples, assign_blame(shapes, samples, span, metrics)).result();
}

} // namespace pleat

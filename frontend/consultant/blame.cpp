#include "frontend/consultant/blame.hpp"

#include <numeric>

namespace pleat {
namespace {

/// What a thread does with its time.
enum TimeClass : std::uint8_t {
    work,
    locking,   ///< computing within a lock's own code
    lock,      ///< waiting for one
    barrier,   ///< or a message
    condition, ///< any wait for another thread that may be mere idleness
    finished,  ///< it has ended, and the rest of its team has not
    storage,
    stream, ///< a pipe, a socket or a terminal
    poll,
    sleep,
    idle, ///< never charged
    class_count
};

/// A member with less than this share of the most loaded member's work is underloaded.
constexpr double even_enough = 0.85;
/// Below this share of the time, a thread takes no part.
constexpr double negligible = 0.02;
constexpr double busy_enough = 0.2;
constexpr double saturated = 0.8;

TimeClass class_of(const Sample& sample, const StackShape& shape) {
    if (shape.wait == WaitReason::start_up) return idle;
    const bool at_lock = shape.wait == WaitReason::lock || shape.wait == WaitReason::interpreter_lock;
    switch (sample.activity) {
    case WIRE_COMPUTING:
        if (shape.wait == WaitReason::storage && shape.library_call && !shape.transfers) return storage;
        return at_lock && shape.library_call ? locking : work;
    case WIRE_SYNC_WAIT:
    case WIRE_SYNC_SPIN:
        if (sample.call == no_call) return finished;
        if (shape.own.empty()) return condition;
        // A thread that spins in the user's own code is not merely idle, also while others have the processor.
        if (shape.in_own_code && shape.wait <= WaitReason::condition) return lock;
        return at_lock ? lock : shape.wait == WaitReason::barrier ? barrier : condition;
    case WIRE_IO_WAIT:
        if (shape.own.empty() || shape.wait == WaitReason::listen) return idle;
        return shape.wait == WaitReason::storage ? storage : shape.wait == WaitReason::poll ? poll : stream;
    default: return shape.own.empty() ? idle : shape.wait == WaitReason::condition ? condition : sleep;
    }
}

Nanos part_of(Nanos time, double fraction) {
    return static_cast<Nanos>(static_cast<double>(time) * std::clamp(fraction, 0.0, 1.0));
}

/// One thread's time in the window.
struct ThreadTime {
    std::shared_ptr<const SampledThread> thread;
    std::array<std::vector<Charge>, class_count> charges;
    std::array<Nanos, class_count> time{};
    Nanos spinning = 0;
    /// In the run queue: ready to run, but without a processor.
    Nanos queued = 0;
    /// It has been in one wait all along.
    bool dormant = false;

    Nanos computing() const { return time[work] + time[locking]; }
    Nanos busy() const { return computing() + time[lock] + time[storage]; }
    /// Time that may be idleness, or may be part of the job.
    Nanos pausing() const { return dormant ? 0 : time[stream] + time[sleep]; }
    /// The part of `queued` that has delayed real work. A thread that only wakes up briefly loses little.
    Nanos delayed() const { return std::min(queued, 5 * (computing() + spinning)); }
    /// It works whenever it has a processor.
    bool is_saturated(Nanos load) const { return ratio(load + queued, total() + queued) > saturated; }
    Nanos total() const { return std::accumulate(time.begin(), time.end(), Nanos{0}); }

    bool works_within(std::optional<NodeId> procedure) const {
        Nanos within = 0;
        for (const Charge& charge : charges[work])
            if (std::count(charge.shape->own.begin(), charge.shape->own.end(), procedure) > 0) within += charge.time;
        return ratio(within, time[work]) > 0.1;
    }

    /// The procedure of the user's in which it computes the most.
    std::optional<NodeId> hottest_procedure() const {
        std::map<std::optional<NodeId>, Nanos> times{{std::nullopt, 0}};
        for (const Charge& charge : charges[work])
            if (!charge.shape->own.empty()) times[charge.shape->own.front()] += charge.time;
        return largest(times).first;
    }

    /// Moves this fraction of a class's uncharged time to `into`.
    void charge(TimeClass kind, double fraction, std::vector<Charge>& into) {
        for (Charge& left : charges[kind]) {
            const Nanos part = part_of(left.time, fraction);
            if (part > 0) into.push_back({left.sample, left.shape, part});
            left.time -= part;
            time[kind] -= part;
        }
    }
};

using ThreadTimes = std::unordered_map<const SampledThread*, ThreadTime>;
/// The main threads of a job's ranks, or the threads of one program.
using Team = std::vector<ThreadTime*>;

void add_mean_work(const Team& members, int sign, bool with_pauses, std::vector<Charge>& into) {
    for (const ThreadTime* member : members)
        for (const TimeClass kind : {work, locking, lock, storage, stream, sleep})
            for (const Charge& charge : member->charges[kind])
                if (with_pauses || (kind != sleep && kind != stream))
                    into.push_back({charge.sample, charge.shape, sign * charge.time / std::ssize(members)});
}

/// Compares the work of a team's members with that of the most loaded one.
class Balance {
public:
    Balance(const Team& team, Nanos length)
        : team_(team), length_(length),
          has_barrier_(
              std::any_of(team.begin(), team.end(), [&](ThreadTime* one) { return takes_part(one->time[barrier]); })),
          heaviest_(**std::max_element(team.begin(), team.end(), [&](auto a, auto b) { return load(*a) < load(*b); })),
          most_(load(heaviest_)), hottest_procedure_(heaviest_.hottest_procedure()) {}

    std::optional<Imbalance> imbalance() const {
        Team overloaded, underloaded;
        for (ThreadTime* member : team_)
            if (member == &heaviest_ || shares_job(*member) ||
                takes_part(member->time[barrier] + member->time[finished]))
                (ratio(load(*member), most_) > even_enough ? overloaded : underloaded).push_back(member);
        if (overloaded.empty()) return std::nullopt;

        Imbalance found{.team_size = overloaded.size() + underloaded.size()};
        add_mean_work(overloaded, 1, has_barrier_, found.extra_work);
        add_mean_work(underloaded, -1, has_barrier_, found.extra_work);
        for (ThreadTime* member : underloaded) charge_waiting(*member, found);
        if (found.waiting.empty()) return std::nullopt;
        found.waiting_share /= static_cast<double>(found.waiting.size());
        for (const ThreadTime* member : overloaded) found.overloaded.push_back(member->thread);
        return found;
    }

private:
    bool takes_part(Nanos time) const { return ratio(time, length_) > negligible; }
    /// With a barrier, a member's sleeps and reads delay the others as its work does.
    Nanos load(const ThreadTime& member) const { return member.busy() + (has_barrier_ ? member.pausing() : 0); }

    bool shares_job(const ThreadTime& member) const {
        if (ratio(load(member), most_) <= negligible) return false;
        // All processes of a program start in `main`, also a parent that only hands out the work.
        if (member.thread->is_main && heaviest_.thread->is_main) return member.works_within(hottest_procedure_);
        return member.works_within(heaviest_.thread->entry) || heaviest_.works_within(member.thread->entry);
    }

    /// The classes of time in which this member may be waiting for the most loaded one.
    std::vector<TimeClass> slack_of(const ThreadTime& member) const {
        if (!shares_job(member) || !heaviest_.is_saturated(most_)) return {barrier, finished};
        if (member.thread->host == heaviest_.thread->host) return {barrier, finished, condition};
        return {barrier, finished, condition, poll, idle};
    }

    void charge_waiting(ThreadTime& member, Imbalance& found) const {
        const std::vector<TimeClass> kinds = slack_of(member);
        Nanos slack = 0;
        for (const TimeClass kind : kinds) slack += member.time[kind];
        if (!takes_part(slack)) return;
        // On a busy machine the extra work takes longer than its processor time, and so does the wait for it.
        const Nanos stretched = most_ + heaviest_.queued;
        const Nanos shortfall = part_of(stretched, ratio(most_ - load(member), most_));
        // A member that comes to a barrier early may spend the rest of the round in the run queue.
        const Nanos queued_at_barrier = takes_part(member.time[barrier]) ? member.queued : 0;
        found.waiting.push_back(member.thread);
        found.waiting_share += ratio(std::min(shortfall, slack + queued_at_barrier), stretched);
        for (const TimeClass kind : kinds) member.charge(kind, ratio(shortfall, slack), found.waits);
    }

    const Team& team_;
    const Nanos length_;
    const bool has_barrier_;
    const ThreadTime& heaviest_;
    const Nanos most_;
    const std::optional<NodeId> hottest_procedure_;
};

/// With more threads than processors, each one that is kept from running makes all the others wait. That is no
/// fault of the program's, so only the rest of the waiting counts.
void charge_unexplained(const Team& members, TimeClass kind, std::vector<Charge>& into) {
    Nanos waited = 0, queued = 0;
    for (const ThreadTime* member : members) {
        waited += member->time[kind];
        queued += member->delayed();
        // A rank waits by spinning, and so do some threads. What they wait without spinning is time in the run queue.
        const bool spins_when_crowded = ratio(member->spinning, member->time[kind]) > busy_enough &&
                                        ratio(member->queued, member->computing()) > busy_enough;
        if (spins_when_crowded || (member->thread->rank >= 0 && member->spinning > 0))
            queued += std::max<Nanos>(member->time[kind] - member->spinning, 0);
    }
    const double unexplained = 1 - ratio(queued * std::max<Nanos>(std::ssize(members) - 1, 1), waited);
    for (ThreadTime* member : members) member->charge(kind, unexplained, into);
}

/// Threads that wait on a condition contend, rather than idle, if they all get turns, one of them is always at
/// work, and nobody else is there to hand out that work.
void charge_contended_conditions(const Team& team, Nanos length, std::vector<Charge>& into) {
    Team contenders;
    Nanos at_work = 0;
    for (ThreadTime* member : team) {
        const bool joins =
            member->thread->is_main && ratio(member->time[condition], member->total()) > 1 - 2 * negligible;
        if (member->dormant || joins) continue;
        if (ratio(member->time[condition], length) < negligible) return;
        contenders.push_back(member);
        at_work += member->busy() + member->pausing() + member->queued;
    }
    const auto same_job = [&](const ThreadTime* one) {
        return one->thread->entry == contenders.front()->thread->entry;
    };
    if (contenders.size() > 1 && ratio(at_work, length) > saturated &&
        std::all_of(contenders.begin(), contenders.end(), same_job))
        charge_unexplained(contenders, condition, into);
}

void charge_locks(const Team& team, Nanos length, Blame& blame) {
    Nanos blocked = 0, computing = 0;
    for (const ThreadTime* member : team) {
        blocked += member->time[lock];
        computing += member->computing();
    }
    // Taking a lock that nobody else wants is ordinary work.
    const HypothesisId taking = ratio(blocked, length) > negligible ? hypothesis::sync_wait : hypothesis::cpu_bound;
    // Where processors are short, a thread that is woken for a lock joins the run queue, and then finds the lock taken
    // again. Under real contention that is waiting too.
    const bool contended = ratio(blocked, blocked + computing) > busy_enough && blocked < 2 * computing;
    for (ThreadTime* member : team) {
        if (contended)
            for (Charge& charge : member->charges[lock])
                charge.time += part_of(member->queued, ratio(charge.time, member->total()));
        member->charge(locking, 1, blame.charges[taking]);
        member->charge(lock, 1, blame.charges[hypothesis::sync_wait]);
    }
}

/// What all the threads are doing, which tells whether one's wait for input or output holds anything up.
class ThreadActivity {
public:
    ThreadActivity(const ThreadTimes& times, Nanos length, const ThreadMetrics& metrics) : length_(length) {
        for (const auto& [thread, spent] : times) {
            work_ += work_beside_io(spent);
            all_dormant_ &= spent.dormant;
            if (thread->is_main && 2 * spent.time[sleep] > spent.total()) sleeping_.insert(process_of(spent));
            if (2 * (spent.computing() + spent.delayed()) > length && spent.is_saturated(spent.computing()) &&
                metrics.transfers(*thread))
                slowest_stages_.insert(process_of(spent));
        }
    }

    /// A thread that has been in one wait all along counts only if the program may be stuck on it.
    bool is_active(const ThreadTime& spent) const {
        if (!spent.dormant) return true;
        if (spent.thread->is_main) return !others_busy(spent);
        return all_dormant_ && !sleeping_.contains(process_of(spent));
    }

    /// Whether a wait for input or output holds the program up. A helper thread's does not while other threads are
    /// busy. Nor does that of a pipeline's stage while another stage is saturated.
    bool wait_matters(const ThreadTime& spent, TimeClass kind) const {
        if (slowest_stages_.size() > slowest_stages_.count(process_of(spent))) return false;
        if (kind == poll) return !spent.dormant && spent.thread->is_main && !others_busy(spent);
        return is_active(spent) && (spent.thread->is_main || !others_busy(spent));
    }

private:
    static std::string_view process_of(const ThreadTime& spent) {
        return spent.thread->task.empty() ? std::string_view() : spent.thread->task.front();
    }

    static Nanos work_beside_io(const ThreadTime& spent) {
        const bool works = !spent.dormant && spent.time[stream] + spent.time[poll] < spent.computing();
        return works ? spent.computing() + spent.time[barrier] + spent.delayed() : 0;
    }

    bool others_busy(const ThreadTime& spent) const {
        return ratio(work_ - work_beside_io(spent), length_) > busy_enough;
    }

    Nanos length_;
    Nanos work_ = 0;
    bool all_dormant_ = true;
    std::set<std::string_view> sleeping_;       ///< the processes whose main thread mostly sleeps
    std::set<std::string_view> slowest_stages_; ///< the processes that read or write, and are saturated
};

void charge_work_and_io(const ThreadTime& spent, const ThreadActivity& all_threads, const ThreadMetrics& metrics,
                        Blame& blame) {
    for (const TimeClass kind : {work, storage, stream, poll}) {
        const bool matters = kind == work || kind == storage || all_threads.wait_matters(spent, kind);
        for (const Charge& charge : spent.charges[kind]) {
            const StackShape& shape = *charge.shape;
            if (shape.transfers && !shape.own.empty() && all_threads.is_active(spent) &&
                metrics.small_transfers(shape.own.front(), *spent.thread))
                blame.charges[hypothesis::small_io].push_back(charge);
            else if (matters)
                blame.charges[kind == work ? hypothesis::cpu_bound : hypothesis::io_wait].push_back(charge);
        }
    }
}

ThreadTimes classify_time(StackShapes& shapes, const std::vector<Sample>& samples, Span span,
                          const ThreadMetrics& metrics) {
    ThreadTimes times;
    for (const Sample& sample : samples) {
        ThreadTime& spent = times[sample.thread.get()];
        const StackShape& shape = shapes[sample.call];
        const TimeClass kind = class_of(sample, shape);
        spent.thread = sample.thread;
        spent.charges[kind].push_back({&sample, &shape, sample.time});
        spent.time[kind] += sample.time;
        if (sample.activity == WIRE_SYNC_SPIN) spent.spinning += sample.time;
    }
    for (auto& [thread, spent] : times) {
        const Nanos life = span.overlap(thread->life).length();
        spent.queued = std::max<Nanos>(life - spent.total() + spent.time[finished], 0);
        spent.dormant = ratio(spent.computing(), life) < negligible && !metrics.wakes_up(*thread);
    }
    return times;
}

} // namespace

Blame assign_blame(StackShapes& shapes, const std::vector<Sample>& samples, Span span, const ThreadMetrics& metrics) {
    ThreadTimes times = classify_time(shapes, samples, span, metrics);
    const ThreadActivity all_threads(times, span.length(), metrics);
    Blame blame;
    std::map<std::string_view, Team> teams;
    for (auto& [thread, spent] : times) {
        charge_work_and_io(spent, all_threads, metrics, blame);
        teams[thread->rank >= 0 && thread->is_main ? std::string_view() : thread->program].push_back(&spent);
    }
    for (const auto& [name, team] : teams) {
        if (auto imbalance = Balance(team, span.length()).imbalance())
            blame.imbalances.push_back(std::move(*imbalance));
        Team at_barriers;
        std::copy_if(team.begin(), team.end(), std::back_inserter(at_barriers),
                     [](const ThreadTime* one) { return !one->dormant || one->time[barrier] > 0; });
        charge_unexplained(at_barriers, barrier, blame.charges[hypothesis::sync_wait]);
        charge_contended_conditions(team, span.length(), blame.charges[hypothesis::sync_wait]);
        charge_locks(team, span.length(), blame);
    }
    return blame;
}

} // namespace pleat

#include "frontend/consultant/blame.hpp"

#include <numeric>

namespace pleat {
namespace {

using Call = StackShape::Call;

/// What a thread does with its time. `condition` is any wait for another thread that may be mere idleness.
enum Use : std::uint8_t {
    work,
    locking,
    lock,
    barrier,
    condition,
    finished,
    storage,
    stream,
    poll,
    sleep,
    idle,
    use_count
};

/// One who has less than this of the most loaded one's work is waiting for it.
constexpr double even_enough = 0.85;
/// Below this share of the time, a thread takes no part.
constexpr double trifle = 0.02;
constexpr double busy_enough = 0.2;
constexpr double saturated = 0.8;

Use use_of(const Sample& sample, const StackShape& shape) {
    if (shape.call == Call::start_up) return idle;
    switch (sample.activity) {
    case WIRE_COMPUTING:
        if (shape.call == Call::storage && shape.library_call && !shape.transfers) return storage;
        return shape.call == Call::lock && shape.library_call ? locking : work;
    case WIRE_SYNC_WAIT:
    case WIRE_SYNC_SPIN:
        if (sample.call == no_call) return finished;
        if (shape.own.empty()) return condition;
        // A thread that spins in the user's own code is not merely idle.
        if (shape.in_own_code && shape.call == Call::other && sample.activity == WIRE_SYNC_SPIN) return lock;
        return shape.call == Call::lock ? lock : shape.call == Call::barrier ? barrier : condition;
    case WIRE_IO_WAIT:
        if (shape.own.empty() || shape.call == Call::listen) return idle;
        return shape.call == Call::storage ? storage : shape.call == Call::poll ? poll : stream;
    default: return shape.own.empty() ? idle : sleep;
    }
}

Nanos part_of(Nanos time, double fraction) {
    return static_cast<Nanos>(static_cast<double>(time) * std::clamp(fraction, 0.0, 1.0));
}

/// One thread's time in the window.
struct Tally {
    std::shared_ptr<const Worker> worker;
    std::array<std::vector<Charge>, use_count> charges;
    std::array<Nanos, use_count> time{};
    Nanos spinning = 0;
    /// Ready to run, but kept from the processor.
    Nanos starved = 0;
    /// It has been in one wait all along.
    bool dormant = false;

    Nanos computing() const { return time[work] + time[locking]; }
    Nanos busy() const { return computing() + time[lock] + time[storage]; }
    /// Time that may be idleness, or may be part of the job.
    Nanos pausing() const { return dormant ? 0 : time[stream] + time[sleep]; }
    /// The part of `starved` that has held up real work, rather than a mere waking.
    Nanos hindered() const { return std::min(starved, 5 * (computing() + spinning)); }
    Nanos total() const { return std::accumulate(time.begin(), time.end(), Nanos{0}); }

    bool works_within(std::optional<NodeId> procedure) const {
        Nanos within = 0;
        for (const Charge& charge : charges[work])
            if (std::count(charge.shape->own.begin(), charge.shape->own.end(), procedure) > 0) within += charge.time;
        return ratio(within, time[work]) > 0.1;
    }

    /// Moves this fraction of what is left of one use to `into`.
    void charge(Use use, double fraction, std::vector<Charge>& into) {
        for (Charge& left : charges[use]) {
            const Nanos part = part_of(left.time, fraction);
            if (part > 0) into.push_back({left.sample, left.shape, part});
            left.time -= part;
            time[use] -= part;
        }
    }
};

/// The main threads of MPI's ranks, or the threads of one program.
using Team = std::vector<Tally*>;

void add_mean_work(const Team& members, int sign, bool with_pauses, std::vector<Charge>& into) {
    for (const Tally* member : members)
        for (const Use use : {work, locking, lock, storage, stream, sleep})
            for (const Charge& charge : member->charges[use])
                if (with_pauses || (use != sleep && use != stream))
                    into.push_back({charge.sample, charge.shape, sign * charge.time / std::ssize(members)});
}

std::optional<Imbalance> find_imbalance(const Team& team, Nanos length) {
    // Whoever sleeps on the way to a barrier holds the others up just the same.
    const bool meets =
        std::any_of(team.begin(), team.end(), [&](Tally* one) { return ratio(one->time[barrier], length) > trifle; });
    const auto load = [&](const Tally* one) { return one->busy() + (meets ? one->pausing() : 0); };
    const Tally* const heaviest =
        *std::max_element(team.begin(), team.end(), [&](auto a, auto b) { return load(a) < load(b); });
    const Nanos most = load(heaviest);
    const bool never_rests = ratio(most + heaviest->starved, heaviest->total() + heaviest->starved) > saturated;

    Imbalance found;
    Team overloaded, waiting;
    std::vector<std::vector<Use>> slack_uses;
    for (Tally* member : team) {
        const bool shares_job = ratio(load(member), most) > trifle && (member->works_within(heaviest->worker->entry) ||
                                                                       heaviest->works_within(member->worker->entry));
        const bool at_barrier = ratio(member->time[barrier] + member->time[finished], length) > trifle;
        if (member != heaviest && !shares_job && !at_barrier) continue;
        ++found.team_size;
        if (ratio(load(member), most) > even_enough) {
            overloaded.push_back(member);
            continue;
        }
        waiting.push_back(member);
        std::vector<Use>& uses = slack_uses.emplace_back(std::vector{barrier, finished});
        if (shares_job && never_rests) uses.push_back(condition);
        if (shares_job && never_rests && member->worker->host != heaviest->worker->host)
            uses.insert(uses.end(), {poll, idle});
    }
    add_mean_work(overloaded, 1, meets, found.extra_work);
    add_mean_work(waiting, -1, meets, found.extra_work);

    for (std::size_t index = 0; index < waiting.size(); ++index) {
        Tally& member = *waiting[index];
        Nanos slack = 0;
        for (const Use use : slack_uses[index]) slack += member.time[use];
        if (ratio(slack, length) < trifle) continue;
        // On a busy machine the extra work takes longer than its processor time, and so does the wait for it.
        const Nanos shortfall = most - load(&member);
        const Nanos waited = std::min(part_of(most + heaviest->starved, ratio(shortfall, most)), slack);
        for (const Use use : slack_uses[index]) member.charge(use, ratio(waited, slack), found.waits);
        found.waiting.push_back(member.worker);
        found.waiting_share += ratio(waited, most + heaviest->starved);
    }
    if (found.waiting.empty()) return std::nullopt;
    found.waiting_share /= static_cast<double>(found.waiting.size());
    for (const Tally* member : overloaded) found.overloaded.push_back(member->worker);
    return found;
}

/// With more threads than processors, each one that is kept from running makes all the others wait. That is no
/// fault of the program's, so only the rest of the waiting counts.
void charge_unexplained(const Team& members, Use use, std::vector<Charge>& into) {
    Nanos waited = 0, starved = 0;
    for (const Tally* member : members) {
        waited += member->time[use];
        starved += member->hindered();
        // An MPI rank waits by spinning, so any more of its waiting is time in the run queue. So it is for an OpenMP
        // thread that is kept from its work too.
        const bool spins_when_crowded = ratio(member->spinning, member->time[use]) > busy_enough &&
                                        ratio(member->starved, member->computing()) > busy_enough;
        if (spins_when_crowded || (member->worker->rank >= 0 && member->spinning > 0))
            starved += std::max<Nanos>(member->time[use] - member->spinning, 0);
    }
    const double unexplained = 1 - ratio(starved * std::max<Nanos>(std::ssize(members) - 1, 1), waited);
    for (Tally* member : members) member->charge(use, unexplained, into);
}

/// Threads that wait on a condition contend, rather than idle, if they all get turns, one of them is always at
/// work, and nobody else is there to hand out that work.
void charge_contended_conditions(const Team& team, Nanos length, std::vector<Charge>& into) {
    Team contenders;
    Nanos at_work = 0;
    for (Tally* member : team) {
        const bool joins = member->worker->is_main && ratio(member->time[condition], member->total()) > 1 - 2 * trifle;
        if (member->dormant || joins) continue;
        if (ratio(member->time[condition], length) < trifle) return;
        contenders.push_back(member);
        at_work += member->busy() + member->pausing() + member->starved;
    }
    const auto same_job = [&](const Tally* one) { return one->worker->entry == contenders.front()->worker->entry; };
    if (contenders.size() > 1 && ratio(at_work, length) > saturated &&
        std::all_of(contenders.begin(), contenders.end(), same_job))
        charge_unexplained(contenders, condition, into);
}

void charge_locks(const Team& team, Nanos length, Blame& blame) {
    Nanos blocked = 0;
    for (const Tally* member : team) blocked += member->time[lock];
    // Taking a lock that nobody else wants is ordinary work.
    const HypothesisId taking = ratio(blocked, length) > trifle ? hypothesis::sync_wait : hypothesis::cpu_bound;
    for (Tally* member : team) {
        member->charge(locking, 1, blame.charges[taking]);
        member->charge(lock, 1, blame.charges[hypothesis::sync_wait]);
    }
}

/// A helper that waits for input while other threads have the work holds nothing up.
void charge_work_and_io(Tally& tally, bool others_busy, bool all_dormant, const Clues& clues, Blame& blame) {
    const bool main = tally.worker->is_main;
    const bool active = !tally.dormant || all_dormant || (main && !others_busy);
    const bool waits_matter = active && (main || !others_busy);
    const bool polls_matter = !tally.dormant && main && !others_busy;
    for (const Use use : {work, storage, stream, poll}) {
        for (const Charge& charge : tally.charges[use]) {
            const StackShape& shape = *charge.shape;
            if (shape.transfers && !shape.own.empty() && active &&
                clues.small_transfers(shape.own.front(), *tally.worker))
                blame.charges[hypothesis::small_io].push_back(charge);
            else if (use == work)
                blame.charges[hypothesis::cpu_bound].push_back(charge);
            else if (use == storage || (use == stream ? waits_matter : polls_matter))
                blame.charges[hypothesis::io_wait].push_back(charge);
        }
    }
}

} // namespace

Blame assign_blame(StackShapes& shapes, const std::vector<Sample>& samples, Span span, const Clues& clues) {
    std::unordered_map<const Worker*, Tally> tallies;
    for (const Sample& sample : samples) {
        Tally& tally = tallies[sample.worker.get()];
        const StackShape& shape = shapes[sample.call];
        const Use use = use_of(sample, shape);
        tally.worker = sample.worker;
        tally.charges[use].push_back({&sample, &shape, sample.time});
        tally.time[use] += sample.time;
        if (sample.activity == WIRE_SYNC_SPIN) tally.spinning += sample.time;
    }

    std::map<std::string_view, Team> teams;
    Nanos work_beside_io = 0;
    bool all_dormant = true;
    const auto work_of_non_waiter = [&](const Tally& tally) {
        const bool works = !tally.dormant && tally.time[stream] + tally.time[poll] < tally.computing();
        return works ? tally.computing() + tally.time[barrier] + tally.hindered() : 0;
    };
    for (auto& [worker, tally] : tallies) {
        tally.starved = std::max<Nanos>(span.overlap(worker->life).length() - tally.total() + tally.time[finished], 0);
        tally.dormant = ratio(tally.computing(), span.length()) < trifle && !clues.wakes_up(*worker);
        teams[worker->rank >= 0 && worker->is_main ? std::string_view() : worker->program].push_back(&tally);
        work_beside_io += work_of_non_waiter(tally);
        all_dormant &= tally.dormant;
    }

    Blame blame;
    for (auto& [worker, tally] : tallies) {
        const bool others_busy = ratio(work_beside_io - work_of_non_waiter(tally), span.length()) > busy_enough;
        charge_work_and_io(tally, others_busy, all_dormant, clues, blame);
    }
    for (const auto& [name, team] : teams) {
        if (auto imbalance = find_imbalance(team, span.length())) blame.imbalances.push_back(std::move(*imbalance));
        Team meeting;
        std::copy_if(team.begin(), team.end(), std::back_inserter(meeting),
                     [](const Tally* one) { return !one->dormant || one->time[barrier] > 0; });
        charge_unexplained(meeting, barrier, blame.charges[hypothesis::sync_wait]);
        charge_contended_conditions(team, span.length(), blame.charges[hypothesis::sync_wait]);
        charge_locks(team, span.length(), blame);
    }
    return blame;
}

} // namespace pleat

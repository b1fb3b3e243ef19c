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
    const bool at_lock = shape.call == Call::lock || shape.call == Call::interpreter_lock;
    switch (sample.activity) {
    case WIRE_COMPUTING:
        if (shape.call == Call::storage && shape.library_call && !shape.transfers) return storage;
        return at_lock && shape.library_call ? locking : work;
    case WIRE_SYNC_WAIT:
    case WIRE_SYNC_SPIN:
        if (sample.call == no_call) return finished;
        if (shape.own.empty()) return condition;
        // A thread that spins in the user's own code is not merely idle, also while others have the processor.
        if (shape.in_own_code && shape.call <= Call::condition) return lock;
        return at_lock ? lock : shape.call == Call::barrier ? barrier : condition;
    case WIRE_IO_WAIT:
        if (shape.own.empty() || shape.call == Call::listen) return idle;
        return shape.call == Call::storage ? storage : shape.call == Call::poll ? poll : stream;
    default: return shape.own.empty() ? idle : shape.call == Call::condition ? condition : sleep;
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
    /// It works whenever it has a processor.
    bool never_rests(Nanos load) const { return ratio(load + starved, total() + starved) > saturated; }
    Nanos total() const { return std::accumulate(time.begin(), time.end(), Nanos{0}); }

    bool works_within(std::optional<NodeId> procedure) const {
        Nanos within = 0;
        for (const Charge& charge : charges[work])
            if (std::count(charge.shape->own.begin(), charge.shape->own.end(), procedure) > 0) within += charge.time;
        return ratio(within, time[work]) > 0.1;
    }

    /// The procedure of the user's in which it computes the most.
    std::optional<NodeId> workplace() const {
        std::map<std::optional<NodeId>, Nanos> times{{std::nullopt, 0}};
        for (const Charge& charge : charges[work])
            if (!charge.shape->own.empty()) times[charge.shape->own.front()] += charge.time;
        return largest(times).first;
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

using Tallies = std::unordered_map<const Worker*, Tally>;
/// The main threads of MPI's ranks, or the threads of one program.
using Team = std::vector<Tally*>;

void add_mean_work(const Team& members, int sign, bool with_pauses, std::vector<Charge>& into) {
    for (const Tally* member : members)
        for (const Use use : {work, locking, lock, storage, stream, sleep})
            for (const Charge& charge : member->charges[use])
                if (with_pauses || (use != sleep && use != stream))
                    into.push_back({charge.sample, charge.shape, sign * charge.time / std::ssize(members)});
}

/// Compares the work of a team's members with that of the most loaded one.
class Balance {
public:
    Balance(const Team& team, Nanos length)
        : team_(team), length_(length),
          meets_(std::any_of(team.begin(), team.end(), [&](Tally* one) { return takes_part(one->time[barrier]); })),
          heaviest_(**std::max_element(team.begin(), team.end(), [&](auto a, auto b) { return load(*a) < load(*b); })),
          most_(load(heaviest_)), workplace_(heaviest_.workplace()) {}

    std::optional<Imbalance> imbalance() const {
        Team overloaded, underloaded;
        for (Tally* member : team_)
            if (member == &heaviest_ || shares_job(*member) ||
                takes_part(member->time[barrier] + member->time[finished]))
                (ratio(load(*member), most_) > even_enough ? overloaded : underloaded).push_back(member);
        if (overloaded.empty()) return std::nullopt;

        Imbalance found{.team_size = overloaded.size() + underloaded.size()};
        add_mean_work(overloaded, 1, meets_, found.extra_work);
        add_mean_work(underloaded, -1, meets_, found.extra_work);
        for (Tally* member : underloaded) charge_waiting(*member, found);
        if (found.waiting.empty()) return std::nullopt;
        found.waiting_share /= static_cast<double>(found.waiting.size());
        for (const Tally* member : overloaded) found.overloaded.push_back(member->worker);
        return found;
    }

private:
    bool takes_part(Nanos time) const { return ratio(time, length_) > trifle; }
    /// Whoever sleeps on the way to a barrier holds the others up just the same.
    Nanos load(const Tally& member) const { return member.busy() + (meets_ ? member.pausing() : 0); }

    bool shares_job(const Tally& member) const {
        if (ratio(load(member), most_) <= trifle) return false;
        // Processes have one entry, also the parent that only hands out the work.
        if (member.worker->is_main && heaviest_.worker->is_main) return member.works_within(workplace_);
        return member.works_within(heaviest_.worker->entry) || heaviest_.works_within(member.worker->entry);
    }

    /// The uses in which this member may be waiting for the most loaded one.
    std::vector<Use> slack_of(const Tally& member) const {
        if (!shares_job(member) || !heaviest_.never_rests(most_)) return {barrier, finished};
        if (member.worker->host == heaviest_.worker->host) return {barrier, finished, condition};
        return {barrier, finished, condition, poll, idle};
    }

    void charge_waiting(Tally& member, Imbalance& found) const {
        const std::vector<Use> uses = slack_of(member);
        Nanos slack = 0;
        for (const Use use : uses) slack += member.time[use];
        if (!takes_part(slack)) return;
        // On a busy machine the extra work takes longer than its processor time, and so does the wait for it.
        const Nanos stretched = most_ + heaviest_.starved;
        const Nanos shortfall = part_of(stretched, ratio(most_ - load(member), most_));
        // There, too, one who comes to a barrier early may spend the rest of the round in the run queue.
        const Nanos queued = takes_part(member.time[barrier]) ? member.starved : 0;
        found.waiting.push_back(member.worker);
        found.waiting_share += ratio(std::min(shortfall, slack + queued), stretched);
        for (const Use use : uses) member.charge(use, ratio(shortfall, slack), found.waits);
    }

    const Team& team_;
    const Nanos length_;
    const bool meets_;
    const Tally& heaviest_;
    const Nanos most_;
    const std::optional<NodeId> workplace_;
};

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
    Nanos blocked = 0, computing = 0;
    for (const Tally* member : team) {
        blocked += member->time[lock];
        computing += member->computing();
    }
    // Taking a lock that nobody else wants is ordinary work.
    const HypothesisId taking = ratio(blocked, length) > trifle ? hypothesis::sync_wait : hypothesis::cpu_bound;
    // Where processors are short, a thread that is woken for a lock joins the run queue, and then finds the lock taken
    // again. Under real contention that is waiting too.
    const bool contended = ratio(blocked, blocked + computing) > busy_enough && blocked < 2 * computing;
    for (Tally* member : team) {
        if (contended)
            for (Charge& charge : member->charges[lock])
                charge.time += part_of(member->starved, ratio(charge.time, member->total()));
        member->charge(locking, 1, blame.charges[taking]);
        member->charge(lock, 1, blame.charges[hypothesis::sync_wait]);
    }
}

/// What all the threads are doing, which tells whether one's wait for input or output holds anything up.
class ThreadActivity {
public:
    ThreadActivity(const Tallies& tallies, Nanos length, const Clues& clues) : length_(length) {
        for (const auto& [worker, tally] : tallies) {
            work_ += work_beside_io(tally);
            all_dormant_ &= tally.dormant;
            if (worker->is_main && 2 * tally.time[sleep] > tally.total()) sleeping_.insert(process_of(tally));
            if (2 * (tally.computing() + tally.hindered()) > length && tally.never_rests(tally.computing()) &&
                clues.transfers(*worker))
                slowest_stages_.insert(process_of(tally));
        }
    }

    /// A thread that has been in one wait all along counts only if the program may be stuck on it.
    bool is_active(const Tally& tally) const {
        if (!tally.dormant) return true;
        if (tally.worker->is_main) return !others_busy(tally);
        return all_dormant_ && !sleeping_.contains(process_of(tally));
    }

    /// A helper's wait does not while other threads have the work. Nor does that of a pipeline's stage, while another
    /// stage works without rest.
    bool wait_matters(const Tally& tally, Use use) const {
        if (slowest_stages_.size() > slowest_stages_.count(process_of(tally))) return false;
        if (use == poll) return !tally.dormant && tally.worker->is_main && !others_busy(tally);
        return is_active(tally) && (tally.worker->is_main || !others_busy(tally));
    }

private:
    static std::string_view process_of(const Tally& tally) {
        return tally.worker->task.empty() ? std::string_view() : tally.worker->task.front();
    }

    static Nanos work_beside_io(const Tally& tally) {
        const bool works = !tally.dormant && tally.time[stream] + tally.time[poll] < tally.computing();
        return works ? tally.computing() + tally.time[barrier] + tally.hindered() : 0;
    }

    bool others_busy(const Tally& tally) const { return ratio(work_ - work_beside_io(tally), length_) > busy_enough; }

    Nanos length_;
    Nanos work_ = 0;
    bool all_dormant_ = true;
    // Processes.
    std::set<std::string_view> sleeping_;
    std::set<std::string_view> slowest_stages_;
};

void charge_work_and_io(const Tally& tally, const ThreadActivity& all_threads, const Clues& clues, Blame& blame) {
    for (const Use use : {work, storage, stream, poll}) {
        const bool matters = use == work || use == storage || all_threads.wait_matters(tally, use);
        for (const Charge& charge : tally.charges[use]) {
            const StackShape& shape = *charge.shape;
            if (shape.transfers && !shape.own.empty() && all_threads.is_active(tally) &&
                clues.small_transfers(shape.own.front(), *tally.worker))
                blame.charges[hypothesis::small_io].push_back(charge);
            else if (matters)
                blame.charges[use == work ? hypothesis::cpu_bound : hypothesis::io_wait].push_back(charge);
        }
    }
}

Tallies tally_up(StackShapes& shapes, const std::vector<Sample>& samples, Span span, const Clues& clues) {
    Tallies tallies;
    for (const Sample& sample : samples) {
        Tally& tally = tallies[sample.worker.get()];
        const StackShape& shape = shapes[sample.call];
        const Use use = use_of(sample, shape);
        tally.worker = sample.worker;
        tally.charges[use].push_back({&sample, &shape, sample.time});
        tally.time[use] += sample.time;
        if (sample.activity == WIRE_SYNC_SPIN) tally.spinning += sample.time;
    }
    for (auto& [worker, tally] : tallies) {
        const Nanos life = span.overlap(worker->life).length();
        tally.starved = std::max<Nanos>(life - tally.total() + tally.time[finished], 0);
        tally.dormant = ratio(tally.computing(), life) < trifle && !clues.wakes_up(*worker);
    }
    return tallies;
}

} // namespace

Blame assign_blame(StackShapes& shapes, const std::vector<Sample>& samples, Span span, const Clues& clues) {
    Tallies tallies = tally_up(shapes, samples, span, clues);
    const ThreadActivity all_threads(tallies, span.length(), clues);
    Blame blame;
    std::map<std::string_view, Team> teams;
    for (auto& [worker, tally] : tallies) {
        charge_work_and_io(tally, all_threads, clues, blame);
        teams[worker->rank >= 0 && worker->is_main ? std::string_view() : worker->program].push_back(&tally);
    }
    for (const auto& [name, team] : teams) {
        if (auto imbalance = Balance(team, span.length()).imbalance())
            blame.imbalances.push_back(std::move(*imbalance));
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

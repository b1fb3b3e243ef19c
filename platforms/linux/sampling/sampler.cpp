#include "platforms/linux/sampling/sampler.hpp"

#include "platforms/linux/sampling/watched_thread.hpp"

#include <list>
#include <random>
#include <sched.h>
#include <set>
#include <sys/syscall.h>

namespace pleat {
namespace {

using Finding = WatchedThread::Finding;
using Pace = WatchedThread::Pace;

/// Rounds come at random within these bounds, so that no program runs in step with them.
constexpr Nanos shortest_round = 5 * millisecond;
constexpr Nanos longest_round = 15 * millisecond;
/// Waking up is most of what a round costs. So they come more seldom once the threads have used little of a processor
/// for a while, and more seldom still once all have rested for as long.
constexpr Nanos little_in_round = 300 * microsecond;
constexpr Nanos time_to_slow_down = second;
constexpr int calm_factor = 3;
constexpr int asleep_factor = 8;
/// What a round may spend on the threads of each Pace. The rest take their turn in later rounds.
constexpr std::array<int, 3> effort_in_round{128, 32, 24};
/// What a look costs, for each Finding.
constexpr std::array<int, 2> effort_for{1, 4};
/// Past so many threads on processors at once, their timers' periods grow.
constexpr long threads_at_usual_period = 8;
/// So many take at most half of a round.
constexpr std::size_t few_busy_threads = 4;
/// With more threads, those that rest report their time in turns, and the others once they have been looked at.
constexpr std::size_t threads_in_report = 1024;
/// The more threads rest, the less often each one's stack is sent.
constexpr std::size_t resting_stacks_in_second = 200;
constexpr std::size_t remembered_programs = 1024;

/// These cover a whole task too. Its `cpu` comes from /proc.
constexpr std::array<MetricId, 3> inclusive_metrics{metric::cpu_inclusive, metric::sync_wait, metric::io_wait};

bool is_ours(const Request& request) {
    return request.metric == metric::cpu || std::ranges::count(inclusive_metrics, request.metric) > 0;
}

/// Since Linux 6.12, a thread that asks for shorter turns than others gets a processor as soon as it wakes.
void ask_for_short_turns() {
    struct {
        std::uint32_t size, policy;
        std::uint64_t flags;
        std::int32_t nice, priority;
        Nanos turn, deadline, period;
    } attributes{}; // the kernel's sched_attr, whose header clashes with the C library's
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER)
        return;
    attributes.turn = 500 * microsecond;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

} // namespace

struct Sampler::State {
    using Queue = std::list<WatchedThread>;
    using Queues = std::array<Queue, effort_in_round.size()>; ///< by Pace

    Tracer& tracer;
    SamplingTools tools;
    Timer timer;
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    std::minstd_rand random{};
    Nanos last_busy = 0;
    Nanos last_awake = 0;
    Queues queues{};
    std::map<TaskId, Queue::iterator> threads{};
    TaskId last_reported = 0;
    /// The frontend makes a new request's past from the stacks, so none may be held back then.
    bool has_new_request = false;
    /// The processes attached since the last round. Their threads were found, not born.
    std::set<int> just_attached{};
    /// What a young thread was last found doing, by program and by whether it was the main thread. The time of
    /// threads too short to be sampled goes there, which is right on average.
    std::map<std::pair<std::string, bool>, ReusedSample> young_threads{};

    Queue& queue(Pace pace) { return queues[static_cast<std::size_t>(pace)]; }

    int slowness() const {
        const Nanos lately = now() - time_to_slow_down;
        return last_busy > lately ? 1 : last_awake > lately ? calm_factor : asleep_factor;
    }

    void await_round() {
        if (tools.processor_time > little_in_round * slowness()) last_busy = now();
        tools.processor_time = 0;
        if (queue(Pace::resting).size() < threads.size()) last_awake = now();
        const Nanos pause = std::uniform_int_distribution(shortest_round, longest_round)(random);
        timer.at(now() + pause * slowness(), [this] {
            round();
            await_round();
        });
    }

    void round() {
        just_attached.clear();
        const long at_once = std::min<long>(std::ssize(queue(Pace::running)), processors);
        tools.timer_period = CpuTimers::usual_period * std::max(at_once / threads_at_usual_period, 1L);
        tools.has_spare_events = queue(Pace::running).size() + queue(Pace::waking).size() <= few_busy_threads;
        for (const Pace pace : {Pace::running, Pace::waking})
            for (WatchedThread& watched : queue(pace)) watched.drain();

        Queues seen;
        for (std::size_t pace = 0; pace < queues.size(); ++pace) {
            for (int effort = 0; effort < effort_in_round[pace] && !queues[pace].empty();) {
                WatchedThread& watched = queues[pace].front();
                const Finding finding = watched.look(now());
                effort += effort_for[static_cast<std::size_t>(finding)];
                Queue& next = seen[static_cast<std::size_t>(watched.pace())];
                next.splice(next.end(), queues[pace], queues[pace].begin());
            }
        }
        // A few busy threads do not wait behind a crowd of new ones, each of which starts as running.
        if (seen[0].size() <= few_busy_threads) queues[0].splice(queues[0].begin(), seen[0]);
        for (std::size_t pace = 0; pace < queues.size(); ++pace) queues[pace].splice(queues[pace].end(), seen[pace]);
    }

    std::vector<WatchedThread*> resting_threads_due() {
        std::vector<WatchedThread*> due;
        auto next = threads.upper_bound(last_reported);
        for (std::size_t left = std::min(threads.size(), threads_in_report); left > 0; --left, ++next) {
            if (next == threads.end()) next = threads.begin();
            last_reported = next->first;
            if (next->second->pace() == Pace::resting) due.push_back(&*next->second);
        }
        return due;
    }

    void find_pools(std::span<WatchedThread* const> resting) {
        std::set<const Process*> undecided;
        for (WatchedThread* const watched : resting)
            if (watched->parking().is_undecided()) undecided.insert(watched->thread().process);
        for (const Process* const process : undecided) {
            std::vector<Parking*> helpers;
            for (const auto& [tid, thread] : process->threads)
                if (tid != process->pid) helpers.push_back(&threads.at(thread.task)->parking());
            Parking::find_pools(helpers);
        }
    }
};

Sampler::Sampler(EventLoop& loop, Tracer& tracer, Sink& sink)
    : state_(new State{tracer, {sink, Unwinder(tracer), Profile(tracer, sink), CpuTimers(tracer)}, Timer(loop)}) {
    tracer.observe(*this);
    PlaceReader::declare_hierarchies(sink);
    ask_for_short_turns();
    ClockSamples::are_ready();
}

Sampler::~Sampler() = default;

void Sampler::enable(const Request& request) {
    if (!is_ours(request)) return;
    state_->tools.profile.add_request(request);
    state_->has_new_request |= !request.optional;
    if (request.metric == metric::cpu || about_procedures(request)) return;
    for (const auto& [task, watched] : state_->threads) state_->tools.sink.add(request.metric, {task}, 0, estimated);
}

void Sampler::disable(const Request& request) {
    if (is_ours(request)) state_->tools.profile.remove_request(request);
}

void Sampler::collect() {
    const Nanos time = now();
    const auto held = state_->has_new_request ? 0 : static_cast<Nanos>(state_->queue(Pace::resting).size());
    const Nanos patience = held * second / Nanos{resting_stacks_in_second};
    state_->has_new_request = false;
    for (const Process* process : state_->tracer.processes()) state_->tools.profile.open_named_series(*process);
    const std::vector<WatchedThread*> resting = state_->resting_threads_due();
    state_->find_pools(resting);
    for (WatchedThread* const watched : resting) watched->report(time, patience);
    const bool are_many = state_->threads.size() - state_->queue(Pace::resting).size() > threads_in_report;
    for (const Pace pace : {Pace::running, Pace::waking})
        for (WatchedThread& watched : state_->queue(pace))
            if (!are_many || watched.was_seen_since_report()) watched.report(time, 0);
    state_->tools.settle_pending();
}

std::optional<ProcedureFacts> Sampler::describe(ProcedureId procedure, ProcedureId callee) const {
    return state_->tools.profile.call_sites().describe(procedure, callee);
}

std::vector<SourceOrigin> Sampler::source_origins(const std::string& file) const {
    return state_->tools.profile.reader().origins(file);
}

void Sampler::process_started(Process& process, Process*) {
    if (process.attached) state_->just_attached.insert(process.pid);
}

void Sampler::thread_started(Thread& thread) {
    State::Queue& queue = state_->queue(Pace::running);
    state_->threads[thread.task] = queue.emplace(queue.end(), thread, state_->tools);
    if (thread.tid != thread.process->pid && state_->just_attached.contains(thread.process->pid))
        queue.back().parking().note_attach();
    const bool rounds_are_far = state_->threads.size() == 1 || state_->slowness() > 1;
    state_->last_busy = now();
    if (rounds_are_far) state_->await_round();
    for (const MetricId metric : inclusive_metrics) state_->tools.profile.credit_inclusive(metric, thread.task, {}, 0);
}

void Sampler::timer_expired(Thread& thread, const Registers& registers, const siginfo_t& signal) {
    const auto watched = state_->threads.find(thread.task);
    if (watched != state_->threads.end()) watched->second->sample_stopped(registers, 1 + signal.si_overrun);
}

bool Sampler::needs_tracing(const Process&) const { return !ClockSamples::are_allowed(); }

void Sampler::thread_ending(Thread& thread, Ending) {
    const auto entry = state_->threads.extract(thread.task);
    if (!entry) return;
    WatchedThread& watched = *entry.mapped();
    State::Queue& queue = state_->queue(watched.pace());

    const LoadedModule* const program = thread.process->space.executable();
    if (state_->young_threads.size() == remembered_programs) state_->young_threads.clear();
    ReusedSample& likely =
        state_->young_threads[{program ? program->module->file() : "", thread.tid == thread.process->pid}];
    watched.finish(now(), likely);
    state_->tools.thread_ended(thread.task);

    queue.erase(entry.mapped());
    if (state_->threads.empty()) state_->timer.cancel();
}

void Sampler::process_ending(Process& process, Ending) {
    state_->tools.profile.open_named_series(process);
    state_->tools.profile.forget(process);
    state_->tools.runtimes.erase(process.task);
}

} // namespace pleat

#include "platforms/linux/probes/probe_source.hpp"

#include "common/error.hpp"
#include "platforms/linux/probes/clean_up.hpp"
#include "platforms/linux/probes/image.hpp"
#include "platforms/linux/probes/socket_calls.hpp"
#include "platforms/linux/tracing/targets.hpp"

namespace pleat {
namespace {

/// How long the daemon waits for a process to stop before it turns to other work and tries again later.
constexpr Nanos stop_patience = 200 * millisecond;
constexpr Nanos retry_interval = 20 * millisecond;
constexpr Nanos shortest_poll_interval = 100 * microsecond;

} // namespace

struct ProbeSource::State {
    using Shared = std::shared_ptr<Image>;

    State(EventLoop& loop, Tracer& tracer, Sink& sink)
        : services{loop, tracer, sink, [this](const Bell* bell) { answer(bell); }}, timer(loop), poll_timer(loop) {}

    Shared image_of(const Process& process) const {
        const auto found = images.find(process.pid);
        return found == images.end() ? nullptr : found->second;
    }

    void schedule(const Shared& image, Nanos delay = 0) {
        due.try_emplace(image);
        timer.at(now() + delay, [this] { catch_up(); });
    }

    void schedule_all() {
        for (Process* const process : services.tracer.processes()) {
            Shared& image = images[process->pid];
            // A vfork child gets its probes at exec: now they would go into its parent.
            if (!image && !process->shares_memory) image = std::make_shared<Image>(services, *process, true);
            if (!image) {
                images.erase(process->pid);
                continue;
            }
            image->outdate();
            schedule(image);
        }
    }

    void answer(const Bell* bell) {
        for (const auto& [pid, image] : images)
            if (image->bell() == bell && image->has_waiting_threads()) due.try_emplace(image);
        catch_up();
    }

    /// Looks for waiters that cannot ring: often just after one has waited, as more tend to follow.
    void poll() {
        const Nanos start = now();
        std::optional<Nanos> longest;
        for (const auto& [pid, image] : images) {
            const auto interval = image->longest_poll_interval();
            if (!interval) continue;
            longest = std::min(*interval, longest.value_or(*interval));
            if (image->has_waiting_threads()) due.try_emplace(image);
        }
        if (!longest) return;
        const Nanos end = now();
        // However many processes there are, it takes little of our time.
        const Nanos shortest = std::max(30 * (end - start), shortest_poll_interval);
        poll_timer.at(end + std::max(std::min((end - last_polled_wait) / 4, *longest), shortest), [this] { poll(); });
        if (!due.empty()) catch_up();
    }

    void expect_waits(const Image& image) {
        if (!image.longest_poll_interval()) return;
        last_polled_wait = now();
        poll_timer.at(last_polled_wait + shortest_poll_interval, [this] { poll(); });
    }

    void catch_up() {
        // Each lets its process go as soon as it is done.
        for (auto batch = std::exchange(due, {}); !batch.empty();) {
            auto entry = batch.extract(batch.begin());
            const bool done = entry.key()->update(stop_patience);
            expect_waits(*entry.key());
            if (done) continue;
            schedule(entry.key(), retry_interval);
            if (entry.mapped()) due[entry.key()] = entry.mapped();
        }
        std::erase_if(starting, [&](int pid) {
            const Process* const process = services.tracer.find(pid);
            if (process && images.contains(pid) && (due.contains(images[pid]) || images[pid]->is_loading()))
                return false;
            services.sink.live();
            return true;
        });
    }

    ProbeServices services;
    std::map<int, Shared> images;
    /// Those to be updated, each with the hold on a process that may not run before then.
    std::map<Shared, Tracer::Hold> due;
    Timer timer;
    Timer poll_timer;
    Nanos last_polled_wait = 0;
    /// Adopted processes that have yet to be announced as live.
    std::set<int> starting;
};

ProbeSource::ProbeSource(EventLoop& loop, Tracer& tracer, Sink& sink)
    : state_(std::make_unique<State>(loop, tracer, sink)) {
    tracer.observe(*this);
}

ProbeSource::~ProbeSource() = default;

void ProbeSource::enable(const Request& request) {
    ProbeServices& services = state_->services;
    if (services.sink.metrics()[request.metric].recipes.empty() || !request.focus.opcode.empty()) return;
    if (SocketCalls::concerns(request) && request.optional) return;
    services.requests[request.id] = request;
    services.process_requests += !request.focus.process.empty();
    services.thread_requests += request.focus.process.size() > 1;
    if (request.optional) services.limiter.optional_requests.insert(request.id);
    state_->schedule_all();
    catch_up();
}

void ProbeSource::disable(const Request& request) {
    ProbeServices& services = state_->services;
    if (services.requests.erase(request.id) == 0) return;
    services.process_requests -= !request.focus.process.empty();
    services.thread_requests -= request.focus.process.size() > 1;
    services.limiter.optional_requests.erase(request.id);
    services.selection.forget(request.id);
    state_->schedule_all();
}

void ProbeSource::limit_cost(CostLimit limit) { state_->services.limiter.limit = limit; }
void ProbeSource::catch_up() { state_->catch_up(); }

std::size_t ProbeSource::run_at_calls(Process& process, const Module& module, const x86::Code& code) {
    State::Shared image = state_->image_of(process);
    if (!image) image = state_->images[process.pid] = std::make_shared<Image>(state_->services, process, true);
    image->run_at_calls(module, code);
    state_->schedule(image);
    catch_up();
    return image->functions_without_code(module);
}

void ProbeSource::collect() {
    for (const auto& [pid, image] : state_->images) {
        if (image->pids().front() != pid) continue;
        image->collect();
        if (image->is_behind() && !state_->due.contains(image)) state_->schedule(image);
    }
}

void ProbeSource::process_started(Process& process, Process* parent) {
    State& state = *state_;
    const State::Shared origin = parent ? state.image_of(*parent) : nullptr;
    if (origin && process.shares_memory) {
        state.images[process.pid] = origin;
        origin->join(process);
    } else if (origin) {
        const State::Shared& image = state.images[process.pid] = std::make_shared<Image>(*origin, process);
        if (image->is_behind()) state.schedule(image);
        state.expect_waits(*image);
    } else if (!state.services.requests.empty() && !process.shares_memory) {
        const State::Shared& image = state.images[process.pid] =
            std::make_shared<Image>(state.services, process, parent || process.attached);
        state.schedule(image);
        if (!process.attached) state.due[image] = state.services.tracer.hold(process);
        if (process.adopted) state.starting.insert(process.pid);
    } else if (process.adopted) {
        state.services.sink.live();
    }
}

void ProbeSource::thread_started(Thread& thread) {
    const State::Shared image = state_->image_of(*thread.process);
    if (!image) return;
    image->add_thread(thread);
    if (image->has_held_threads()) state_->schedule(image);
}

void ProbeSource::thread_ending(Thread& thread, Ending ending) {
    if (const State::Shared image = state_->image_of(*thread.process)) image->remove_thread(thread, ending);
}

void ProbeSource::process_ending(Process& process, Ending) {
    if (const auto image = state_->images.extract(process.pid)) image.mapped()->leave(process);
    if (state_->starting.erase(process.pid) > 0) state_->services.sink.live();
}

void ProbeSource::detaching(Process& process) {
    State& state = *state_;
    const State::Shared image = state.image_of(process);
    if (!image) return;

    state.due.erase(image);
    try {
        // The image keeps seating new threads and counting until the last probe is out.
        const auto ending = std::bind_front(&Image::read_last_counts, image);
        if (image->begin_leaving() && !clean_up(state.services.tracer, image->members(), {}, ending))
            fail("one of its threads has not stopped, or has not left a probe");
    } catch (const Error& error) {
        if (const std::vector<int> pids = image->pids(); !pids.empty() && !has_ended(pids.front()))
            state.services.sink.notice(fmt::format("the probes' memory stays in {}, which runs on unharmed: {}",
                                                   process_name(pids.front()), error.what()));
    }
    for (const int pid : image->pids()) {
        Process& member = *state.services.tracer.find(pid);
        for (auto& [tid, thread] : member.threads) image->remove_thread(thread, Ending::detach);
        process_ending(member, Ending::detach);
    }
}

/// A new thread needs a slot, and the counters of one that ends must be read while it still has its memory.
bool ProbeSource::needs_tracing(const Process& process) const { return state_->images.contains(process.pid); }

bool ProbeSource::signalled(Thread& thread, int signal) {
    const State::Shared image = state_->image_of(*thread.process);
    if (image) image->prepare_unwinding(thread);
    if (!image || signal != SIGSEGV || !image->absorbs_fault(thread)) return false;
    state_->schedule(image);
    return true;
}

} // namespace pleat

#include "platforms/linux/probes/probe_source.hpp"

#include "common/error.hpp"
#include "platforms/linux/probes/clean_up.hpp"
#include "platforms/linux/probes/image.hpp"
#include "platforms/linux/probes/socket_calls.hpp"
#include "platforms/linux/tracing/targets.hpp"

namespace pleat {
namespace {

constexpr Nanos shortest_poll_interval = 100 * microsecond;

} // namespace

struct ProbeSource::State {
    using Shared = std::shared_ptr<Image>;

    State(EventLoop& loop, Tracer& tracer, Sink& sink)
        : services{loop, tracer, sink, [this](const FutexPage* futex_page) { answer(futex_page); }}, timer(loop),
          poll_timer(loop), fibers(loop) {}

    Shared image_of(const Process& process) const {
        const auto found = images.find(process.pid);
        return found == images.end() ? nullptr : found->second;
    }

    Shared add_image(Process& process, bool has_run) {
        Shared image = std::make_shared<Image>(services, process, has_run);
        images[process.pid] = image;
        return image;
    }

    /// For an observer's callbacks, in which no process can be stopped.
    void schedule(const Shared& image) {
        due.insert(image);
        timer.at(0, [this] { serve_due(); });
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

    void answer(const FutexPage* futex_page) {
        for (const auto& [pid, image] : images)
            if (image->futex_page() == futex_page && image->has_waiting_threads()) due.insert(image);
        serve_due();
    }

    /// Looks for waiters that cannot wake us: often just after one has waited, as more tend to follow.
    void poll() {
        const Nanos start = now();
        std::optional<Nanos> longest;
        for (const auto& [pid, image] : images) {
            const auto interval = image->longest_poll_interval();
            if (!interval) continue;
            longest = std::min(*interval, longest.value_or(*interval));
            if (image->has_waiting_threads()) due.insert(image);
        }
        if (!longest) return;
        const Nanos end = now();
        // However many processes there are, it takes little of our time.
        const Nanos shortest = std::max(30 * (end - start), shortest_poll_interval);
        poll_timer.at(end + std::max(std::min((end - last_polled_wait) / 4, *longest), shortest), [this] { poll(); });
        if (!due.empty()) serve_due();
    }

    void expect_waits(const Image& image) {
        if (!image.longest_poll_interval()) return;
        last_polled_wait = now();
        poll_timer.at(last_polled_wait + shortest_poll_interval, [this] { poll(); });
    }

    void serve_due() {
        for (const Shared& image : std::exchange(due, {})) {
            image->serve_threads();
            expect_waits(*image);
            if (!image->begin_update()) continue;
            fibers.spawn([this, image] {
                image->update();
                expect_waits(*image);
                announce_live();
            });
        }
        announce_live();
    }

    void announce_live() {
        std::erase_if(starting, [&](int pid) {
            const auto image = images.find(pid);
            if (image != images.end() && (!image->second->is_settled() || image->second->is_loading())) return false;
            services.sink.tasks().live();
            return true;
        });
    }

    std::vector<Shared> distinct_images() const {
        std::vector<Shared> all;
        for (const auto& [pid, image] : images)
            if (image->pids().front() == pid) all.push_back(image);
        return all;
    }

    void catch_up() {
        serve_due();
        for (const Shared& image : distinct_images()) wait_until([&] { return image->is_settled(); });
    }

    ProbeServices services;
    std::map<int, Shared> images;
    std::set<Shared> due;
    Timer timer;
    Timer poll_timer;
    Nanos last_polled_wait = 0;
    /// Adopted processes that have yet to be announced as live.
    std::set<int> starting;
    FiberGroup fibers; ///< last, so that they end first
};

ProbeSource::ProbeSource(EventLoop& loop, Tracer& tracer, Sink& sink)
    : state_(std::make_unique<State>(loop, tracer, sink)) {
    tracer.observe(*this);
}

ProbeSource::~ProbeSource() = default;

void ProbeSource::enable(const Request& request) {
    ProbeServices& services = state_->services;
    if (services.sink.metrics()[request.metric].recipes.empty() || !request.focus.further.empty()) return;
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

std::size_t ProbeSource::run_at_calls(Process& process, const Module& module, const arch::Code& code) {
    State::Shared image = state_->image_of(process);
    if (!image) image = state_->add_image(process, true);
    image->run_at_calls(module, code);
    state_->schedule(image);
    catch_up();
    return image->functions_without_code(module);
}

void ProbeSource::watch_untraced_clones(Process& process) {
    State::Shared image = state_->image_of(process);
    if (!image) {
        image = state_->add_image(process, process.attached);
        if (!process.attached) image->hold_until_updated();
    }
    image->watch_untraced_clones();
    state_->schedule(image);
}

void ProbeSource::collect() {
    const Yielding yielding(true);
    for (const State::Shared& image : state_->distinct_images()) {
        image->collect();
        // Another process that has the futex page can keep a wake from reaching us.
        if (image->is_behind() || image->has_waiting_threads()) state_->schedule(image);
    }
    state_->services.reader.flush();
}

void ProbeSource::process_started(Process& process, Process* parent) {
    State& state = *state_;
    const State::Shared origin = parent ? state.image_of(*parent) : nullptr;
    if (origin && process.shares_memory) {
        state.images[process.pid] = origin;
        origin->join(process);
    } else if (origin) {
        const State::Shared image = std::make_shared<Image>(*origin, process);
        state.images[process.pid] = image;
        if (image->is_behind()) state.schedule(image);
        state.expect_waits(*image);
    } else if (!state.services.requests.empty() && !process.shares_memory) {
        const State::Shared image = state.add_image(process, parent || process.attached);
        state.schedule(image);
        if (!process.attached) image->hold_until_updated();
        if (process.adopted) state.starting.insert(process.pid);
    } else if (process.adopted) {
        state.services.sink.tasks().live();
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
    if (const auto entry = state_->images.extract(process.pid)) {
        const State::Shared& image = entry.mapped();
        image->leave(process);
        if (image->pids().empty()) state_->fibers.spawn([image] { image->release(); });
    }
    if (state_->starting.erase(process.pid) > 0) state_->services.sink.tasks().live();
}

void ProbeSource::detaching(Process& process) {
    State& state = *state_;
    const State::Shared image = state.image_of(process);
    if (!image) return;
    if (image->is_leaving()) return wait_until([&] { return image->pids().empty(); });

    try {
        const Yielding yielding(true);
        if (image->begin_leaving() && !clean_up(state.services.tracer, image->members()))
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

bool ProbeSource::has_changed_code(const Process& process) const {
    const State::Shared image = state_->image_of(process);
    return image && image->has_changed_code();
}

bool ProbeSource::signalled(Thread& thread, int signal) {
    const State::Shared image = state_->image_of(*thread.process);
    if (image) image->prepare_unwinding(thread);
    if (!image || signal != SIGSEGV || !image->absorbs_fault(thread)) return false;
    state_->schedule(image);
    return true;
}

} // namespace pleat

#include "platforms/m68020/host/session.hpp"

#include "common/error.hpp"
#include "common/exit_status.hpp"

#include <csignal>

namespace pleat::m68020 {
namespace {

constexpr Nanos quick_sweep = 20 * millisecond;
constexpr Nanos shortest_period = 150 * millisecond;
constexpr Nanos longest_period = 900 * millisecond;
/// A sweep takes time from the program, so a slow one is made less often.
constexpr int period_in_sweeps = 4;
constexpr Nanos patience_at_the_end = 5 * second;

} // namespace

Session::Session(Link& link, Agent& agent, std::unique_ptr<Guest> guest, std::function<void()> urgent)
    : link_(link), agent_(agent), guest_(std::move(guest)), urgent_(std::move(urgent)), thread_([this] { run(); }) {}

Session::~Session() {
    closing_ = true;
    link_.set_patience(0);
    link_.wake();
    thread_.join();
}

Session::News Session::take() {
    std::unique_lock lock(mutex_);
    const Nanos asked = now();
    if (last_sweep_.length() < quick_sweep && asked - last_sweep_.begin > period_in_sweeps * last_sweep_.length()) {
        sweep_wanted_ = true;
        link_.wake();
        changed_.wait_for(lock, std::chrono::nanoseconds(quick_sweep),
                          [&] { return last_sweep_.end > asked || !counting_; });
    }
    return std::exchange(news_, {});
}

void Session::stop_counting() {
    const Nanos patience = link_.set_patience(patience_at_the_end);
    stop_wanted_ = true;
    link_.wake();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !counting_; });
    link_.set_patience(patience);
}

void Session::hold(bool held) {
    hold_wanted_ = held;
    link_.wake();
}

void Session::run() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    link_.notice = [this](const std::string& text) { notice(text); };
    try {
        while (!closing_ && take_turn()) continue;
    } catch (const Error& error) {
        notice(fmt::format("{}; what it counted since its last answer is missing", error.what()));
        finish_counting(true, false, Guest::Ending{own_failure});
    }
}

void Session::stop_once() {
    if (stopped_) return;
    stopped_ = true;
    agent_.stop();
}

bool Session::take_turn() {
    if (held_ != hold_wanted_) {
        held_ = !held_;
        agent_.hold(held_);
    }
    const bool stopping = stop_wanted_ && counting_;
    if (stopping) stop_once();

    const Agent::Status status = agent_.status();
    if (status.state == State::idle) fail("the agent on {} has been started anew", link_.name());
    const bool trapped = status.state == State::trapped && guest_;
    const bool waiting = trapped && !guest_->serve(status.code, status.registers);

    std::optional<Guest::Ending> ending = guest_ ? guest_->ending() : std::nullopt;
    if (status.state == State::quitting) notice(fmt::format("the agent on {} was ended", link_.name()));
    if (!guest_ && (status.state != State::running || stopping))
        ending = {status.state == State::ended ? static_cast<u8>(status.code) : 0};

    if (counting_ && (sweep_wanted_.exchange(false) || ending || stopping || now() >= next_sweep_)) sweep();
    if (ending || stopping)
        finish_counting(false, guest_ ? guest_->ending().has_value() : status.state == State::ended, ending);
    if (ending) return false;
    if (!waiting) link_.wait_until(counting_ ? next_sweep_ : now() + longest_period);
    return true;
}

void Session::sweep() {
    const Nanos start = now();
    for (bool whole = false; !whole && !closing_;) {
        if (stop_wanted_) stop_once(); // a sweep may take seconds
        Counts counts;
        whole = agent_.report(counts);
        const std::lock_guard lock(mutex_);
        news_.counts.add(std::move(counts));
        if (!guest_) continue;
        for (const u32 handler : std::exchange(guest_->handlers_entered, {})) news_.handlers_entered.push_back(handler);
    }
    next_sweep_ = start + std::clamp(period_in_sweeps * (now() - start), shortest_period, longest_period);
    const std::lock_guard lock(mutex_);
    last_sweep_ = {start, now()};
    changed_.notify_all();
}

void Session::finish_counting(bool counts_missing, bool task_ended, std::optional<Guest::Ending> ending) {
    {
        const std::lock_guard lock(mutex_);
        if (counting_.exchange(false)) {
            news_.counting_over = true;
            news_.counts_missing = counts_missing;
            news_.task_ended = task_ended;
        }
        news_.ending = ending;
    }
    changed_.notify_all();
    urgent_();
}

void Session::notice(const std::string& text) {
    {
        const std::lock_guard lock(mutex_);
        news_.notices.push_back(text);
    }
    urgent_();
}

} // namespace pleat::m68020

#include "frontend/consultant/consultant.hpp"

#include "frontend/consultant/search_tree.hpp"

#include <cmath>
#include <utility>

namespace pleat {
namespace {

using Stage = Inquiry::Stage;

constexpr Nanos shortest_step = 100 * millisecond;
constexpr Nanos window_length = 2 * second;
/// How much must have been seen for a verdict. Threads wait for one another at the start of any program.
constexpr Nanos time_for_work = 300 * millisecond;
constexpr Nanos time_for_waiting = second;
/// What a thread does before this age says nothing of its habits.
constexpr Nanos time_to_start = 200 * millisecond;
/// Without perf events there is one sample in this time.
constexpr Nanos time_per_sample = 10 * millisecond;
/// The pause after a review is this many times the processor time that it took.
constexpr Nanos review_spacing = 100;
/// Putting a probe in or taking it out stops every thread, which then seems to have woken up this many times.
constexpr double switches_per_stop = 3;
/// Any long run has its odd moment. A bottleneck that is over, and stayed below both of these, is dropped.
constexpr Nanos passing_time = second;
constexpr double passing_share = 0.1;
constexpr std::size_t most_inquiries = 200;

bool is_waiting(HypothesisId id) { return id == hypothesis::sync_wait || id == hypothesis::imbalance; }

Nanos take_before(TimeByStep& times, Step before) {
    Nanos sum = 0;
    for (; !times.empty() && times.begin()->first < before; times.erase(times.begin())) sum += times.begin()->second;
    return sum;
}

Selection for_each_process(Selection selection) {
    if (selection.focus.process.empty()) selection.focus.process = {std::string(each_child)};
    return selection;
}

/// As it is for a process that uses sockets.
bool is_io_withheld(const Store& store, const Worker& worker) {
    if (worker.task.empty()) return false;
    const std::vector<HistogramId> ids = store.select({metric::io_ops, {.process = {worker.task.front()}}});
    return !ids.empty() && (store.infos()[ids.front()].marks & withheld);
}

} // namespace

Consultant::Consultant(EventLoop& loop, Hosts& hosts, Describer& describer, ConsultantSettings settings,
                       double cost_limit)
    : hosts_(hosts), store_(hosts.store), describer_(describer), settings_(std::move(settings)), shapes_(store_),
      prober_(hosts, shapes_, settings_, cost_limit),
      window_(store_, shapes_, (shortest_step + hosts.period - 1) / hosts.period * hosts.period), timer_(loop),
      latest_shares_(settings_.hypotheses.size()) {
    hosts_.request({metric::context_switches, {.process = Path(2, std::string(each_child))}}, true);
    for (const Hypothesis& own : std::span(settings_.hypotheses).subspan(hypothesis::built_in)) {
        const bool optional = !own.measured.can_be_withheld();
        hosts_.request(own.measured, optional);
        hosts_.request(for_each_process(own.measured), optional);
    }
    store_.observe(*this);
    publish();
}

Consultant::~Consultant() { store_.forget(*this); }

void Consultant::stack_sampled(NodeId task, CallTree::Place, CallId call, const ActivityTimes& times) {
    if (!consulted_) consulted_ = Span{store_.complete(), store_.complete()};
    window_.add(task, call, times);
}

void Consultant::advanced() {
    if (!consulted_ || store_.ended() || now() < next_review_) return;
    if (store_.complete() / window_.step == consulted_->end / window_.step) return;
    next_review_ = forever;
    timer_.at(0, [this] {
        const std::clock_t start = std::clock();
        review();
        next_review_ = now() + (std::clock() - start) * (second / CLOCKS_PER_SEC) * review_spacing;
    });
}

void Consultant::conclude(std::function<void()> done) {
    timer_.cancel();
    if (consulted_) review();
    concluded_ = std::move(done);
    if (lines_awaited_ == 0) std::exchange(concluded_, nullptr)();
}

void Consultant::review() {
    const Nanos step = window_.step, end = store_.ended() ? store_.complete() : store_.complete() / step * step;
    const Span span{std::max(std::min(end - window_length, consulted_->end), consulted_->begin) / step * step, end};
    consulted_->end = end;
    settle(span.begin / step);
    shapes_.trim();
    transfers_by_process_.clear();
    for (auto& [key, inquiry] : inquiries_) prober_.advance(inquiry);

    Diagnosis diagnosis = diagnose(store_.resources, shapes_, settings_, window_.move_to(span), span, clues(span));
    // What an earlier review has charged to a finding stays a part of the whole.
    for (const auto& [at, time] : diagnosis.time) recent_whole_[at] = std::max(recent_whole_[at], time);
    for (HypothesisId id = 0; id < settings_.hypotheses.size(); ++id) {
        if (id < hypothesis::built_in) {
            latest_shares_[id] = std::min(ratio(diagnosis.time_by_hypothesis[id], sum_of(diagnosis.time)), 1.0);
        } else if (auto suspect = test_users_own(id, span)) {
            latest_shares_[id] = ratio(sum_of(suspect->time), span.length());
            diagnosis.suspects.push_back(std::move(*suspect));
        } else {
            latest_shares_[id] = 0;
        }
    }

    std::set<Key> suspected;
    for (const Suspect& suspect : diagnosis.suspects)
        if (suspected.insert({suspect.hypothesis, suspect.procedure}).second) weigh(suspect, diagnosis, span);
    for (auto& [key, inquiry] : inquiries_) {
        if (suspected.contains(key)) continue;
        inquiry.holds = false;
        inquiry.suspected_since.reset();
    }
    publish();
}

Clues Consultant::clues(Span span) {
    const auto small_transfers = [this, span](NodeId procedure, const Worker& worker) {
        const Transfers transfers = transfers_of(procedure, worker, span);
        return transfers.rate >= std::max(settings_.small_io_rate, 1.0) &&
               transfers.mean_size < settings_.small_io_bytes;
    };
    const auto transfers = [this, span](const Worker& worker) {
        return transfers_of(worker, span).rate > 0 || is_io_withheld(store_, worker);
    };
    const double switches_by_us =
        switches_per_stop * static_cast<double>(prober_.stops_since(span.begin - window_.step));
    const auto wakes_up = [this, span, switches_by_us](const Worker& worker) {
        const Span settled = span.overlap({worker.life.begin + time_to_start, worker.life.end});
        const double rate =
            mean_within(store_, metric::context_switches, {.process = worker.task}, settled).value_or(0);
        return rate * to_seconds(settled.length()) > 1.5 + switches_by_us;
    };
    return {small_transfers, transfers, wakes_up};
}

void Consultant::settle(Step before) {
    settled_whole_ += take_before(recent_whole_, before);
    for (auto& [key, inquiry] : inquiries_) {
        inquiry.settled += take_before(inquiry.recent, before);
        inquiry.settled_whole += take_before(inquiry.recent_whole, before);
    }
    if (inquiries_.size() < most_inquiries) return;
    // Makes room, by forgetting the lesser half of those that are over. One that awaits its line must stay.
    std::vector<std::pair<Nanos, Key>> over;
    for (const auto& [key, inquiry] : inquiries_)
        if (!inquiry.suspected_since && lines_awaited_ == 0) over.emplace_back(inquiry.time(), key);
    std::sort(over.begin(), over.end());
    for (const auto& [time, key] : std::span(over).first(over.size() / 2)) inquiries_.erase(key);
}

/// The procedure's own figures where probes have given them, and else its process's.
Transfers Consultant::transfers_of(NodeId procedure, const Worker& worker, Span span) {
    for (const HypothesisId id : {hypothesis::small_io, hypothesis::cpu_bound, hypothesis::io_wait})
        if (const auto known = inquiries_.find({id, procedure});
            known != inquiries_.end() && known->second.probed_transfers)
            return *known->second.probed_transfers;
    return transfers_of(worker, span);
}

Transfers Consultant::transfers_of(const Worker& worker, Span span) {
    if (worker.task.empty()) return {};
    const auto [known, added] = transfers_by_process_.try_emplace(worker.task.front());
    if (added) {
        const Focus process{.process = {worker.task.front()}};
        const double rate = mean_within(store_, metric::io_ops, process, span).value_or(0);
        known->second = {rate, mean_within(store_, metric::io_bytes, process, span).value_or(0) / std::max(rate, 1.0)};
    }
    return known->second;
}

/// The user's own hypotheses are judged by the clock, since a program with few samples can meet them too.
TimeByStep Consultant::steps_in(Span span) const {
    TimeByStep steps;
    for (Step step = span.begin / window_.step; step * window_.step < span.end; ++step)
        steps[step] = window_.span_of(step).overlap(span).length();
    return steps;
}

std::optional<Suspect> Consultant::test_users_own(HypothesisId id, Span span) {
    const Hypothesis& own = settings_.hypotheses[id];
    const double value = mean_within(store_, own.measured.metric, own.measured.focus, span).value_or(0);
    if (value <= own.threshold) return std::nullopt;

    Suspect suspect{id, root::procedure, own.measured.focus};
    for (const auto& [step, time] : steps_in(span))
        if (mean_within(store_, own.measured.metric, own.measured.focus, window_.span_of(step)) > own.threshold)
            suspect.time[step] = time;
    Inquiry& inquiry = inquiries_[{id, root::procedure}];
    inquiry.value = std::max(inquiry.value, value);
    if (inquiry.verdict_at) suspect.focus.procedure = inquiry.suspect.focus.procedure;
    const std::vector<HistogramId> processes = store_.select(for_each_process(own.measured));
    for (const HistogramId histogram : processes) {
        const Focus focus = store_.resources.focus(store_.infos()[histogram].focus);
        // A process's mean is over its own life.
        const Span life = store_.resources[store_.infos()[histogram].focus[root::process]].life.overlap(span);
        const double part =
            mean_within(store_, own.measured.metric, focus, span).value_or(0) * ratio(life.length(), span.length());
        if (processes.size() > 1 && part > dominant * value) suspect.focus.process = focus.process;
    }
    return suspect;
}

void Consultant::weigh(Suspect suspect, const Diagnosis& diagnosis, Span span) {
    const HypothesisId id = suspect.hypothesis;
    Inquiry& inquiry = inquiries_[{id, suspect.procedure}];
    const TimeByStep all_time = id < hypothesis::built_in ? diagnosis.time : steps_in(span);
    const Nanos whole = sum_of(all_time);
    const double share = inquiry.latest_share = std::min(ratio(sum_of(suspect.time), whole), 1.0);
    const double threshold = id < hypothesis::built_in ? settings_.hypotheses[id].threshold : 0;
    inquiry.suspected_since = inquiry.suspected_since.value_or(span.end);
    // A part of a window says less than a whole one.
    if (const double weight = share * ratio(std::min(span.length(), window_length), window_length);
        weight >= inquiry.greatest_share) {
        inquiry.greatest_share = weight;
        inquiry.suspect = suspect;
    }

    const bool expected =
        inquiry.verdict_at || settings_.expected.contains({settings_.hypotheses[id].name, suspect.focus.procedure});
    const double noise = std::sqrt(share * (1 - share) / std::max(ratio(whole, time_per_sample), 1.0));
    const bool clear =
        expected || share - 2 * noise >= threshold || span.end - *inquiry.suspected_since >= window_length;
    const Nanos needed = expected || id == hypothesis::cpu_bound ? time_for_work : time_for_waiting;
    const bool long_enough = span.overlap(*consulted_).length() >= (store_.ended() ? needed / 2 : needed);
    // Whether reading and writing is slow or merely small is for the probes to say.
    const bool transfers =
        id <= hypothesis::small_io && suspect.procedure != root::procedure && shapes_[suspect.stack].transfers;
    if (transfers && inquiry.stage == Stage::unprobed) prober_.begin(inquiry, diagnosis.busiest);
    inquiry.holds = clear && long_enough && (inquiry.stage != Stage::sizing || expected);
    if (!inquiry.holds) return;

    count_time(inquiry, suspect.time, all_time, span, threshold / 2);
    if (id == hypothesis::small_io) inquiry.transfers = transfers_of(suspect.procedure, *suspect.workers.front(), span);
    if (id == hypothesis::sync_wait)
        for (const Suspect& other : diagnosis.suspects)
            if (other.hypothesis == hypothesis::cpu_bound && other.procedure != root::procedure &&
                other.procedure != suspect.procedure)
                inquiry.work_meanwhile = other.procedure;
    if (!inquiry.verdict_at) give_verdict(inquiry);
    if (inquiry.stage == Stage::unprobed) prober_.begin(inquiry, diagnosis.busiest);
}

/// The inquiry's span grows to take in each step in which it has `least_share` of the whole.
void Consultant::count_time(Inquiry& inquiry, const TimeByStep& times, const TimeByStep& whole, Span span,
                            double least_share) const {
    for (const auto& [step, time] : times) {
        inquiry.recent[step] = std::min(time, whole.at(step));
        if (ratio(time, whole.at(step)) < least_share) continue;
        const Span moment = span.overlap(window_.span_of(step));
        if (inquiry.span.length() == 0) inquiry.span = moment;
        inquiry.span = {std::min(inquiry.span.begin, moment.begin), std::max(inquiry.span.end, moment.end)};
    }
    for (const auto& [step, time] : whole)
        if (inquiry.span.overlap(window_.span_of(step)).length() > 0) inquiry.recent_whole[step] = time;
}

void Consultant::give_verdict(Inquiry& inquiry) {
    inquiry.verdict_at = store_.complete();
    const Suspect& suspect = inquiry.suspect;
    for (const Selection& evidence : evidence_for(suspect, settings_)) hosts_.request(evidence, true);
    ask_for_line(suspect.procedure, suspect.stack, inquiry.line);
    if (const auto& own = shapes_[suspect.waiting_stack].own; !own.empty())
        ask_for_line(own.front(), suspect.waiting_stack, inquiry.waiting_line);
}

void Consultant::ask_for_line(NodeId procedure, CallId stack, std::string& line) {
    if (procedure == root::procedure) return;
    const std::vector<NodeId> frames = store_.stacks.frames(stack);
    const auto frame = std::find(frames.rbegin(), frames.rend(), procedure);
    const NodeId callee = frame == frames.rbegin() || frame == frames.rend() ? root::procedure : frame[-1];
    ++lines_awaited_;
    describer_.describe(procedure, callee, [this, &line](const ProcedureDescription& description) {
        line = description.line;
        publish();
        if (--lines_awaited_ == 0 && concluded_) std::exchange(concluded_, nullptr)();
    });
}

double Consultant::share_of_run(const Inquiry& inquiry) const {
    const bool is_built_in = inquiry.suspect.hypothesis < hypothesis::built_in;
    return std::min(ratio(inquiry.time(), is_built_in ? settled_whole_ + sum_of(recent_whole_) : consulted_->length()),
                    1.0);
}

std::vector<const Inquiry*> Consultant::ranked_findings() const {
    std::vector<const Inquiry*> findings;
    for (const auto& [key, inquiry] : inquiries_) {
        const bool passing = inquiry.time() < passing_time && share_of_run(inquiry) < passing_share;
        if (inquiry.verdict_at && (!passing || (inquiry.holds && !store_.ended()))) findings.push_back(&inquiry);
    }
    // While threads wait for one another, the work that they wait for is part of that finding, not one above it.
    const auto explains = [&](const Inquiry& waiting, const Inquiry& work) {
        if (!is_waiting(waiting.suspect.hypothesis) || work.suspect.hypothesis != hypothesis::cpu_bound) return false;
        if (2 * waiting.span.overlap(work.span).length() < work.span.length()) return false;
        const bool same_place =
            waiting.suspect.hypothesis == hypothesis::imbalance && waiting.suspect.procedure == work.suspect.procedure;
        return (same_place || work.time() >= waiting.time()) && work.time() < (same_place ? 4 : 2) * waiting.time();
    };
    const std::vector<const Inquiry*> all = findings;
    std::erase_if(findings, [&](const Inquiry* work) {
        return std::any_of(all.begin(), all.end(), [&](const Inquiry* waiting) { return explains(*waiting, *work); });
    });
    std::stable_sort(findings.begin(), findings.end(), [](auto a, auto b) { return a->time() > b->time(); });
    return findings;
}

void Consultant::publish() {
    using Verdict = SearchStep::Verdict;
    const auto claim = [&](const Suspect& suspect, double share) {
        Claim made{settings_.hypotheses[suspect.hypothesis].name, suspect.focus, share};
        for (const Selection& one : evidence_for(suspect, settings_))
            made.evidence.push_back({store_.metrics[one.metric].name, one.focus});
        return made;
    };

    std::vector<Finding> findings;
    for (const Inquiry* inquiry : ranked_findings())
        findings.push_back({claim(inquiry->suspect, share_of_run(*inquiry)), *inquiry->verdict_at, inquiry->span,
                            describe(*inquiry, store_, shapes_, settings_, *consulted_, share_of_run(*inquiry))});

    std::vector<SearchStep> search;
    const bool early = !store_.ended() && (!consulted_ || consulted_->length() < time_for_waiting);
    for (HypothesisId id = 0; id < settings_.hypotheses.size(); ++id)
        search.push_back({claim({id}, latest_shares_[id]), -1, early ? Verdict::testing : Verdict::refuted});
    for (const auto& [key, inquiry] : inquiries_) {
        const Suspect& suspect = inquiry.suspect;
        const Verdict verdict = inquiry.holds                                ? Verdict::holds
                                : inquiry.verdict_at                         ? Verdict::held
                                : inquiry.suspected_since && !store_.ended() ? Verdict::testing
                                                                             : Verdict::refuted;
        std::vector<Path> callers;
        const std::vector<NodeId>& own = shapes_[suspect.stack].own;
        for (auto frame = own.rbegin(); frame != own.rend() && *frame != suspect.procedure; ++frame)
            callers.push_back(store_.resources.path(*frame));
        const double share = verdict == Verdict::held ? share_of_run(inquiry) : inquiry.latest_share;
        add_search_path(search, static_cast<int>(key.first), callers, {claim(suspect, share), -1, verdict});
    }
    store_.set_findings(std::move(findings), std::move(search));
}

} // namespace pleat

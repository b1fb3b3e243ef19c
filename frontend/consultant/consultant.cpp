#include "frontend/consultant/consultant.hpp"

#include "frontend/consultant/finding_text.hpp"
#include "frontend/consultant/search_tree.hpp"

#include <cmath>
#include <utility>

namespace pleat {
namespace {

using Stage = SearchNode::Stage;

constexpr Nanos shortest_step = 100 * millisecond;
constexpr Nanos window_length = 2 * second;
/// How much must have been seen for a verdict. Threads wait for one another at the start of any program.
constexpr Nanos time_for_work = 300 * millisecond;
constexpr Nanos time_for_waiting = second;
/// A thread's context switches before this age are part of its start, and do not count.
constexpr Nanos time_to_start = 200 * millisecond;
/// Without perf events there is one sample in this time.
constexpr Nanos time_per_sample = 10 * millisecond;
/// The pause after a review is this many times the processor time that it took.
constexpr Nanos review_spacing = 100;
/// Putting a probe in or taking it out stops every thread, which then seems to have woken up this many times.
constexpr double switches_per_stop = 3;
/// A bottleneck that is over, and stayed below both of these, is dropped: any long run has brief ones by chance.
constexpr Nanos transient_time = second;
constexpr double transient_share = 0.1;
constexpr std::size_t most_nodes = 200;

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

/// It is for a process that uses sockets, whose operations the kernel does not count.
bool is_io_withheld(const Store& store, const SampledThread& thread) {
    if (thread.task.empty()) return false;
    const std::vector<HistogramId> ids = store.select({metric::io_ops, {.process = {thread.task.front()}}});
    return !ids.empty() && (store.infos()[ids.front()].marks & withheld);
}

} // namespace

Consultant::Consultant(EventLoop& loop, Hosts& hosts, SymbolLookup& symbols, ConsultantSettings settings,
                       double cost_limit)
    : hosts_(hosts), store_(hosts.store), symbols_(symbols), settings_(std::move(settings)), shapes_(store_),
      experiments_(hosts, shapes_, settings_, cost_limit),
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
    conclude_if_ready();
}

void Consultant::conclude_if_ready() {
    if (lines_awaited_ > 0) return;
    const std::function<void()> done = std::exchange(concluded_, nullptr);
    if (done) done();
}

void Consultant::review() {
    const Nanos step = window_.step, end = store_.ended() ? store_.complete() : store_.complete() / step * step;
    const Span span{std::max(std::min(end - window_length, consulted_->end), consulted_->begin) / step * step, end};
    consulted_->end = end;
    close_steps(span.begin / step);
    if (nodes_.size() >= most_nodes) drop_lesser_nodes();
    shapes_.trim();
    transfers_by_process_.clear();
    for (auto& [key, node] : nodes_) experiments_.advance(node);

    Diagnosis diagnosis =
        diagnose(store_.resources, shapes_, settings_, window_.move_to(span), span, thread_metrics(span));
    // A step's whole never shrinks, or the time that an earlier review charged to a finding could exceed it.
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
    for (const Suspect& suspect : diagnosis.suspects) {
        const bool is_first = suspected.insert({suspect.hypothesis, suspect.procedure}).second;
        if (is_first) test_suspect(suspect, diagnosis, span);
    }
    for (auto& [key, node] : nodes_) {
        if (node.verdict_at) ask_for_lines(node);
        if (suspected.contains(key)) continue;
        node.holds = false;
        node.suspected_since.reset();
    }
    publish();
}

ThreadMetrics Consultant::thread_metrics(Span span) {
    const auto small_transfers = [this, span](NodeId procedure, const SampledThread& thread) {
        const Transfers transfers = transfers_of(procedure, thread, span);
        return transfers.rate >= std::max(settings_.small_io_rate, 1.0) &&
               transfers.mean_size < settings_.small_io_bytes;
    };
    const auto transfers = [this, span](const SampledThread& thread) {
        return transfers_of(thread, span).rate > 0 || is_io_withheld(store_, thread);
    };
    const double switches_by_us =
        switches_per_stop * static_cast<double>(experiments_.stops_since(span.begin - window_.step));
    const auto wakes_up = [this, span, switches_by_us](const SampledThread& thread) {
        const Span started = span.overlap({thread.life.begin + time_to_start, thread.life.end});
        const double rate =
            mean_within(store_, metric::context_switches, {.process = thread.task}, started).value_or(0);
        return rate * to_seconds(started.length()) > 1.5 + switches_by_us;
    };
    return {small_transfers, transfers, wakes_up};
}

/// Steps that have left the window can change no more, so only their sums are kept.
void Consultant::close_steps(Step before) {
    closed_whole_ += take_before(recent_whole_, before);
    for (auto& [key, node] : nodes_) {
        node.closed += take_before(node.recent, before);
        node.closed_whole += take_before(node.recent_whole, before);
    }
}

/// Forgets the lesser half of the nodes that are no longer suspected.
void Consultant::drop_lesser_nodes() {
    // An answer that is still to come writes into its node.
    if (lines_awaited_ > 0) return;
    std::vector<std::pair<Nanos, Key>> over;
    for (const auto& [key, node] : nodes_)
        if (!node.suspected_since) over.emplace_back(node.time(), key);
    std::sort(over.begin(), over.end());
    for (const auto& [time, key] : std::span(over).first(over.size() / 2)) nodes_.erase(key);
}

/// The procedure's own figures where probes have given them, and else its process's.
Transfers Consultant::transfers_of(NodeId procedure, const SampledThread& thread, Span span) {
    for (const HypothesisId id : {hypothesis::small_io, hypothesis::cpu_bound, hypothesis::io_wait})
        if (const auto known = nodes_.find({id, procedure}); known != nodes_.end() && known->second.probed_transfers)
            return *known->second.probed_transfers;
    return transfers_of(thread, span);
}

Transfers Consultant::transfers_of(const SampledThread& thread, Span span) {
    if (thread.task.empty()) return {};
    const auto [known, added] = transfers_by_process_.try_emplace(thread.task.front());
    if (added) {
        const Focus process{.process = {thread.task.front()}};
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
    SearchNode& node = nodes_[{id, root::procedure}];
    node.value = std::max(node.value, value);
    if (node.verdict_at) suspect.focus.procedure = node.suspect.focus.procedure;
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

void Consultant::test_suspect(Suspect suspect, const Diagnosis& diagnosis, Span span) {
    const HypothesisId id = suspect.hypothesis;
    SearchNode& node = nodes_[{id, suspect.procedure}];
    const TimeByStep all_time = id < hypothesis::built_in ? diagnosis.time : steps_in(span);
    const Nanos whole = sum_of(all_time);
    const double share = std::min(ratio(sum_of(suspect.time), whole), 1.0);
    node.latest_share = share;
    const double threshold = id < hypothesis::built_in ? settings_.hypotheses[id].threshold : 0;
    node.suspected_since = node.suspected_since.value_or(span.end);
    // The description comes from the review with the greatest share. A window that is not yet full counts for less.
    if (const double weight = share * ratio(std::min(span.length(), window_length), window_length);
        weight >= node.greatest_share) {
        node.greatest_share = weight;
        node.suspect = suspect;
    }

    // One that held earlier, in this run or by the feedback file, needs less proof.
    const bool expected =
        node.verdict_at || settings_.expected.contains({settings_.hypotheses[id].name, suspect.focus.procedure});
    const double noise = std::sqrt(share * (1 - share) / std::max(ratio(whole, time_per_sample), 1.0));
    const bool clear = expected || share - 2 * noise >= threshold || span.end - *node.suspected_since >= window_length;
    const Nanos needed = expected || id == hypothesis::cpu_bound ? time_for_work : time_for_waiting;
    const bool long_enough = span.overlap(*consulted_).length() >= (store_.ended() ? needed / 2 : needed);
    // Only probes can tell slow reads and writes from many small ones, so the verdict waits for them.
    const bool transfers =
        id <= hypothesis::small_io && suspect.procedure != root::procedure && shapes_[suspect.stack].transfers;
    if (transfers && node.stage == Stage::unprobed) experiments_.begin(node, diagnosis.busiest);
    node.holds = clear && long_enough && (node.stage != Stage::sizing || expected);
    if (!node.holds) return;

    count_time(node, suspect.time, all_time, span, threshold / 2);
    if (id == hypothesis::small_io) node.transfers = transfers_of(suspect.procedure, *suspect.threads.front(), span);
    if (id == hypothesis::sync_wait)
        for (const Suspect& other : diagnosis.suspects)
            if (other.hypothesis == hypothesis::cpu_bound && other.procedure != root::procedure &&
                other.procedure != suspect.procedure)
                node.work_meanwhile = other.procedure;
    if (!node.verdict_at) give_verdict(node);
    if (node.stage == Stage::unprobed) experiments_.begin(node, diagnosis.busiest);
}

/// The node's span grows to take in each step in which it has `least_share` of the whole.
void Consultant::count_time(SearchNode& node, const TimeByStep& times, const TimeByStep& whole, Span span,
                            double least_share) const {
    for (const auto& [step, time] : times) {
        node.recent[step] = std::min(time, whole.at(step));
        if (ratio(time, whole.at(step)) < least_share) continue;
        const Span moment = span.overlap(window_.span_of(step));
        if (node.span.length() == 0) node.span = moment;
        node.span = {std::min(node.span.begin, moment.begin), std::max(node.span.end, moment.end)};
    }
    for (const auto& [step, time] : whole)
        if (node.span.overlap(window_.span_of(step)).length() > 0) node.recent_whole[step] = time;
}

void Consultant::give_verdict(SearchNode& node) {
    node.verdict_at = store_.complete();
    const Suspect& suspect = node.suspect;
    for (const Selection& evidence : evidence_for(suspect, settings_)) hosts_.request(evidence, true);
}

/// The description of a suspect may change at any review, and its lines with it.
void Consultant::ask_for_lines(SearchNode& node) {
    const Suspect& suspect = node.suspect;
    const std::vector<NodeId>& own = shapes_[suspect.stack].own;
    SearchNode::Call call = library_call(suspect.procedure, suspect.stack);
    if (suspect.hypothesis == hypothesis::cpu_bound || suspect.hypothesis == hypothesis::imbalance) {
        call.second = suspect.chief_callee.value_or(root::procedure);
        // No one line stands for time that is spread over many callees.
        if (!suspect.chief_callee && !own.empty() && own.front() != suspect.procedure) call.first = root::procedure;
    }
    ask_for_line(call, node.line_call, node.line);
    if (const auto& waiting = shapes_[suspect.waiting_stack].own; !waiting.empty())
        ask_for_line(library_call(waiting.front(), suspect.waiting_stack), node.waiting_call, node.waiting_line);
}

SearchNode::Call Consultant::library_call(NodeId procedure, CallId stack) {
    const StackShape& shape = shapes_[stack];
    const NodeId innermost = shape.in_own_code ? root::procedure : store_.stacks[store_.stacks.holder(stack)].procedure;
    return {procedure, callee_within(shape, procedure).value_or(innermost)};
}

void Consultant::ask_for_line(SearchNode::Call call, std::optional<SearchNode::Call>& asked, std::string& line) {
    if (asked == call && !store_.ended()) return;
    if (asked != call) line.clear();
    asked = call;
    if (call.first == root::procedure) return;
    ++lines_awaited_;
    symbols_.describe(call.first, call.second, [this, call, &asked, &line](const ProcedureDescription& description) {
        if (asked == call) line = description.line;
        publish();
        --lines_awaited_;
        conclude_if_ready();
    });
}

double Consultant::share_of_run(const SearchNode& node) const {
    const bool is_built_in = node.suspect.hypothesis < hypothesis::built_in;
    return std::min(ratio(node.time(), is_built_in ? closed_whole_ + sum_of(recent_whole_) : consulted_->length()),
                    1.0);
}

std::vector<const SearchNode*> Consultant::ranked_findings() const {
    std::vector<const SearchNode*> findings;
    for (const auto& [key, node] : nodes_) {
        const bool transient = node.time() < transient_time && share_of_run(node) < transient_share;
        if (node.verdict_at && (!transient || (node.holds && !store_.ended()))) findings.push_back(&node);
    }
    // While threads wait for one another, the work that they wait for is part of that finding, not one above it.
    const auto explains = [&](const SearchNode& waiting, const SearchNode& work) {
        if (!is_waiting(waiting.suspect.hypothesis) || work.suspect.hypothesis != hypothesis::cpu_bound) return false;
        if (2 * waiting.span.overlap(work.span).length() < work.span.length()) return false;
        const bool same_place =
            waiting.suspect.hypothesis == hypothesis::imbalance && waiting.suspect.procedure == work.suspect.procedure;
        return (same_place || work.time() >= waiting.time()) && work.time() < (same_place ? 4 : 2) * waiting.time();
    };
    const std::vector<const SearchNode*> all = findings;
    std::erase_if(findings, [&](const SearchNode* work) {
        return std::any_of(all.begin(), all.end(),
                           [&](const SearchNode* waiting) { return explains(*waiting, *work); });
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
    for (const SearchNode* node : ranked_findings())
        findings.push_back({claim(node->suspect, share_of_run(*node)), *node->verdict_at, node->span,
                            describe(*node, store_, shapes_, settings_, *consulted_, share_of_run(*node))});

    std::vector<SearchStep> search;
    const bool early = !store_.ended() && (!consulted_ || consulted_->length() < time_for_waiting);
    for (HypothesisId id = 0; id < settings_.hypotheses.size(); ++id)
        search.push_back({claim({id}, latest_shares_[id]), -1, early ? Verdict::testing : Verdict::refuted});
    for (const auto& [key, node] : nodes_) {
        const Suspect& suspect = node.suspect;
        const Verdict verdict = node.holds                                ? Verdict::holds
                                : node.verdict_at                         ? Verdict::held
                                : node.suspected_since && !store_.ended() ? Verdict::testing
                                                                          : Verdict::refuted;
        std::vector<Path> callers;
        const std::vector<NodeId>& own = shapes_[suspect.stack].own;
        for (auto frame = own.rbegin(); frame != own.rend() && *frame != suspect.procedure; ++frame)
            callers.push_back(store_.resources.path(*frame));
        const double share = verdict == Verdict::held ? share_of_run(node) : node.latest_share;
        add_search_path(search, static_cast<int>(key.first), callers, {claim(suspect, share), -1, verdict});
    }
    store_.set_findings(std::move(findings), std::move(search));
}

} // namespace pleat

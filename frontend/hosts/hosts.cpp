#include "frontend/hosts/hosts.hpp"

#include "common/error.hpp"
#include "common/log.hpp"
#include "frontend/store/sampled_past.hpp"

#include <thread>
#include <utility>

namespace pleat {
namespace {

constexpr Nanos longest_period = 500 * millisecond;
constexpr Nanos longest_wait_for_late_host = second;
constexpr Nanos answer_patience = 5 * second;
constexpr std::size_t many_hosts = 100;
constexpr int ticks_worth_waking_for = 32;
constexpr auto time_to_gather = std::chrono::milliseconds(1);

Nanos tick_period(Nanos width) {
    while (width > longest_period) width /= 2;
    return width;
}

void send_metric(DaemonLink& link, const Metric& metric) {
    std::deque<std::vector<char*>> functions;
    std::vector<daemon_recipe> recipes;
    for (const Recipe& recipe : metric.recipes) {
        std::vector<char*>& names = functions.emplace_back();
        for (const std::string& name : recipe.functions) names.push_back(wire::text(name));
        recipes.push_back(
            {{}, static_cast<u_int>(recipe.sum), wire::text(recipe.operand), wire::text(recipe.condition)});
        wire::lend(recipes.back().functions, names);
    }
    daemon_metric message{wire::text(metric.name), wire::text(metric.units), metric.scale, {}};
    wire::lend(message.recipes, recipes);
    link.send({TO_DAEMON_METRIC, {.metric = message}});
}

} // namespace

Hosts::Hosts(EventLoop& loop, Store& run_store, CostLimit cost_limit, Events run_events)
    : store(run_store), events(std::move(run_events)), period(tick_period(store.finest_width)), loop_(loop),
      cost_limit_(cost_limit) {}

DaemonLink& Hosts::add(wire::Channel& channel, std::string name, Nanos clock_offset, Nanos clock_tolerance) {
    static const std::size_t built_in = MetricCatalog().all().size();
    DaemonLink& link =
        links_.emplace_back(*this, links_.size(), channel, std::move(name), clock_offset, clock_tolerance);
    reported_in_order_.insert(reported_.emplace_back(std::max(newest_, now() - origin)));
    link.send({TO_DAEMON_HELLO, {.hello = wire::hello()}});
    PLEAT_LOG("linked to the daemon on {}", link.name());
    if (is_logging()) link.send({TO_DAEMON_LOG, {}});
    link.send_schedule();
    for (const Metric& metric : std::span(store.metrics.all()).subspan(built_in)) send_metric(link, metric);
    for (const auto& [id, request] : requests_) send_request(link, id, request);
    for (const auto& greet : greeters) greet(link);
    return link;
}

void Hosts::send_request(DaemonLink& link, RequestId id, const Standing& request) {
    auto [metric, focus, function] = request.selection;
    focus.process = store.resources.first_names(focus.process);
    link.send(
        {TO_DAEMON_ENABLE, {.enable = {id, metric, wire::to_wire(focus), wire::text(function), request.optional}}});
}

RequestId Hosts::request(const Selection& selection, bool optional) {
    RequestId& id = request_ids_[{selection, optional}];
    if (id == 0) {
        id = ++last_request_;
        PLEAT_LOG("request {}: {} for {} {}", id, store.metrics[selection.metric].name, selection.focus.name(),
                  selection.function);
        const Standing& request = requests_[id] = {selection, optional};
        if (!optional && selection.can_be_withheld())
            for (const HistogramId named : store.select(selection)) store.stop_withholding(named);
        for (DaemonLink& link : links_)
            if (link.is_open()) send_request(link, id, request);
        // A whole tick later, every series has begun, and all samples from before it are in.
        if (!optional && !store.stacks.times().empty() && has_sampled_past(store, selection))
            awaiting_past_.emplace_back(now() - origin + period, selection);
    }
    ++requests_[id].users;
    return id;
}

void Hosts::release(RequestId id) {
    Standing& request = requests_.at(id);
    if (--request.users > 0) return;
    PLEAT_LOG("request {} is withdrawn", id);
    for (DaemonLink& link : links_)
        if (link.is_open()) link.send({TO_DAEMON_DISABLE, {.request = id}});
    if (!request.optional && request.selection.can_be_withheld())
        for (const HistogramId named : store.select(request.selection)) once_named_.insert(store.infos()[named].serial);
    request_ids_.erase({request.selection, request.optional});
    requests_.erase(id);
}

void Hosts::ask_all(const std::function<void(DaemonLink&, DaemonLink::Done)>& ask, Nanos patience,
                    DaemonLink::Done done) {
    struct Poll {
        Timer deadline;
        DaemonLink::Done done;
        std::size_t unanswered = 1;
        std::string error;
    };
    const std::shared_ptr<Poll> poll(new Poll{Timer(loop_), std::move(done)});
    const auto conclude = [](Poll& ended) {
        ended.deadline.cancel();
        if (ended.done) std::exchange(ended.done, nullptr)(ended.error);
    };
    const auto count_answer = [poll, conclude](const std::string& error) {
        if (poll->error.empty()) poll->error = error;
        if (--poll->unanswered == 0) conclude(*poll);
    };
    poll->deadline.at(now() + patience, [late = poll.get(), conclude] {
        late->error = "a daemon has not answered";
        conclude(*late);
    });
    for (DaemonLink& link : links_) {
        ++poll->unanswered;
        ask(link, count_answer);
    }
    count_answer({});
}

void Hosts::list_procedures(std::function<void()> done) {
    if (procedures_listed_) return done();
    const auto question = [](unsigned token) { return to_daemon{TO_DAEMON_LIST_PROCEDURES, {.list_token = token}}; };
    ask_all([&](DaemonLink& link, DaemonLink::Done answered) { link.ask(question, std::move(answered)); },
            answer_patience,
            [this, done = std::move(done), modules = store.modules.size()](const std::string&) {
                procedures_listed_ = store.modules.size() == modules;
                done();
            });
}

void Hosts::control(wire_control action, NodeId process, DaemonLink::Done done) {
    const Node& node = store.resources[process];
    const auto question = [&](unsigned token) {
        return to_daemon{TO_DAEMON_CONTROL, {.control = {token, action, node.system_id}}};
    };
    ask_all(
        [&](DaemonLink& link, DaemonLink::Done answered) {
            const bool concerned = process == root::process ? link.is_open() : link.node() == node.host;
            concerned ? link.ask(question, std::move(answered)) : answered({});
        },
        answer_patience, std::move(done));
}

std::optional<HistogramId> Hosts::histogram(const HistogramKey& key) {
    const auto id = store.histogram(key);
    if (id && lacking_) mark_if_aggregate(*id);
    if (!id && !std::exchange(told_of_limit_, true))
        events.notice(fmt::format("the run has reached its limit of {} histograms; ask for fewer `*` nodes",
                                  Store::most_histograms));
    return id;
}

void Hosts::serve(RequestId request, HistogramId id) {
    const auto found = requests_.find(request);
    if (found != requests_.end() && !found->second.selection.function.empty())
        store.resolve_histogram(found->second.selection.function, id);
}

void Hosts::report(std::size_t link, Nanos time) {
    auto entry = reported_in_order_.extract(reported_[link]);
    entry.value() = reported_[link] = time;
    reported_in_order_.insert(std::move(entry));
    if (time != forever) newest_ = std::max(newest_, time);
    // The punctual hosts' ticks are the clock for giving up on a late one.
    const Nanos slowest = *reported_in_order_.begin();
    const Nanos overdue = newest_ - longest_wait_for_late_host + period;
    host_is_late_ = slowest < overdue;
    review_lack();
    store.advance(std::max(slowest, overdue));
    add_pasts();
    if (links_.size() >= many_hosts) gather_ticks();
}

void Hosts::add_pasts() {
    const Nanos reached = *reported_in_order_.begin() == forever ? forever : store.complete();
    for (; !awaiting_past_.empty() && awaiting_past_.front().first <= reached; awaiting_past_.pop_front())
        add_sampled_past(store, awaiting_past_.front().second);
}

// Waking up costs more than a tick does. So after a turn of the loop that brought only a few, more are let gather.
void Hosts::gather_ticks() {
    if (ticks_in_turn_++ > 0) return;
    loop_.post([this] {
        if (std::exchange(ticks_in_turn_, 0) < ticks_worth_waking_for) std::this_thread::sleep_for(time_to_gather);
    });
}

void Hosts::lack_for_good() {
    lacking_for_good_ = true;
    review_lack();
}

void Hosts::await_ranks(bool awaited) {
    ranks_awaited_ = awaited;
    review_lack();
}

void Hosts::miss(const std::string& name) {
    const NodeId node = store.resources.child(root::machine, name);
    store.resources[node].state = WIRE_LOST;
    store.node_changed(node);
    lack_for_good();
}

void Hosts::review_lack() {
    const bool lacking = host_is_late_ || ranks_awaited_ || lacking_for_good_;
    if (std::exchange(lacking_, lacking) == lacking) return;
    for (const HistogramId id : std::exchange(partial_while_lacking_, {})) store.unmark(id, partial);
    if (!lacking) return;
    for (HistogramId id = 0; id < store.infos().size(); ++id) mark_if_aggregate(id);
}

void Hosts::mark_if_aggregate(HistogramId id) {
    const HistogramInfo& info = store.infos()[id];
    if (info.serial == 0 || (info.marks & partial) || info.focus[root::machine] != root::machine ||
        info.focus[root::process] != root::process)
        return;
    partial_while_lacking_.insert(id);
    store.mark(id, partial);
}

void Hosts::withhold(HistogramId id) { store.withhold(id, once_named_.contains(store.infos()[id].serial)); }

void Hosts::mark(HistogramId id, Marks marks) {
    if (marks & partial) partial_while_lacking_.erase(id);
    store.mark(id, marks);
}

} // namespace pleat

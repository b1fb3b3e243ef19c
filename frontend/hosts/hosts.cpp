#include "frontend/hosts/hosts.hpp"

#include "common/error.hpp"
#include "frontend/store/sampled_past.hpp"

#include <thread>
#include <utility>

namespace pleat {
namespace {

constexpr Nanos longest_period = 500 * millisecond;
constexpr Nanos longest_wait_for_late_host = second;
constexpr Nanos answer_timeout = 5 * second;
constexpr std::size_t many_hosts = 100;
constexpr int ticks_worth_waking_for = 32;
constexpr auto batching_delay = std::chrono::milliseconds(1);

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
    daemon_metric message{wire::to_wire(metric), {}};
    wire::lend(message.recipes, recipes);
    link.send({TO_DAEMON_METRIC, {.metric = message}});
}

/// Collects the daemons' answers to one question. It starts by expecting one more, which the asker gives when it has
/// asked them all.
class Answers {
public:
    Answers(EventLoop& loop, Nanos timeout, DaemonLink::Done done) : deadline_(loop), done_(std::move(done)) {
        deadline_.at(now() + timeout, [this] {
            first_error_ = "a daemon has not answered";
            finish();
        });
    }

    void expect() { ++expected_; }

    void count(const std::string& error) {
        if (first_error_.empty()) first_error_ = error;
        --expected_;
        if (expected_ == 0) finish();
    }

private:
    void finish() {
        deadline_.cancel();
        const DaemonLink::Done done = std::exchange(done_, nullptr);
        if (done) done(first_error_);
    }

    Timer deadline_;
    DaemonLink::Done done_;
    std::size_t expected_ = 1;
    std::string first_error_;
};

} // namespace

Hosts::Hosts(EventLoop& loop, Store& run_store, CostLimit cost_limit, Events run_events)
    : store(run_store), events(std::move(run_events)), period(tick_period(store.finest_width)), loop_(loop),
      cost_limit_(cost_limit), requests_(store), coverage_(store) {}

DaemonLink& Hosts::add(wire::Channel& channel, std::string name, Nanos clock_offset, Nanos clock_tolerance) {
    const DaemonLink::Context context{store, requests_, coverage_, period, cost_limit_};
    DaemonLink::Handlers handlers{.message_received = std::bind_front(&Hosts::message_received, this),
                                  .data_received = std::bind_front(&Hosts::data_received, this),
                                  .store_full = [this] { report_full_store(); },
                                  .notice = events.notice,
                                  .changed = events.changed};
    DaemonLink& link = links_.emplace_back(context, std::move(handlers), links_.size(), channel, std::move(name),
                                           clock_offset, clock_tolerance);
    watermark_.add(std::max(watermark_.newest(), now() - origin));
    link.greet();
    // The user's metrics have recipes. Those that a source has added have none, and are that source's business.
    for (const Metric& metric : std::span(store.metrics.all()).subspan(metric::built_in_count))
        if (!metric.recipes.empty()) send_metric(link, metric);
    for (const auto& [id, request] : requests_.all()) send_request(link, id, request);
    for (const LinkObserver& observer : link_observers_) observer(link);
    return link;
}

void Hosts::send_request(DaemonLink& link, RequestId id, const RequestTable::Request& request) {
    auto [metric, focus, function, typed_focus] = request.selection;
    focus.process = store.resources.first_names(focus.process);
    link.send({TO_DAEMON_ENABLE,
               {.enable = {id, wire::text(store.metrics[metric].name), wire::to_wire(focus), wire::text(function),
                           request.optional, wire::text(typed_focus)}}});
}

RequestId Hosts::request(const Selection& selection, bool optional) {
    const RequestId id = requests_.add(selection, optional);
    const RequestTable::Request& request = requests_.all().at(id);
    if (request.users > 1) return id;
    for (DaemonLink& link : links_)
        if (link.is_open()) send_request(link, id, request);
    // A whole tick later, every series has begun, and all samples from before it are in.
    if (!optional && !store.stacks.times().empty() && has_sampled_past(store, selection))
        awaiting_past_.emplace_back(now() - origin + period, selection);
    return id;
}

void Hosts::release(RequestId id) {
    const bool was_last_user = requests_.release(id);
    if (!was_last_user) return;
    for (DaemonLink& link : links_)
        if (link.is_open()) link.send({TO_DAEMON_DISABLE, {.request = id}});
}

void Hosts::ask_all(const std::function<void(DaemonLink&, DaemonLink::Done)>& ask, Nanos timeout,
                    DaemonLink::Done done) {
    const auto answers = std::make_shared<Answers>(loop_, timeout, std::move(done));
    for (DaemonLink& link : links_) {
        answers->expect();
        ask(link, [answers](const std::string& error) { answers->count(error); });
    }
    answers->count({});
}

void Hosts::list_procedures(std::function<void()> done) {
    if (procedures_listed_) return done();
    const auto question = [](unsigned token) { return to_daemon{TO_DAEMON_LIST_PROCEDURES, {.list_token = token}}; };
    ask_all([&](DaemonLink& link, DaemonLink::Done answered) { link.ask(question, std::move(answered)); },
            answer_timeout,
            [this, done = std::move(done), modules = store.modules().size()](const std::string&) {
                procedures_listed_ = store.modules().size() == modules;
                done();
            });
}

void Hosts::explain_missing(const std::string& function, DaemonLink::Done done) {
    const auto question = [&](unsigned token) {
        return to_daemon{TO_DAEMON_EXPLAIN, {.explain = {token, wire::text(function)}}};
    };
    ask_all(
        [&](DaemonLink& link, DaemonLink::Done answered) {
            if (link.can_answer())
                link.ask(question, std::move(answered));
            else
                answered({});
        },
        answer_timeout, std::move(done));
}

void Hosts::control(wire_control action, NodeId process, DaemonLink::Done done) {
    const Node& node = store.resources[process];
    const auto question = [&](unsigned token) {
        return to_daemon{TO_DAEMON_CONTROL, {.control = {token, action, node.system_id}}};
    };
    ask_all(
        [&](DaemonLink& link, DaemonLink::Done answered) {
            const bool concerned = process == root::process ? link.is_open() : link.node() == node.host;
            if (concerned)
                link.ask(question, std::move(answered));
            else
                answered({});
        },
        answer_timeout, std::move(done));
}

void Hosts::message_received(DaemonLink& link, const from_daemon& message) {
    const auto& body = message.from_daemon_u;
    const auto with_host = [&](const char* notice) { return size() > 1 ? link.name() + ": " + notice : notice; };
    switch (message.kind) {
    case DAEMON_LIVE: events.live(); break;
    case DAEMON_NOTICE: events.notice(with_host(body.notice)); break;
    case DAEMON_REPEATS: events.repeated(with_host(body.repeats.notice), body.repeats.times); break;
    case DAEMON_MODULE: procedures_listed_ = false; break;
    default: break;
    }
    for (const MessageObserver& observer : message_observers_) observer(link, message);
}

void Hosts::data_received(const DaemonLink& link, Nanos until) {
    watermark_.advance(link.number(), until);
    // The punctual hosts' ticks are the clock for giving up on a late one.
    const Nanos overdue = watermark_.newest() - longest_wait_for_late_host + period;
    coverage_.set(Coverage::Missing::late_host, watermark_.slowest() < overdue);
    store.advance(std::max(watermark_.slowest(), overdue));
    add_sampled_pasts();
    coverage_.review_stacks(watermark_.slowest() == forever);
    if (links_.size() >= many_hosts) batch_ticks();
}

void Hosts::report_full_store() {
    if (reported_full_store_) return;
    reported_full_store_ = true;
    events.notice(
        fmt::format("the run has reached its limit of {} histograms; ask for fewer `*` nodes", Store::most_histograms));
}

void Hosts::add_sampled_pasts() {
    const Nanos reached = watermark_.slowest() == forever ? forever : store.complete();
    while (!awaiting_past_.empty() && awaiting_past_.front().first <= reached) {
        add_sampled_past(store, awaiting_past_.front().second);
        awaiting_past_.pop_front();
    }
}

// Waking up costs more than a tick does. So if a turn of the event loop has brought only a few ticks, this sleeps for a
// moment, and the next turn finds more.
void Hosts::batch_ticks() {
    ++ticks_in_turn_;
    if (ticks_in_turn_ > 1) return;
    loop_.post([this] {
        if (ticks_in_turn_ < ticks_worth_waking_for) std::this_thread::sleep_for(batching_delay);
        ticks_in_turn_ = 0;
    });
}

} // namespace pleat

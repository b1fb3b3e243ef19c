#include "frontend/visis/visi_session.hpp"

#include "common/error.hpp"
#include "common/wire/source_codec.hpp"
#include "frontend/store/sampled_past.hpp"
#include "frontend/store/selection_checks.hpp"
#include "frontend/visis/browsing.hpp"
#include "frontend/visis/visi_server.hpp"

namespace pleat {
namespace {

constexpr std::size_t most_waiting_bytes = 32 << 20;
constexpr std::size_t most_stretches_remembered = 8;

} // namespace

VisiSession::VisiSession(VisiServer& server, Descriptor socket, VisiOpening opening)
    : server_(server), store_(server.store),
      connection_(server.loop, std::move(socket),
                  {.received = [this](std::string_view frame) { receive(frame); },
                   .closed = [this](const std::string& reason) { server_.drop(*this, reason); },
                   .drained =
                       [this] {
                           work(); // first, or an answer would wait for all of a large recording
                           feed_.catch_up();
                           if (store_.ended()) server_.changed();
                       }}),
      feed_(server.loop, store_, server.live ? &server.live->daemons() : nullptr, connection_),
      opening_(std::move(opening)) {
    connection_.send(wire::encode(to_visi{VISI_HELLO, {.hello = wire::hello()}}));
}

void VisiSession::receive(std::string_view frame) {
    const wire::Received<from_visi> message(frame);
    if (greeted_ == (message->kind == FROM_VISI_HELLO)) fail("it must begin with one hello");
    greeted_ = true;
    if (message->kind == FROM_VISI_HELLO) {
        wire::check_hello(message->from_visi_u.hello, "the visi");
        return greet();
    }
    waiting_bytes_ += waiting_.emplace_back(frame).size();
    if (waiting_bytes_ > most_waiting_bytes) fail("it asks for much more than it reads");
    work();
}

void VisiSession::greet() {
    std::vector<Selection>& first = opening_.histograms;
    if (first.empty())
        first.push_back(
            {store_.traces_instructions() && !store_.find({metric::cpu}) ? metric::instructions : metric::cpu});
    busy_ = true;
    const auto unknown = [&](const Selection& selection) { return names_unknown_procedure(selection); };
    with_procedures(std::any_of(first.begin(), first.end(), unknown), [this] {
        feed_.greet(opening_.histograms, opening_.phase);
        busy_ = false;
        work();
    });
}

void VisiSession::work() {
    if (working_) return;
    working_ = true;
    while (!busy_ && !waiting_.empty() && !feed_.is_behind()) {
        const wire::Received<from_visi> message(waiting_.front());
        waiting_bytes_ -= waiting_.front().size();
        waiting_.pop_front();
        busy_ = true;
        token_ = message->from_visi_u.request.token;
        try {
            serve(message->from_visi_u.request.question);
        } catch (const Error& error) {
            answer(error.what());
        }
    }
    working_ = false;
}

void VisiSession::answer(const std::string& error, const std::string& note) {
    connection_.send(wire::encode(to_visi{
        VISI_ANSWER,
        {.answer = {token_, wire::text(error.substr(0, WIRE_MAX_TEXT)), wire::text(note.substr(0, WIRE_MAX_TEXT))}}}));
    busy_ = false;
    feed_.catch_up();
    work();
}

DaemonLink::Done VisiSession::answer_later() {
    return [session = weak_from_this()](const std::string& error) {
        if (const auto self = session.lock()) self->answer(error);
    };
}

void VisiSession::with_procedures(bool needed, std::function<void()> then) {
    if (!needed || !server_.live) return then();
    server_.live->daemons().list_procedures([session = weak_from_this(), then = std::move(then)] {
        const auto self = session.lock();
        try {
            if (self) then();
        } catch (const Error& error) {
            self->answer(error.what());
        }
    });
}

void VisiSession::serve(const visi_question& question) {
    const auto& body = question.visi_question_u;
    switch (question.kind) {
    case VISI_ASK_START:
    case VISI_ASK_CHECK: {
        const Selection selection = read_selection(body.start);
        return with_procedures(names_unknown_procedure(selection),
                               [=, this, kind = question.kind] { start(selection, kind == VISI_ASK_CHECK); });
    }
    case VISI_ASK_STOP:
        feed_.stop({store_.metrics.require(body.stop.metric), wire::from_wire(body.stop.focus)});
        return answer();
    case VISI_ASK_LISTING:
        with_procedures(true, [this] { connection_.send(wire::encode(to_visi{VISI_LISTED})); });
        return answer();
    case VISI_ASK_CHILDREN: {
        const auto top = store_.resources.root_named(body.children.parent.hierarchy);
        return with_procedures(top == root::procedure, [this, top, path = wire::from_wire(body.children.parent.path),
                                                        limit = body.children.limit] {
            connection_.send(encode_children(store_.resources, find_node(top, path), limit));
            answer();
        });
    }
    case VISI_ASK_SEARCH:
        return with_procedures(true, [this, text = std::string(body.search.text), limit = body.search.limit] {
            connection_.send(encode_matches(store_.resources, text.c_str(), limit));
            answer();
        });
    case VISI_ASK_STACKS: {
        const Focus focus = resolve_tails(store_.resources, Focus::parse(body.stacks.focus, store_.hierarchies()));
        for (const std::string_view name : focus.named_hierarchies())
            find_node(store_.resources.root_named(name), focus.path(name));
        for (const auto& [name, path] : focus.further)
            if (!store_.hierarchies().find(name)->sampled) fail("stacks are not kept by {}", name);
        connection_.send(encode_stacks(store_, focus, feed_.phase(), body.stacks));
        return answer();
    }
    case VISI_ASK_PRECISION: send_precision(body.part); return answer();
    case VISI_ASK_SOURCE: return send_source(wire::from_wire(body.source));
    case VISI_ASK_HOT_LINE: return send_hot_line(read_place(body.hot_line));
    case VISI_ASK_TRACE: connection_.send(encode_trace(store_.trace, body.trace)); return answer();
    case VISI_ASK_CONSULT: live_run().consult(); return answer();
    case VISI_ASK_FINDINGS: connection_.send(encode_findings(store_.findings())); return answer();
    case VISI_ASK_HYPOTHESES: connection_.send(encode_search(store_.search())); return answer();
    case VISI_ASK_FACTS: connection_.send(encode_facts(store_, body.subject)); return answer();
    case VISI_ASK_NEW_PHASE: return start_phase(body.phase_name);
    case VISI_ASK_SHOW_PHASE: feed_.show_phase(body.phase); return answer();
    case VISI_ASK_CONTROL: return control(body.control);
    case VISI_ASK_RUN: {
        const auto words = wire::items(body.command);
        if (words.empty()) fail("name a command to run");
        return live_run().start_program({words.begin(), words.end()}, answer_later());
    }
    case VISI_ASK_ATTACH: return live_run().attach(body.target, answer_later());
    case VISI_ASK_OPEN: return open(body.open);
    }
}

LiveRun& VisiSession::live_run() const {
    if (!server_.live) fail("this is a recording");
    if (store_.ended()) fail("the run is over");
    return *server_.live;
}

Selection VisiSession::read_place(const visi_start& start) const {
    return {store_.metrics.require(start.metric),
            resolve_tails(store_.resources, Focus::parse(start.focus, store_.hierarchies()))};
}

Selection VisiSession::read_selection(const visi_start& start) const {
    Selection selection = read_place(start);
    check_measurable(store_.metrics, selection, store_.traces_instructions(), store_.hierarchies());
    return selection;
}

bool VisiSession::names_unknown_procedure(const Selection& selection) const {
    const Path& path = selection.focus.procedure;
    return !store_.resources.find(root::procedure, {path.begin(), std::find(path.begin(), path.end(), each_child)});
}

NodeId VisiSession::find_node(NodeId top, const Path& path) const {
    if (const auto node = store_.resources.find(top, path)) return *node;
    const std::string unknown = unknown_resource(store_.resources, top, path);
    fail("{}", unknown.empty() ? "name one resource here, without `*`" : unknown);
}

void VisiSession::start(const Selection& selection, bool only_check) {
    std::string note;
    if (store_.ended()) {
        if (store_.has_sample_times() && !is_measured(store_, selection)) add_sampled_past(store_, selection);
        std::string why = why_unmeasured(store_, selection);
        if (!why.empty() && !store_.has_sample_times() && sampled_metric(selection.metric) &&
            selection.focus.further.empty()) {
            why += fmt::format("; {}", no_sample_times);
            note = why;
        }
        if (!why.empty() && (only_check || (selection.is_concrete() && store_.select(selection).empty())))
            fail("{}", why);
    } else {
        // A machine or process has to be there. Any other node may yet come, as a procedure does with its library.
        for (const NodeId top : {root::machine, root::process})
            if (const auto unknown = unknown_resource(store_.resources, top, selection.focus[top]); !unknown.empty())
                fail("{}", unknown);
        note = unknown_resource(store_.resources, selection.focus);
    }
    if (!only_check) feed_.start(selection);
    answer({}, note);
}

void VisiSession::send_precision(const visi_part& part) {
    const Selection named{store_.metrics.require(part.histogram.metric), wire::from_wire(part.histogram.focus)};
    const auto nodes = store_.resources.find(named.focus);
    const auto id = nodes ? store_.find({named.metric, *nodes}) : std::nullopt;
    if (!id) fail("there is no longer a histogram of {} for {}", part.histogram.metric, named.focus.name());
    if (errors_as_of_ != store_.complete() || errors_.size() > most_stretches_remembered) errors_.clear();
    errors_as_of_ = store_.complete();

    const auto within_run = [&](Nanos time) { return std::clamp<Nanos>(time, 0, store_.complete()); };
    const Span stretch{within_run(part.stretch.begin), within_run(part.stretch.end)};
    const std::tuple key(feed_.phase(), part.limited != 0, stretch.begin, stretch.end);
    const auto entry =
        errors_.try_emplace(key, store_, feed_.phase(), part.limited ? std::optional(stretch) : std::nullopt);
    const auto [dispersion, least_variance, largest_total] = entry.first->second.precision(*id);
    connection_.send(wire::encode(to_visi{VISI_PRECISION, {.precision = {dispersion, least_variance, largest_total}}}));
}

void VisiSession::start_phase(const std::string& name) {
    const Hosts& hosts = live_run().daemons();
    // It begins with the tick in progress, so that nothing done after the request is left out of it.
    store_.start_phase(name.empty() ? fmt::format("phase {}", store_.phases().size()) : name,
                       (now() - hosts.origin) / hosts.period * hosts.period);
    feed_.catch_up();
    answer();
}

void VisiSession::control(const visi_control& control) {
    Hosts& hosts = live_run().daemons();
    const NodeId process = *control.process ? find_node(root::process, {control.process}) : root::process;
    if (store_.resources[process].state > WIRE_PAUSED) fail("{} is no longer being measured", control.process);
    hosts.control(control.action, process, answer_later());
}

void VisiSession::open(const visi_open& open) {
    if (open.phase >= store_.phases().size()) fail("there is no phase {}", open.phase);
    VisiOpening opening{.phase = open.phase};
    for (const visi_start& start : wire::items(open.histograms)) opening.histograms.push_back(read_selection(start));
    if (opening.histograms.empty()) opening.histograms = store_.named();
    server_.open(open.visi, std::move(opening));
    answer();
}

} // namespace pleat

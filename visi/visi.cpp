#include "visi/visi.hpp"

#include "common/error.hpp"
#include "common/wire/source_codec.hpp"
#include "visi/link.hpp"

#include <limits>
#include <unordered_map>

namespace pleat::visi {
namespace {

std::optional<int> to_rank(int sent) { return sent < 0 ? std::nullopt : std::optional(sent); }

wire_span to_wire(std::optional<Span> span) { return span ? wire_span{span->begin, span->end} : wire_span{}; }

Claim to_claim(const visi_claim& sent) {
    Claim claim{sent.hypothesis, wire::from_wire(sent.focus), sent.share, {}};
    for (const auto& [metric, focus] : wire::items(sent.evidence))
        claim.evidence.push_back({metric, wire::from_wire(focus)});
    return claim;
}

} // namespace

struct Visi::State {
    explicit State(Listener& told) : listener(told) {}

    /// Brings the state up to date. Fails on a message that makes no sense.
    void apply(const to_visi& message);
    void announce(const to_visi& message);
    void announce_configuration();

    void set_grid(const visi_grid& shape);
    void validate(const visi_valid& valid);
    Entry& numbered(unsigned histogram);
    void invalidate(unsigned histogram);
    void remove(const visi_histogram& merged);
    void assign(const visi_slice& slice);

    /// Fails if the frontend refuses. Returns its note.
    std::string demand(const visi_question& question, const std::function<void(const to_visi&)>& list = {});
    std::string demand_data(const visi_question& question);
    std::vector<Node> demand_nodes(const visi_question& question);

    Listener& listener;
    Link link;
    DataGrid grid;
    RunInfo info;
    std::vector<Metric> catalog;
    Hierarchies hierarchies;
    std::vector<Phase> phases;
    std::size_t shown_phase = 0;
    std::unordered_map<unsigned, Cell> cells; ///< by the frontend's number
    std::vector<Cell> newly_valid;
    Slice scratch;
    bool reconfigured = true;
    bool introduced = false;
    bool dispatching = false;
    bool ended = false;
    bool complete = false;
    bool disconnected = false;
};

void Visi::State::apply(const to_visi& message) {
    const auto& body = message.to_visi_u;
    switch (message.kind) {
    case VISI_HELLO: return wire::check_hello(body.hello, "pleat");
    case VISI_RUN: info = {body.run.title, body.run.recording != 0, body.run.traces_instructions != 0}; return;
    case VISI_METRICS:
        catalog.clear();
        for (const wire_metric& metric : wire::items(body.metrics)) catalog.push_back(wire::from_wire(metric));
        return;
    case VISI_HIERARCHIES:
        for (const wire_hierarchy& hierarchy : wire::items(body.hierarchies))
            hierarchies.declare(wire::from_wire(hierarchy));
        return;
    case VISI_PHASES:
        phases.clear();
        for (const visi_phase& phase : wire::items(body.phases))
            phases.push_back({phase.name, phase.begin, phase.end < 0 ? std::nullopt : std::optional<Nanos>(phase.end)});
        return;
    case VISI_GRID: return set_grid(body.grid);
    case VISI_VALID: return validate(body.valid);
    case VISI_INVALID: return invalidate(body.invalid);
    case VISI_MERGED: return remove(body.merged);
    case VISI_SLICES:
        for (const visi_slice& slice : wire::items(body.slices)) assign(slice);
        return;
    case VISI_BUCKETS:
        if (body.buckets.first < 0 || body.buckets.last < body.buckets.first || body.buckets.last >= grid.bins())
            fail("it announced buckets {} to {} of {}", body.buckets.first, body.buckets.last, grid.bins());
        return grid.fill_to(body.buckets.last);
    case VISI_FOLD:
        if (grid.width() > std::numeric_limits<Nanos>::max() / 4 / (grid.bins() + 1)) fail("it folded too often");
        return grid.fold();
    default: return;
    }
}

void Visi::State::announce(const to_visi& message) {
    switch (message.kind) {
    case VISI_CONFIGURED: return announce_configuration();
    case VISI_BUCKETS: return listener.data(message.to_visi_u.buckets.first, message.to_visi_u.buckets.last);
    case VISI_FOLD: return listener.folded();
    case VISI_PHASES:
    case VISI_GRID: return listener.phases_changed();
    case VISI_RESOURCES_CHANGED: return listener.resources_changed();
    case VISI_LISTED: return listener.procedures_listed();
    case VISI_END:
        complete = true;
        if (ended) return;
        ended = true;
        return listener.ended();
    default: return;
    }
}

void Visi::State::announce_configuration() {
    if (!reconfigured) return;
    reconfigured = false;
    listener.configured();
    for (const Cell cell : std::exchange(newly_valid, {}))
        if (const Entry* const entry = grid.find(cell); entry && entry->valid) listener.valid(cell);
}

void Visi::State::set_grid(const visi_grid& shape) {
    if (shape.bins == 0 || shape.bins > VISI_MAX_BINS || shape.width <= 0 || shape.phase >= phases.size() ||
        shape.width > std::numeric_limits<Nanos>::max() / 2 / (shape.bins + 1))
        fail("it sent an impossible grid");
    shown_phase = shape.phase;
    grid.reset(static_cast<int>(shape.bins), shape.width);
}

void Visi::State::validate(const visi_valid& valid) {
    if (valid.metric >= catalog.size()) fail("it named an unknown metric");
    Entry& entry = grid.place(catalog[valid.metric], {wire::from_wire(valid.focus), to_rank(valid.rank)});
    entry.marks = valid.marks;
    if (const auto [known, added] = cells.try_emplace(valid.histogram, entry.cell); !added) {
        if (known->second != entry.cell) fail("it gave two histograms one number");
        return;
    }
    grid.clear(entry);
    entry.valid = true;
    newly_valid.push_back(entry.cell);
    reconfigured = true;
}

Entry& Visi::State::numbered(unsigned histogram) {
    const auto found = cells.find(histogram);
    Entry* const entry = found == cells.end() ? nullptr : grid.find(found->second);
    if (!entry) fail("it spoke of an unknown histogram");
    return *entry;
}

void Visi::State::invalidate(unsigned histogram) {
    numbered(histogram).valid = false;
    cells.erase(histogram);
    reconfigured = true;
}

void Visi::State::remove(const visi_histogram& merged) {
    if (const Entry* const entry = grid.find(merged.metric, wire::from_wire(merged.focus))) grid.remove(entry->cell);
}

void Visi::State::assign(const visi_slice& slice) {
    wire::decode_slice(slice, scratch);
    numbered(slice.histogram).histogram.assign(scratch, grid.bins());
}

std::string Visi::State::demand(const visi_question& question, const std::function<void(const to_visi&)>& list) {
    Answer answer = link.ask(question, list);
    if (!answer.error.empty()) throw Error(answer.error);
    return std::move(answer.note);
}

std::string Visi::State::demand_data(const visi_question& question) {
    std::string note = demand(question);
    link.expect_more_data();
    complete = false;
    return note;
}

std::vector<Node> Visi::State::demand_nodes(const visi_question& question) {
    std::vector<Node> nodes;
    demand(question, [&](const to_visi& list) {
        if (list.kind != VISI_NODES) return;
        for (const visi_node& node : wire::items(list.to_visi_u.nodes)) {
            Path path = wire::from_wire(node.place.path);
            if (path.empty()) fail("pleat sent an impossible resource");
            nodes.push_back({node.place.hierarchy, std::move(path), node.has_children != 0,
                             static_cast<NodeState>(node.state), to_rank(node.rank), node.title});
        }
    });
    return nodes;
}

Visi::Visi(Listener& listener) : state_(std::make_unique<State>(listener)) {
    while (true) {
        const Message message = state_->link.await();
        if ((*message)->kind == VISI_CONFIGURED) return;
        state_->apply(**message);
    }
}

Visi::~Visi() = default;

bool Visi::run() {
    while (true) {
        dispatch();
        if (state_->complete || state_->disconnected) return state_->complete;
        state_->link.receive(3600 * second);
    }
}

void Visi::dispatch() {
    State& state = *state_;
    if (state.dispatching) return;
    state.dispatching = true;
    const std::unique_ptr<bool, void (*)(bool*)> guard(&state.dispatching, [](bool* flag) { *flag = false; });
    if (!state.introduced) {
        state.introduced = true;
        state.announce_configuration();
    }
    state.link.receive(0);
    // A listener that makes requests adds to the backlog, and must not keep the caller's event loop waiting.
    const Nanos deadline = now() + 50 * millisecond;
    while (state.link.has_backlog() && now() < deadline) {
        const Message message = state.link.next();
        try {
            state.apply(**message);
        } catch (const Error& error) {
            state.link.close(fmt::format("the link to pleat broke: {}", error.what()));
            while (state.link.has_backlog()) state.link.next();
            break;
        }
        state.announce(**message);
    }
    if (descriptor() >= 0 || state.link.has_backlog() || state.disconnected) return;
    state.disconnected = true;
    if (!state.complete) state.listener.lost(state.link.close_reason());
}

int Visi::descriptor() const { return state_->link.descriptor(); }

bool Visi::has_backlog() const {
    return !state_->introduced || state_->link.has_backlog() || (descriptor() < 0 && !state_->disconnected);
}

const DataGrid& Visi::grid() const { return state_->grid; }
const RunInfo& Visi::info() const { return state_->info; }
const std::vector<Metric>& Visi::catalog() const { return state_->catalog; }
const Hierarchies& Visi::hierarchies() const { return state_->hierarchies; }
const std::vector<Phase>& Visi::phases() const { return state_->phases; }
std::size_t Visi::shown_phase() const { return state_->shown_phase; }
bool Visi::has_ended() const { return state_->ended; }
bool Visi::is_complete() const { return state_->complete; }
bool Visi::is_lost() const { return state_->disconnected && !state_->complete; }

std::string Visi::start(const Choice& choice) {
    return state_->demand_data({VISI_ASK_START, {.start = {wire::text(choice.metric), wire::text(choice.focus)}}});
}

void Visi::stop(Cell cell) {
    Entry* const entry = state_->grid.find(cell);
    if (!entry || !entry->valid) fail("metric {} is not being measured for resource {}", cell.metric, cell.resource);
    const Metric& metric = grid().metrics()[static_cast<std::size_t>(cell.metric)];
    state_->demand({VISI_ASK_STOP, {.stop = {wire::text(metric.name), wire::to_wire(entry->resource.focus)}}});
    entry->valid = false;
}

std::string Visi::check(const Choice& choice) {
    return state_->link.ask({VISI_ASK_CHECK, {.check = {wire::text(choice.metric), wire::text(choice.focus)}}}).error;
}

void Visi::list_procedures() { state_->demand({VISI_ASK_LISTING, {}}); }

std::vector<Node> Visi::children(const std::string& hierarchy, const Path& parent, unsigned limit) {
    return state_->demand_nodes(
        {VISI_ASK_CHILDREN, {.children = {{wire::text(hierarchy), wire::to_wire(parent)}, limit}}});
}

std::vector<Node> Visi::search(const std::string& text, unsigned limit) {
    return state_->demand_nodes({VISI_ASK_SEARCH, {.search = {wire::text(text), limit}}});
}

std::vector<Call> Visi::stacks(const std::string& focus, Activities activities, double least_share,
                               std::optional<Span> stretch) {
    std::vector<Call> calls;
    const visi_stacks question{wire::text(focus), static_cast<unsigned>(activities.to_ulong()), least_share,
                               stretch.has_value(), to_wire(stretch)};
    state_->demand({VISI_ASK_STACKS, {.stacks = question}}, [&](const to_visi& list) {
        if (list.kind != VISI_CALLS) return;
        for (const auto& [parent, procedure, total_time, own_time, error, inlined] :
             wire::items(list.to_visi_u.calls)) {
            if (parent >= std::ssize(calls) || (parent < 0) != calls.empty())
                fail("pleat sent a call before its caller");
            calls.push_back({parent < 0 ? std::nullopt : std::optional<std::size_t>(parent), wire::from_wire(procedure),
                             total_time, own_time, error, inlined != 0});
        }
    });
    if (calls.empty()) fail("pleat sent no stacks");
    return calls;
}

Precision Visi::precision(Cell cell, std::optional<Span> stretch) {
    Precision precision;
    const Entry* const entry = grid().find(cell);
    if (!entry || !(entry->marks & estimated)) return precision;
    const Metric& metric = grid().metrics()[static_cast<std::size_t>(cell.metric)];
    const visi_part part{
        {wire::text(metric.name), wire::to_wire(entry->resource.focus)}, stretch.has_value(), to_wire(stretch)};
    state_->demand({VISI_ASK_PRECISION, {.part = part}}, [&](const to_visi& list) {
        if (list.kind != VISI_PRECISION) return;
        const auto [dispersion, least_variance, largest_total] = list.to_visi_u.precision;
        precision = {dispersion, least_variance, largest_total};
    });
    return precision;
}

std::vector<TraceRow> Visi::trace(TraceTable table, unsigned limit) {
    std::vector<TraceRow> rows;
    state_->demand({VISI_ASK_TRACE, {.trace = {static_cast<wire_trace_table>(table), limit}}},
                   [&](const to_visi& list) {
                       if (list.kind != VISI_TRACE) return;
                       for (const auto& [machine, row] : wire::items(list.to_visi_u.trace))
                           rows.push_back({machine, row.key, row.value, row.text, row.place});
                   });
    return rows;
}

std::map<std::string, std::string> Visi::facts(const std::string& subject) {
    std::map<std::string, std::string> facts;
    state_->demand({VISI_ASK_FACTS, {.subject = wire::text(subject)}}, [&](const to_visi& list) {
        if (list.kind != VISI_FACTS) return;
        for (const auto& [key, value] : wire::items(list.to_visi_u.facts)) facts[key] = value;
    });
    return facts;
}

SourceFile Visi::source(const SourceQuestion& question) {
    std::string packed;
    state_->demand({VISI_ASK_SOURCE, {.source = wire::to_wire(question)}}, [&](const to_visi& list) {
        if (list.kind == VISI_SOURCE) wire::append_part(packed, list.to_visi_u.source);
    });
    return SourceFile::unpack(packed);
}

HotLine Visi::hottest_line(const Choice& choice) {
    HotLine hot;
    const visi_start question{wire::text(choice.metric), wire::text(choice.focus)};
    state_->demand({VISI_ASK_HOT_LINE, {.hot_line = question}}, [&](const to_visi& list) {
        const visi_hot_line& sent = list.to_visi_u.hot_line;
        if (list.kind == VISI_HOT_LINE) hot = {sent.file, sent.line, sent.in_callee != 0};
    });
    return hot;
}

void Visi::consult() { state_->demand({VISI_ASK_CONSULT, {}}); }

std::vector<Finding> Visi::findings() {
    std::vector<Finding> findings;
    state_->demand({VISI_ASK_FINDINGS, {}}, [&](const to_visi& list) {
        if (list.kind != VISI_FINDINGS) return;
        for (const auto& [claim, at, span, text] : wire::items(list.to_visi_u.findings))
            findings.push_back({to_claim(claim), at, {span.begin, span.end}, text});
    });
    return findings;
}

std::vector<SearchStep> Visi::hypotheses() {
    std::vector<SearchStep> steps;
    state_->demand({VISI_ASK_HYPOTHESES, {}}, [&](const to_visi& list) {
        if (list.kind != VISI_STEPS) return;
        for (const auto& [claim, parent, verdict] : wire::items(list.to_visi_u.steps)) {
            if (parent < -1 || parent >= std::ssize(steps) ||
                verdict > static_cast<unsigned>(SearchStep::Verdict::refuted))
                fail("pleat sent an impossible search tree");
            steps.push_back({to_claim(claim), parent, static_cast<SearchStep::Verdict>(verdict)});
        }
    });
    return steps;
}

void Visi::start_phase(const std::string& name) {
    state_->demand({VISI_ASK_NEW_PHASE, {.phase_name = wire::text(name)}});
}

void Visi::show_phase(std::size_t phase) {
    state_->demand_data({VISI_ASK_SHOW_PHASE, {.phase = static_cast<unsigned>(phase)}});
}

void Visi::control(Control action, const std::string& process) {
    state_->demand({VISI_ASK_CONTROL, {.control = {static_cast<wire_control>(action), wire::text(process)}}});
}

void Visi::launch(const std::vector<std::string>& command) {
    std::vector<char*> words;
    for (const std::string& word : command) words.push_back(wire::text(word));
    visi_question question{VISI_ASK_RUN, {}};
    wire::lend(question.visi_question_u.command, words);
    state_->demand(question);
}

void Visi::attach(const std::string& target) { state_->demand({VISI_ASK_ATTACH, {.target = wire::text(target)}}); }

void Visi::open(const std::string& visi, const std::vector<Choice>& histograms) {
    std::vector<visi_start> starts;
    for (const Choice& choice : histograms) starts.push_back({wire::text(choice.metric), wire::text(choice.focus)});
    visi_question question{VISI_ASK_OPEN, {.open = {wire::text(visi), {}, static_cast<unsigned>(state_->shown_phase)}}};
    wire::lend(question.visi_question_u.open.histograms, starts);
    state_->demand(question);
}

} // namespace pleat::visi

#include "daemon/series_table.hpp"

#include "common/error.hpp"
#include "common/fiber.hpp"

#include <cmath>

namespace pleat {
namespace {

constexpr ProcedureId procedures_in_table = 4096;
constexpr std::size_t series_in_step = 1024;
/// More take over a millisecond to encode.
constexpr std::size_t most_amounts_encoded_in_place = 32768;

} // namespace

SeriesTable::SeriesTable(Outbox& outbox, TaskTable& tasks, ResourceTable& resources, const MetricCatalog& metrics)
    : outbox_(outbox), tasks_(tasks), resources_(resources), metrics_(metrics) {}

void SeriesTable::add_request(const Request& request) {
    const auto [entry, is_new] = requests_.try_emplace(request.id, RequestEntry{request, now(), {}});
    if (!is_new) fail("request {} was made twice", request.id);
    refinement_demand_.add(request);
    const Path& procedure = request.focus.procedure;
    depths_.resize(metrics_.all().size());
    std::size_t& depth = depths_[request.metric][!procedure.empty() || !request.function.empty()];
    depth = std::max(depth, request.focus.process.size());
    if (!request.function.empty()) return;
    if (std::find(procedure.begin(), procedure.end(), each_child) == procedure.end())
        return resolve(request.id, resources_.number_procedure(procedure));
    for_each_procedure_.push_back(&entry->second);
    ++changes_;
}

void SeriesTable::start_request(RequestId id) { requests_.at(id).since = now(); }

const Request* SeriesTable::find_request(RequestId id) const {
    const auto found = requests_.find(id);
    return found == requests_.end() ? nullptr : &found->second.request;
}

void SeriesTable::resolve(RequestId id, ProcedureId procedure) {
    const auto found = requests_.find(id);
    if (found == requests_.end() || !found->second.procedures.insert(procedure).second) return;
    by_procedure_[{found->second.request.metric, procedure}].push_back(&found->second);
    ++changes_;
}

void SeriesTable::remove_request(RequestId id) {
    settle(now());
    const RequestEntry& entry = requests_.at(id);
    for (const ProcedureId procedure : entry.procedures)
        std::erase(by_procedure_[{entry.request.metric, procedure}], &entry);
    std::erase(for_each_procedure_, &entry);
    refinement_demand_.remove(entry.request);
    requests_.erase(id);
    for (SeriesId number = 0; number < series_.size(); ++number) {
        yield_if_due();
        Series& series = series_[number];
        if (series.cell && std::erase(series.requests, id) > 0 && series.requests.empty())
            close(number, std::min(settled_, series.cell->task->life.end));
    }
}

SeriesTable::Cell& SeriesTable::cell(Task& task, Key key) {
    Cell& found = cells_[task.id][key.procedure / procedures_in_table][key];
    if (!found.task) found = {.key = key, .task = &task, .above = task.parent ? &cell(*task.parent, key) : nullptr};
    return found;
}

SeriesTable::Cell& SeriesTable::receiving_cell(Task& task, Key key) {
    const std::size_t depth = key.metric < depths_.size() ? depths_[key.metric][key.procedure != any_procedure] : 0;
    return task.path.size() > depth ? receiving_cell(*task.parent, key) : cell(task, key);
}

SeriesTable::Cell& SeriesTable::add_amount(MetricId metric, Place place, std::int64_t amount, Marks marks) {
    Task* task = tasks_.find(place.task);
    if (task && task->life.end <= closed_until_) task = nullptr;
    Cell& found = receiving_cell(task ? *task : tasks_.host(), {metric, place.procedure, place.refinement});
    found.marks |= marks & refused ? marks | partial : marks;
    if (!(marks & refused))
        for (Cell* cell = &found; cell && !cell->measured; cell = cell->above) cell->measured = true;
    if (late_amounts_)
        carry_late(found, amount);
    else
        found.amount += amount;
    if (!found.waiting) waiting_.push_back(&found);
    found.waiting = true;
    // The calls that could not be counted may have been made by threads of the process that have just ended.
    if (task && (marks & withheld) && task->path.size() == 1)
        for (const Task* const ended : tasks_.ended_before(forever))
            if (ended->parent == task) add(metric, {ended->id, place.procedure, place.refinement}, 0, withheld);
    return found;
}

void SeriesTable::add_values(MetricId metric, Place place, const Distribution& values, Marks marks) {
    if (metrics_[metric].kind != MetricKind::distribution) fail("{} is no distribution", metrics_[metric].name);
    const Cell& receiver = add_amount(metric, place, 0, marks);
    waiting_values_[&receiver] += values;
}

void SeriesTable::mark(SeriesId id, Marks marks) {
    Series& series = series_[id];
    marks |= series.marks;
    if (series.cell->measured) marks &= ~refused;
    if (marks == series.marks) return;
    series.marks = marks;
    outbox_.put({DAEMON_MARKS, {.marks = {id, marks}}});
}

void SeriesTable::mark_all(Marks marks) {
    if ((marks & ~marks_of_all_) == 0) return;
    marks_of_all_ |= marks;
    for (SeriesId id = 0; id < series_.size(); ++id)
        if (series_[id].cell) mark(id, marks);
}

void SeriesTable::mark_host_sums(Marks marks) {
    marks_of_host_sums_ |= marks;
    for (SeriesId id = 0; id < series_.size(); ++id)
        if (series_[id].cell && series_[id].cell->task->id == whole_host) mark(id, marks);
}

void SeriesTable::set_level(MetricId metric, TaskId id, double value, double repeated) {
    if (Task* const task = tasks_.find(id)) levels_[{id, metric}] = {task, value, repeated};
}

Nanos SeriesTable::restart_if_withheld(Cell& cell, const RequestEntry& entry) {
    const SeriesId id = cell.series[!entry.request.focus.machine.empty()];
    if (entry.request.optional || id == no_series || !(series_[id].marks & withheld)) return 0;
    if (std::ranges::count(series_[id].requests, entry.request.id) > 0) return 0;
    close(id, entry.since);
    return entry.since;
}

void SeriesTable::match(Cell& cell) {
    if (cell.matched_at == changes_) return;
    cell.matched_at = changes_;

    std::vector<const RequestEntry*> matching;
    if (const auto named = by_procedure_.find({cell.key.metric, cell.key.procedure}); named != by_procedure_.end())
        matching = named->second;
    for (const RequestEntry* entry : for_each_procedure_)
        if (entry->request.metric == cell.key.metric &&
            matches(entry->request.focus.procedure, resources_.procedure(cell.key.procedure)))
            matching.push_back(entry);
    std::erase_if(matching, [&](const RequestEntry* entry) {
        const Focus& focus = entry->request.focus;
        return !matches(focus.process, cell.task->path) ||
               !matches(focus.further, resources_.refinement(cell.key.refinement));
    });
    // The oldest request opens the series, and so decides since when it has been measured.
    std::sort(matching.begin(), matching.end(),
              [](const RequestEntry* a, const RequestEntry* b) { return a->since < b->since; });

    Nanos restarted = 0;
    for (const RequestEntry* entry : matching) restarted = std::max(restarted, restart_if_withheld(cell, *entry));

    for (const RequestEntry* entry : matching) {
        if (entry->since > cell.task->life.end) continue;
        const bool names_host = !entry->request.focus.machine.empty();
        SeriesId& id = cell.series[names_host];
        if (id == no_series) id = open(cell, names_host, std::max(entry->since, restarted));
        if (id == no_series) continue;
        std::vector<RequestId>& served = series_[id].requests;
        if (std::find(served.begin(), served.end(), entry->request.id) != served.end()) continue;
        served.push_back(entry->request.id);
        outbox_.put({DAEMON_SERVES, {.serves = {entry->request.id, id}}});
    }
}

SeriesTable::SeriesId SeriesTable::open(Cell& cell, bool names_host, Nanos since) {
    if (free_.empty()) {
        if (series_.size() == DAEMON_MAX_SERIES) return no_series;
        free_.insert(static_cast<SeriesId>(series_.size()));
        series_.emplace_back();
        amounts_.push_back(0);
        if (series_.size() == DAEMON_MAX_SERIES) {
            const std::string notice = fmt::format("{} has reached its limit of {} histograms; ask for fewer `*` nodes",
                                                   tasks_.host_name(), DAEMON_MAX_SERIES);
            outbox_.put({DAEMON_NOTICE, {.notice = wire::text(notice)}});
        }
    }
    // The lowest number keeps ticks short.
    const SeriesId id = free_.extract(free_.begin()).value();
    const Metric& metric = metrics_[cell.key.metric];
    // A task that turns up while the sources are being collected has its first amounts in this tick.
    since = std::min(std::max(since, cell.task->life.begin), settled_ - 1);
    Marks marks = (cell.marks & ~refused) | marks_of_all_ | (cell.task->id == whole_host ? marks_of_host_sums_ : 0);
    if (!cell.measured && metric.kind != MetricKind::level) marks |= refused | partial;
    series_[id] = {.cell = &cell,
                   .span = {since, forever},
                   .marks = marks,
                   .level_scale = metric.kind == MetricKind::level ? metric.scale : 0};

    tasks_.announce(*cell.task);
    resources_.announce(cell.key.procedure);
    const Path machine = names_host ? Path{tasks_.host_name()} : Path{};
    const wire_focus focus{wire::to_wire(machine), wire::to_wire(cell.task->path),
                           wire::to_wire(resources_.procedure(cell.key.procedure)),
                           wire::to_wire(resources_.refinement(cell.key.refinement))};
    outbox_.put({DAEMON_SERIES, {.series = {id, cell.key.metric, focus, series_[id].marks, since}}});
    return id;
}

void SeriesTable::close(SeriesId id, Nanos until) {
    Series& series = series_[id];
    std::replace(series.cell->series.begin(), series.cell->series.end(), id, no_series);
    series.cell = nullptr;
    series.span.end = std::max({until, series.span.begin + 1, ticked_ + 1});
    closing_.push_back(id);
    outbox_.put({DAEMON_CLOSING, {.closing = {id, series.span.end}}});
}

void SeriesTable::carry_amounts() {
    // More may come while this yields.
    for (std::size_t next = 0; next < waiting_.size(); ++next) {
        yield_if_due();
        Cell* const origin = waiting_[next];
        for (Cell* cell = origin; cell; cell = cell->above) {
            match(*cell);
            for (const SeriesId id : cell->series) {
                if (id == no_series) continue;
                amounts_[id] += origin->amount;
                mark(id, origin->marks);
            }
        }
        if (!waiting_values_.empty()) carry_values(*origin);
        origin->amount = 0;
        origin->marks = 0;
        origin->waiting = false;
    }
    waiting_.clear();
}

void SeriesTable::carry_late(Cell& origin, std::int64_t amount) {
    for (Cell* cell = &origin; cell; cell = cell->above) {
        match(*cell);
        for (const SeriesId id : cell->series)
            if (id != no_series && late_amounts_) (*late_amounts_)[id] += amount;
    }
}

void SeriesTable::backdate(Span span, const std::function<void()>& report) {
    const auto& amounts = late_amounts_.emplace();
    report();
    std::vector<daemon_late_amount> late;
    for (const auto& [id, amount] : amounts)
        if (series_[id].span.begin < span.end) late.push_back({id, series_[id].span.begin, amount});
    late_amounts_.reset();
    daemon_late message{{span.begin, span.end}};
    wire::lend(message.amounts, late);
    outbox_.put({DAEMON_LATE, {.late = message}});
}

void SeriesTable::carry_values(const Cell& origin) {
    const auto waiting = waiting_values_.extract(&origin);
    if (!waiting) return;
    for (const Cell* cell = &origin; cell; cell = cell->above)
        for (const SeriesId id : cell->series)
            if (id != no_series) values_[id] += waiting.mapped();
}

void SeriesTable::integrate_levels(Span span) {
    for (auto& [key, level] : levels_) {
        if (level.placed_at != changes_) {
            level.placed_at = changes_;
            level.cell = &receiving_cell(*level.task, {key.second, any_procedure, unrefined});
        }
        const Span lived = span.overlap(level.task->life);
        for (Cell* cell = level.cell; cell; cell = cell->above) {
            match(*cell);
            const double value = cell->task == level.task ? level.value : level.value - level.repeated;
            for (const SeriesId id : cell->series) {
                if (id == no_series) continue;
                Series& series = series_[id];
                series.level_integral += value * static_cast<double>(lived.overlap(series.span).length());
            }
        }
    }
}

void SeriesTable::settle(Nanos time) {
    const Span span{settled_, time};
    settled_ = time;
    tasks_.announce_new();
    carry_amounts();
    integrate_levels(span);
    if (series_matched_at_ == changes_) return;
    series_matched_at_ = changes_;
    // A new request also covers the open series to which nothing has been added lately.
    for (std::size_t id = 0; id < series_.size(); ++id) {
        yield_if_due();
        if (series_[id].cell) match(*series_[id].cell);
    }
    carry_amounts();
}

void SeriesTable::tick(Nanos time) {
    settle(time);
    close_ended(time);
    const Span span{ticked_, time};
    ticked_ = time;
    send_values();
    send_amounts(span);
    for (const SeriesId id : std::exchange(closing_, {})) {
        yield_if_due();
        free_.insert(free_.end(), id);
    }
}

void SeriesTable::close_ended(Nanos time) {
    closed_until_ = time;
    const auto ended = tasks_.ended_before(time);
    const std::vector<Task*> over(ended.begin(), ended.end());
    // If the last process was detached, it runs on unmeasured. The host's series then close, so that they show a gap
    // and not zeros, and open again with the next process.
    Task& host = tasks_.host();
    const bool all_over = host.live_children == 0 && !over.empty() && over.size() == tasks_.ended_count();
    const bool host_pauses = all_over && over.back()->state == TaskState::detached;
    if (host_pauses) host.life.begin = forever;

    for (const Task* task : over) {
        levels_.erase(levels_.lower_bound({task->id, 0}), levels_.lower_bound({task->id + 1, 0}));
        auto entry = cells_.extract(task->id);
        if (!entry) continue;
        for (auto& [range, cells] : entry.mapped()) {
            for (; !cells.empty(); cells.erase(cells.begin())) {
                yield_if_due();
                for (const SeriesId id : cells.begin()->second.series)
                    if (id != no_series) close(id, task->life.end);
            }
        }
    }
    if (!host_pauses) return;
    for (SeriesId id = 0; id < series_.size(); ++id) {
        yield_if_due();
        if (series_[id].cell && series_[id].cell->task == &host) close(id, over.back()->life.end);
    }
    ++changes_;
}

void SeriesTable::send_values() {
    for (const auto& [id, values] : values_) {
        yield_if_due();
        const std::string packed = values.pack();
        daemon_values message{id};
        wire::lend(message.packed, packed);
        if (!packed.empty()) outbox_.put({DAEMON_VALUES, {.values = message}});
    }
    values_.clear();
}

void SeriesTable::send_amounts(Span span) {
    for (std::size_t id = 0; id < series_.size(); ++id) {
        if (id % series_in_step == 0) yield_if_due();
        Series& series = series_[id];
        if (series.level_integral == 0) continue;
        const auto measured = static_cast<double>(series.span.overlap(span).length());
        amounts_[id] = std::llround(series.level_integral / measured / series.level_scale);
        series.level_integral = 0;
    }

    std::string record;
    const auto encode = [&] {
        std::span amounts(amounts_);
        while (!amounts.empty() && amounts.back() == 0) amounts = amounts.first(amounts.size() - 1);
        daemon_tick tick{{span.begin, span.end}, {}};
        wire::lend_amounts(tick, amounts);
        record = wire::encode(from_daemon{DAEMON_TICK, {.tick = tick}});
        std::fill(amounts_.begin(), amounts_.end(), 0);
    };
    if (amounts_.size() > most_amounts_encoded_in_place)
        in_background(encode);
    else
        encode();
    outbox_.put_record(std::move(record));
}

} // namespace pleat

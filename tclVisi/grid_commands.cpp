// The subcommands that read the data grid.
#include "tclVisi/session.hpp"

#include <fmt/core.h>

namespace pleat::dg {
namespace {

const Metric& metric_of(const Session& session, Tcl_Obj* mid) {
    return session.grid().metrics()[static_cast<std::size_t>(session.metric(mid))];
}

/// The bucket numbered `Dg numbins` is accepted, and always empty: scripts written for Paradyn count up to it.
int to_bucket(const Session& session, Tcl_Obj* word, int lowest = 0) {
    const int bucket = to_int(session.interp(), word);
    if (bucket >= lowest && bucket <= session.grid().bins()) return bucket;
    raise(session.interp(), {"UNKNOWN", "BUCKET", std::to_string(bucket)},
          fmt::format("unknown bucket {}: must be 0 to {}", bucket, session.grid().bins() - 1));
}

/// From `mid rid ?first last?`. Either may be -1, as firstbucket and lastbucket are before any data.
std::pair<int, int> to_range(const Session& session, Arguments words) {
    if (words.size() == 2) return {0, session.grid().last_bucket()};
    return {std::max(to_bucket(session, words[2], -1), 0), to_bucket(session, words[3], -1)};
}

/// Applies `read` to the histogram, or to the part of it that the words name.
template <class Read>
Tcl_Obj* summarise(const Session& session, Arguments words, Read read) {
    const Histogram& whole = session.histogram(words);
    if (words.size() == 2) return read(whole);
    const auto [first, last] = to_range(session, words);
    const Metric& metric = metric_of(session, words[0]);
    Histogram part(metric.kind, metric.scale, whole.width());
    if (first < session.grid().bins())
        part.assign(whole.slice(first, std::min(last, session.grid().bins() - 1)), session.grid().bins());
    return read(part);
}

Tcl_Obj* sum(Session& session, Arguments words) {
    const Metric& metric = metric_of(session, words[0]);
    const bool counts = metric.kind == MetricKind::rate && metric.scale == 1;
    return summarise(session, words, [&](const Histogram& histogram) {
        return counts || histogram.last_bucket() < 0 ? integer(histogram.exact_total()) : real(histogram.total());
    });
}

Tcl_Obj* aggregate(Session& session, Arguments words) {
    return summarise(session, words, [](const Histogram& histogram) {
        return histogram.last_bucket() < 0 ? integer(0) : real(histogram.mean());
    });
}

Tcl_Obj* measured(Session& session, Arguments words) {
    return summarise(session, words, [](const Histogram& histogram) { return real(to_seconds(histogram.measured())); });
}

Tcl_Obj* value(Session& session, Arguments words) {
    const Histogram& histogram = session.histogram(words);
    const std::optional<double> found = histogram.value(to_bucket(session, words[2]));
    return found ? real(*found) : integer(0);
}

Tcl_Obj* values(Session& session, Arguments words) {
    const Histogram& histogram = session.histogram(words);
    const auto [first, last] = to_range(session, words);
    return session.real_lists.make(histogram.values(first, last));
}

Tcl_Obj* has_mark(const Session& session, Arguments words, Marks mark) {
    const visi::Entry* const entry = session.grid().find(session.cell(words));
    return integer(entry && (entry->marks & mark) != 0);
}

Tcl_Obj* valid(Session& session, Arguments words) {
    const visi::Entry* const entry = session.grid().find(session.cell(words));
    return integer(entry && entry->valid);
}

Tcl_Obj* histograms(Session& session, Arguments words) {
    const visi::DataGrid& grid = session.grid();
    const std::string metric = words.empty() ? "" : to_text(words[0]);
    const Focus pattern = words.empty() ? Focus{} : Focus::parse(to_text(words[1]));
    std::vector<Tcl_Obj*> pairs;
    for (const visi::Entry* entry : grid.valid_entries()) {
        const auto [mid, rid] = entry->cell;
        if (words.empty() || (grid.metrics()[static_cast<std::size_t>(mid)].name == metric &&
                              matches(pattern, grid.resources()[static_cast<std::size_t>(rid)])))
            pairs.push_back(list({integer(mid), integer(rid)}));
    }
    return list(pairs);
}

Tcl_Obj* resource_name(Session& session, Arguments words) {
    const Focus& focus = session.grid().resources()[static_cast<std::size_t>(session.resource(words[0]))];
    return text(focus.name(session.visi().info().opcodes));
}

Tcl_Obj* last_bucket(Session& session, Arguments words) {
    return integer(words.empty() ? session.grid().last_bucket() : session.histogram(words).last_bucket());
}

Tcl_Obj* bucket_count(Session& session, Arguments words) {
    if (!words.empty()) session.cell(words);
    return integer(session.grid().bins());
}

Tcl_Obj* listen(Session& session, Arguments words) {
    int event = 0;
    if (Tcl_GetIndexFromObj(session.interp(), words[0], Session::event_names, "event", TCL_EXACT, &event) != TCL_OK)
        throw TclError{};
    to_list(session.interp(), words[1]);
    return integer(session.listen(static_cast<Session::Event>(event), words[1]));
}

Tcl_Obj* unlisten(Session& session, Arguments words) {
    const int token = to_int(session.interp(), words[0]);
    if (session.unlisten(token)) return nullptr;
    raise(session.interp(), {"UNKNOWN", "LISTENER", std::to_string(token)}, fmt::format("unknown listener {}", token));
}

constexpr Subcommand subcommands[] = {
    {"aggregate", "mid rid ?first last?", aggregate},
    {"binwidth", "", [](Session& s, Arguments) { return real(to_seconds(s.grid().width())); }},
    {"estimated", "mid rid", [](Session& s, Arguments words) { return has_mark(s, words, estimated); }},
    {"firstbucket", "mid rid", [](Session& s, Arguments words) { return integer(s.histogram(words).first_bucket()); }},
    {"histograms", "?metric resource?", histograms},
    {"lastbucket", "?mid rid?", last_bucket},
    {"listen", "event command", listen},
    {"measured", "mid rid ?first last?", measured},
    {"metricname", "mid", [](Session& s, Arguments words) { return text(metric_of(s, words[0]).name); }},
    {"metricunits", "mid", [](Session& s, Arguments words) { return text(metric_of(s, words[0]).units); }},
    {"numbins", "", bucket_count},
    {"numbuckets", "mid rid", bucket_count},
    {"nummetrics", "", [](Session& s, Arguments) { return integer(std::ssize(s.grid().metrics())); }},
    {"numresources", "", [](Session& s, Arguments) { return integer(std::ssize(s.grid().resources())); }},
    {"partial", "mid rid", [](Session& s, Arguments words) { return has_mark(s, words, partial); }},
    {"resourcename", "rid", resource_name},
    {"sum", "mid rid ?first last?", sum},
    {"unlisten", "token", unlisten},
    {"valid", "mid rid", valid},
    {"value", "mid rid bucket", value},
    {"values", "mid rid ?first last?", values},
};

} // namespace

std::span<const Subcommand> grid_subcommands() { return subcommands; }

} // namespace pleat::dg

// The subcommands that read the data grid.
#include "common/text/text.hpp"
#include "tclVisi/names.hpp"
#include "tclVisi/session.hpp"

#include <fmt/core.h>

namespace pleat::dg {
namespace {

const Metric& metric_of(const Session& session, Tcl_Obj* mid) { return session.metric({session.metric_id(mid)}); }

const visi::Resource& resource_of(const Session& session, Tcl_Obj* rid) {
    return session.grid().resource(session.resource_id(rid));
}

Tcl_Obj* value(Session& session, Arguments words) {
    const Histogram& histogram = session.histogram(session.cell(words));
    const std::optional<double> found = histogram.value(session.bucket(words[2]));
    return found ? real(*found) : integer(0);
}

Tcl_Obj* values(Session& session, Arguments words) {
    const Histogram& histogram = session.histogram(session.cell(words));
    const auto [first, last] = session.buckets(words.subspan(2));
    return session.real_lists.make(histogram.values(first, last));
}

template <Marks mark>
Tcl_Obj* has_mark(Session& session, Arguments words) {
    const visi::Entry* const entry = session.grid().find(session.cell(words));
    return integer(entry && (entry->marks & mark) != 0);
}

Tcl_Obj* valid(Session& session, Arguments words) {
    const visi::Entry* const entry = session.grid().find(session.cell(words));
    return integer(entry && entry->valid);
}

std::vector<const visi::Entry*> matching(const visi::DataGrid& grid, const std::string& metric, const Focus& pattern) {
    if (!pattern.has_wildcard()) {
        const visi::Entry* const entry = grid.find(metric, pattern);
        return entry && entry->valid ? std::vector{entry} : std::vector<const visi::Entry*>();
    }
    const std::optional<int> mid = grid.find_metric(metric);
    std::vector<const visi::Entry*> entries = grid.valid_entries();
    std::erase_if(entries, [&](const visi::Entry* entry) {
        return entry->cell.metric != mid || !matches(pattern, entry->resource.focus);
    });
    return entries;
}

Tcl_Obj* histograms(Session& session, Arguments words) {
    const visi::DataGrid& grid = session.grid();
    const std::vector<const visi::Entry*> entries =
        words.empty() ? grid.valid_entries() : matching(grid, to_text(words[0]), session.focus(words[1]));
    return list_of(entries, [](const visi::Entry* entry) {
        return list({integer(entry->cell.metric), integer(entry->cell.resource)});
    });
}

Tcl_Obj* resource_name(Session& session, Arguments words) {
    return text(session.full_name(resource_of(session, words[0]).focus));
}

Tcl_Obj* label(Session& session, Arguments words) {
    return text(short_name(resource_of(session, words[0]), session.visi().hierarchies()));
}

Tcl_Obj* path(Session& session, Arguments words) {
    const Focus& focus = resource_of(session, words[0]).focus;
    const std::string hierarchy = to_text(words[1]);
    const std::vector<std::string_view> known = session.hierarchy_names();
    if (std::ranges::count(known, hierarchy) == 0)
        raise(session.interp(), {"VALUE"},
              fmt::format("bad hierarchy \"{}\": must be {}", hierarchy,
                          listed(session.visi().hierarchies().measured_names(), "or")));
    return list_of(focus.path(hierarchy), text);
}

Tcl_Obj* short_name_command(Session& session, Arguments words) {
    const Focus focus = session.focus(words[0]);
    const std::optional<int> known = session.grid().find_resource(focus);
    return text(
        short_name(known ? session.grid().resource(*known) : visi::Resource{focus}, session.visi().hierarchies()));
}

Tcl_Obj* first_bucket(Session& session, Arguments words) {
    return integer(session.histogram(session.cell(words)).first_bucket());
}

Tcl_Obj* last_bucket(Session& session, Arguments words) {
    return integer(words.empty() ? session.grid().last_bucket() : session.histogram(session.cell(words)).last_bucket());
}

Tcl_Obj* bucket_count(Session& session, Arguments words) {
    if (!words.empty()) session.cell(words);
    return integer(session.grid().bins());
}

Tcl_Obj* listen(Session& session, Arguments words) {
    const auto event = to_choice<Session::Event>(session.interp(), words[0], Session::event_names, "event");
    to_list(session.interp(), words[1]);
    return integer(session.listen(event, words[1]));
}

Tcl_Obj* unlisten(Session& session, Arguments words) {
    const int token = to_int(session.interp(), words[0]);
    if (session.unlisten(token)) return nullptr;
    raise(session.interp(), {"UNKNOWN", "LISTENER", std::to_string(token)}, fmt::format("unknown listener {}", token));
}

constexpr Subcommand subcommands[] = {
    {"binwidth", "", [](Session& s, Arguments) { return real(to_seconds(s.grid().width())); }},
    {"estimated", "mid rid", has_mark<estimated>},
    {"firstbucket", "mid rid", first_bucket},
    {"histograms", "?metric resource?", histograms},
    {"label", "rid", label},
    {"lastbucket", "?mid rid?", last_bucket},
    {"listen", "event command", listen},
    {"metricname", "mid", [](Session& s, Arguments words) { return text(metric_of(s, words[0]).name); }},
    {"metricunits", "mid", [](Session& s, Arguments words) { return text(metric_of(s, words[0]).units); }},
    {"numbins", "", bucket_count},
    {"numbuckets", "mid rid", bucket_count},
    {"nummetrics", "", [](Session& s, Arguments) { return integer(std::ssize(s.grid().metrics())); }},
    {"numresources", "", [](Session& s, Arguments) { return integer(s.grid().resource_count()); }},
    {"partial", "mid rid", has_mark<partial>},
    {"path", "rid hierarchy", path},
    {"resourcename", "rid", resource_name},
    {"shortname", "resource", short_name_command},
    {"unlisten", "token", unlisten},
    {"valid", "mid rid", valid},
    {"value", "mid rid bucket", value},
    {"values", "mid rid ?first last?", values},
};

} // namespace

std::span<const Subcommand> grid_subcommands() { return subcommands; }

} // namespace pleat::dg

// The subcommands that sum up, order and export histograms. Those on lists spare a window a Tcl loop over 100,000.
#include "common/error.hpp"
#include "common/model/plateaus.hpp"
#include "common/text/text.hpp"
#include "tclVisi/names.hpp"
#include "tclVisi/session.hpp"

#include <charconv>
#include <cmath>
#include <fmt/core.h>
#include <numeric>

namespace pleat::dg {
namespace {

/// As key_names. The first four are statistics.
enum class Key { current, recent, average, total, short_name, full_name };
constexpr const char* statistic_names[] = {"current", "recent", "average", "total", nullptr};
constexpr const char* key_names[] = {"current", "recent", "average", "total", "short", "full", nullptr};

constexpr Nanos recent_time = 2 * second;
constexpr std::size_t most_csv_cells = 10'000'000;

Histogram part_of(const Session& session, visi::Cell cell, Buckets buckets) {
    const Metric& metric = session.metric(cell);
    const int bins = session.grid().bins();
    Histogram part(metric.kind, metric.scale, session.grid().width());
    if (buckets.first < bins && session.histogram(cell).last_bucket() >= 0)
        part.assign(session.histogram(cell).slice(buckets.first, std::min(buckets.last, bins - 1)), bins);
    return part;
}

/// Counts are exact.
Tcl_Obj* total_of(const Metric& metric, const Histogram& histogram) {
    const bool counts = metric.kind != MetricKind::level && metric.scale == 1;
    return counts || histogram.last_bucket() < 0 ? integer(histogram.exact_total()) : real(histogram.total());
}

/// Applies `read` to the histogram, or to the part of it that `mid rid ?first last?` names.
template <class Read>
Tcl_Obj* summarise(const Session& session, Arguments words, Read read) {
    const visi::Cell cell = session.cell(words);
    if (words.size() == 2) return read(session.histogram(cell));
    return read(part_of(session, cell, session.buckets(words.subspan(2))));
}

Tcl_Obj* sum(Session& session, Arguments words) {
    const Metric& metric = session.metric(session.cell(words));
    return summarise(session, words, [&](const Histogram& histogram) { return total_of(metric, histogram); });
}

/// Of the sum of these buckets, or of all.
double error_of_sum(Session& session, visi::Cell cell, std::optional<Buckets> buckets) {
    const Histogram& whole = session.histogram(cell);
    if (whole.last_bucket() < 0) return 0;
    if (!buckets || (buckets->first <= whole.first_bucket() && buckets->last >= whole.last_bucket()))
        return session.visi().precision(cell).error(whole.total());
    const Histogram part = part_of(session, cell, *buckets);
    if (part.last_bucket() < 0) return 0;
    const Span stretch{part.first_bucket() * part.width(), (part.last_bucket() + 1) * part.width()};
    return session.visi().precision(cell, stretch).error(part.total());
}

Tcl_Obj* error(Session& session, Arguments words) {
    const auto buckets = words.size() > 2 ? std::optional(session.buckets(words.subspan(2))) : std::nullopt;
    const double found = error_of_sum(session, session.cell(words), buckets);
    return found == 0 ? integer(0) : real(found);
}

Tcl_Obj* aggregate(Session& session, Arguments words) {
    return summarise(session, words, [](const Histogram& histogram) {
        return histogram.last_bucket() < 0 ? integer(0) : real(histogram.mean());
    });
}

Tcl_Obj* measured(Session& session, Arguments words) {
    return summarise(session, words, [](const Histogram& histogram) { return real(to_seconds(histogram.measured())); });
}

/// The part of a distribution's histogram that `mid rid` and `?first last?` name.
Histogram distribution_part(const Session& session, Arguments ids, Arguments buckets) {
    const visi::Cell cell = session.cell(ids);
    if (const Metric& metric = session.metric(cell); metric.kind != MetricKind::distribution)
        raise(session.interp(), {"VALUE"}, fmt::format("{} is not a distribution", metric.name));
    return buckets.empty() ? session.histogram(cell) : part_of(session, cell, session.buckets(buckets));
}

Tcl_Obj* percentile(Session& session, Arguments words) {
    const Histogram part = distribution_part(session, words, words.subspan(3));
    const double percent = to_double(session.interp(), words[2]);
    if (percent < 0 || percent > 100)
        raise(session.interp(), {"VALUE"}, fmt::format("expected a percentage from 0 to 100 but got {}", percent));
    const Distribution values = part.distribution();
    return values.count() == 0 ? nullptr : real(part.in_units(values.percentile(percent)));
}

Tcl_Obj* distribution(Session& session, Arguments words) {
    const Histogram part = distribution_part(session, words, words.subspan(2));
    return list_of(part.distribution().bins(), [&](const Distribution::Bin& bin) {
        return list({real(part.in_units(static_cast<double>(bin.low))),
                     real(part.in_units(static_cast<double>(bin.high))), integer(static_cast<Tcl_WideInt>(bin.count))});
    });
}

Tcl_Obj* range(Session& session, Arguments words) {
    const int first = std::max(to_int(session.interp(), words[1]), 0);
    const int last = to_int(session.interp(), words[2]);
    // Several extremes at once, so that no comparison waits for the one before.
    constexpr std::size_t lanes = 8;
    std::array<double, lanes> lows;
    std::array<double, lanes> highs;
    lows.fill(INFINITY);
    highs.fill(-INFINITY);
    for (const visi::Cell cell : session.cells(words[0])) {
        const Histogram& histogram = session.histogram(cell);
        const std::vector<double> values = histogram.values(first, std::min(last, histogram.last_bucket()));
        for (std::size_t at = 0; at < values.size(); at += lanes)
            for (std::size_t lane = 0; lane < std::min(lanes, values.size() - at); ++lane) {
                lows[lane] = std::min(lows[lane], values[at + lane]);
                highs[lane] = std::max(highs[lane], values[at + lane]);
            }
    }
    const double low = *std::min_element(lows.begin(), lows.end());
    const double high = *std::max_element(highs.begin(), highs.end());
    return low > high ? nullptr : list({real(low), real(high)});
}

int first_recent_bucket(const Session& session) {
    const visi::DataGrid& grid = session.grid();
    const auto reach = static_cast<int>(std::clamp<Nanos>(recent_time / grid.width() - 1, 1, grid.bins()));
    return std::max(grid.last_bucket() - reach, 0);
}

std::optional<double> mean_of(const Histogram& histogram) {
    return histogram.weight() > 0 ? std::optional(histogram.mean()) : std::nullopt;
}

/// Nothing if it was not measured then. Levels do not add up, so their total is their average.
std::optional<double> statistic(const Session& session, visi::Cell cell, Key which) {
    const Histogram& histogram = session.histogram(cell);
    const int last = histogram.last_bucket();
    if (last < 0) return std::nullopt;
    if (which == Key::total && session.metric(cell).kind != MetricKind::level) return histogram.total();
    if (which == Key::total || which == Key::average) return mean_of(histogram);

    const int first_recent = first_recent_bucket(session);
    if (last < first_recent) return std::nullopt;
    return which == Key::current ? histogram.value(last) : mean_of(part_of(session, cell, {first_recent, last}));
}

Tcl_Obj* statistics(Session& session, Arguments words) {
    const auto which = to_choice<Key>(session.interp(), words[1], statistic_names, "statistic");
    return list_of(session.cells(words[0]), [&](visi::Cell cell) {
        const std::optional<double> value = statistic(session, cell, which);
        if (!value) return Tcl_NewObj();
        const Metric& metric = session.metric(cell);
        return which == Key::total && metric.kind != MetricKind::level ? total_of(metric, session.histogram(cell))
                                                                       : real(*value);
    });
}

double error_of_statistic(Session& session, visi::Cell cell, Key which) {
    const Histogram& whole = session.histogram(cell);
    if (which == Key::total && session.metric(cell).kind != MetricKind::level) return error_of_sum(session, cell, {});
    if (which == Key::total || which == Key::average) return error_of_sum(session, cell, {}) / whole.weight();
    const int last = whole.last_bucket();
    const Buckets buckets{which == Key::current ? last : first_recent_bucket(session), last};
    return error_of_sum(session, cell, buckets) / part_of(session, cell, buckets).weight();
}

Tcl_Obj* errors(Session& session, Arguments words) {
    const auto which = to_choice<Key>(session.interp(), words[1], statistic_names, "statistic");
    return list_of(session.cells(words[0]), [&](visi::Cell cell) {
        try {
            return statistic(session, cell, which) ? real(error_of_statistic(session, cell, which)) : Tcl_NewObj();
        } catch (const Error&) { // a window goes on showing its figures when pleat has gone
            return Tcl_NewObj();
        }
    });
}

Tcl_Obj* plateaus(Session& session, Arguments words) {
    constexpr int most_columns = 1000;
    const visi::Cell cell = session.cell(words);
    const int columns = to_int(session.interp(), words[2]);
    if (columns < 1 || columns > most_columns)
        raise(session.interp(), {"VALUE"}, fmt::format("ask for 1 to {} columns", most_columns));
    const Precision precision = session.visi().precision(cell);
    return list_of(
        find_plateaus(session.histogram(cell), 0, session.grid().last_bucket(), columns, precision),
        [](const Plateau& plateau) {
            return list({integer(plateau.last_bucket), plateau.seconds > 0 ? real(plateau.mean()) : Tcl_NewObj()});
        });
}

/// The places of the cells in order of their statistic. Those without one come last.
std::vector<std::size_t> order_by_figure(const Session& session, std::span<const visi::Cell> cells, Key key,
                                         bool rising) {
    std::vector<std::pair<double, std::size_t>> keyed;
    for (const visi::Cell cell : cells) {
        const std::optional<double> value = statistic(session, cell, key);
        keyed.emplace_back(!value ? INFINITY : rising ? *value : -*value, keyed.size());
    }
    std::sort(keyed.begin(), keyed.end());
    std::vector<std::size_t> order;
    for (const auto& [value, place] : keyed) order.push_back(place);
    return order;
}

std::vector<std::size_t> order_by_name(const Session& session, std::span<const visi::Cell> cells, Key key,
                                       bool rising) {
    std::vector<std::string> keys;
    for (const visi::Cell cell : cells) {
        const visi::Resource& resource = session.grid().resource(cell.resource);
        keys.push_back(dictionary_key(key == Key::short_name ? short_name(resource, session.visi().hierarchies())
                                                             : resource.focus.name()));
    }
    std::vector<std::size_t> order(cells.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
        return rising ? keys[left] < keys[right] : keys[right] < keys[left];
    });
    return order;
}

Tcl_Obj* sort(Session& session, Arguments words) {
    static constexpr const char* orders[] = {"decreasing", "increasing", nullptr};
    const auto key = to_choice<Key>(session.interp(), words[1], key_names, "key");
    const auto rising = to_choice<bool>(session.interp(), words[2], orders, "order");
    const std::vector<visi::Cell> cells = session.cells(words[0]);
    const Arguments pairs = to_list(session.interp(), words[0]);
    return list_of((key <= Key::total ? order_by_figure : order_by_name)(session, cells, key, rising),
                   [&](std::size_t place) { return pairs[place]; });
}

/// The pairs of the list whose cells pass the test.
template <class Test>
Tcl_Obj* select(const Session& session, Tcl_Obj* histograms, Test test) {
    std::vector<Tcl_Obj*> kept;
    for (Tcl_Obj* const pair : to_list(session.interp(), histograms))
        if (test(session.cell(pair))) kept.push_back(pair);
    return list(kept);
}

Tcl_Obj* filter(Session& session, Arguments words) {
    const std::string wanted = lower_case(to_text(words[1]));
    return select(session, words[0], [&](visi::Cell cell) {
        return lower_case(short_name(session.grid().resource(cell.resource), session.visi().hierarchies()))
                   .find(wanted) != std::string::npos;
    });
}

Tcl_Obj* without(Session& session, Arguments words) {
    std::vector<visi::Cell> unwanted = session.cells(words[1]);
    std::sort(unwanted.begin(), unwanted.end());
    return select(session, words[0],
                  [&](visi::Cell cell) { return !std::binary_search(unwanted.begin(), unwanted.end(), cell); });
}

Tcl_Obj* csv(Session& session, Arguments words) {
    const std::vector<visi::Cell> cells = session.cells(words[0]);
    const auto [first, last] = session.buckets(words.subspan(1));
    std::vector<std::string> lines;
    for (int bucket = first; bucket <= last; ++bucket)
        lines.push_back(fmt::format("{:.12g}", to_seconds(bucket * session.grid().width())));
    if (lines.size() * cells.size() > most_csv_cells)
        raise(session.interp(), {"VALUE"}, fmt::format("ask for at most {} values at a time", most_csv_cells));

    for (const visi::Cell cell : cells)
        for (auto line = lines.begin(); const double value : session.histogram(cell).values(first, last)) {
            std::array<char, 32> field{','};
            char* end = &field[1];
            if (!std::isnan(value)) end = std::to_chars(end, field.data() + field.size(), value).ptr;
            (line++)->append(field.data(), end);
        }
    Tcl_Obj* const all = Tcl_NewObj();
    for (std::string& line : lines) {
        line += '\n';
        Tcl_AppendToObj(all, line.data(), static_cast<Tcl_Size>(line.size()));
    }
    return all;
}

constexpr Subcommand subcommands[] = {
    {"aggregate", "mid rid ?first last?", aggregate},
    {"csv", "histograms first last", csv},
    {"distribution", "mid rid ?first last?", distribution},
    {"error", "mid rid ?first last?", error},
    {"errors", "histograms which", errors},
    {"filter", "histograms text", filter},
    {"measured", "mid rid ?first last?", measured},
    {"percentile", "mid rid percent ?first last?", percentile},
    {"plateaus", "mid rid columns", plateaus},
    {"range", "histograms first last", range},
    {"sort", "histograms key order", sort},
    {"statistics", "histograms which", statistics},
    {"sum", "mid rid ?first last?", sum},
    {"without", "histograms others", without},
};

} // namespace

std::span<const Subcommand> summary_subcommands() { return subcommands; }

} // namespace pleat::dg

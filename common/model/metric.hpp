#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pleat {

/// What a bucket holds: an amount, a mean over time, or single values such as the durations of calls.
enum class MetricKind : std::uint8_t { rate, level, distribution };
inline constexpr std::array<std::string_view, 3> metric_kind_names{"rate", "level", "distribution"};

/// The marks of a histogram, as bits.
using Marks = std::uint32_t;
constexpr Marks estimated = 1;
constexpr Marks partial = 2;
/// Nothing can be measured in this place. A histogram of only such places is not measured; one with others is partial.
constexpr Marks refused = 4;
/// This place's amounts would be a part of unknown size. No histogram that takes them in is measured, and what it held
/// is dropped. It starts again when the user asks for it by name.
constexpr Marks withheld = 8;
/// Some of it was made afterwards from samples that had been thinned, which adds to its error.
constexpr Marks thinned = 16;
/// Only its total is known, and not its course in time.
constexpr Marks total_only = 32;

/// What the probes of a metric add up over a set of functions.
struct Recipe {
    enum class Sum : std::uint8_t { calls, time, argument, result };

    /// Patterns, as for --count. None: the procedure in the focus. Otherwise a procedure in the focus restricts
    /// the sum to what happens while that procedure is running.
    std::vector<std::string> functions;
    Sum sum = Sum::calls;
    std::string operand;   ///< for Sum::argument: `arg1` to `arg6`, or an expression of them
    std::string condition; ///< empty: always
};

struct Metric {
    std::string name;
    std::string units;
    std::string help; ///< one line
    MetricKind kind = MetricKind::rate;
    /// What one integer amount is worth: 1e-9 for time kept in nanoseconds, 1e-3 for levels, 1 for counts.
    double scale = 1;
    std::vector<Recipe> recipes; ///< their sums are added; none for a metric that probes do not measure
};

/// A metric's place in its MetricCatalog.
using MetricId = std::uint32_t;

/// The built-in metrics come first in every catalog, in this order.
namespace metric {
enum : MetricId {
    cpu,
    cpu_inclusive,
    procedure_calls,
    wall_time,
    sync_wait,
    io_wait,
    io_ops,
    io_bytes,
    msgs,
    msg_bytes,
    page_faults,
    context_switches,
    memory,
    active_processes,
    active_threads,
    observed_cost,
    instructions,
    cycles,
    cache_misses,
    watch_hits,
    built_in_count,
};
} // namespace metric

/// The built-in metrics, and those that the user or a source has added.
class MetricCatalog {
public:
    MetricCatalog();

    static constexpr std::size_t most = 4096;

    /// Fails if the name is taken, or is not made of letters, digits and underscores.
    MetricId define(Metric metric);
    std::optional<MetricId> find(std::string_view name) const;
    /// Fails with the nearest names if there is no such metric.
    MetricId require(std::string_view name) const;
    const Metric& operator[](MetricId id) const { return metrics_[id]; }
    const std::vector<Metric>& all() const { return metrics_; }

private:
    std::vector<Metric> metrics_;
};

} // namespace pleat

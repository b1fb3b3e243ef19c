#pragma once

#include "common/model/precision.hpp"
#include "frontend/store/store.hpp"

// Figures and tables for people to read.
namespace pleat {

/// 1234567 as "1,234,567".
std::string grouped(std::int64_t number);
/// Half the width of a figure's 95% interval. The figure gets no more digits than that leaves known.
struct Margin {
    double error = 0;
    bool shown = true; ///< as "± 0.3"
};

/// "850 µs", "2.31 s", "2.3 ± 0.3 s".
std::string duration_text(double seconds, Margin margin = {});
/// "512 B", "12.5 MiB".
std::string size_text(double bytes, Margin margin = {});
/// "12.5%", "12%".
std::string percent_text(double share, Margin margin = {});
/// A bucket's value or a mean, with its units: "0.98 CPUs", "12.5 MiB/s".
std::string value_text(const Metric& metric, double value, Margin margin = {});
/// A rate's or a distribution's total: a time, a size, or a count. Nothing for a level.
std::string total_text(const Metric& metric, const Histogram& histogram, Margin margin = {});
/// "estimated", "partial", both or nothing.
std::string marks_text(Marks marks);
/// The buckets from `first` to `last` in at most `columns` characters, with blanks where nothing was measured.
/// Neighbours whose difference the error explains get the same height.
std::string sparkline(const Histogram& histogram, int first, int last, int columns, const Precision& precision = {});

/// The percentiles that reports give of a distribution.
inline constexpr std::array reported_percentiles{50.0, 90.0, 99.0, 99.9};

/// Which histograms a report gives.
enum class Listing : std::uint8_t { all, named };
/// Those of them that have data, in order.
std::vector<HistogramId> listed_histograms(const Store& store, std::size_t phase, Listing listing);

/// Cut in the middle to at most `columns` characters, and safe for a terminal.
std::string shortened(std::string_view text, std::size_t columns);

/// Text in columns.
class Table {
public:
    /// A letter for each column: l or r for its alignment, or n for the names, which are shortened to fit.
    explicit Table(std::string layout) : layout_(std::move(layout)) {}

    void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
    /// `columns` is the width to fit into, or 0 for any.
    std::vector<std::string> lines(int columns) const;
    /// The lines, each indented and ended.
    std::string text(int columns) const;

private:
    std::string layout_;
    std::vector<std::vector<std::string>> rows_;
};

} // namespace pleat

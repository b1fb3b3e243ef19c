#pragma once

#include "frontend/report/presentation.hpp"
#include "frontend/store/sampling_errors.hpp"

#include <cmath>

namespace pleat {

/// Two runs side by side. Their processes and hosts differ, so unless others are named, only figures for the whole
/// program are compared: by metric, procedure and further hierarchies. A rate is compared by its total, and the other
/// kinds by their means.
class Comparison {
public:
    Comparison(const Store& before, const Store& after, Listing listing = Listing::all);

    /// `all`: not only the largest changes of each metric.
    std::string text(const std::string& before_name, const std::string& after_name, bool all) const;
    std::string json() const;
    /// The rows that have grown by more than this share, beyond their errors. Fails if a run has not measured one.
    std::vector<std::string> grown_by_more_than(double share) const;

private:
    /// Nothing for the run that did not measure it.
    using Sides = std::array<std::optional<HistogramId>, 2>;
    struct Row {
        Focus focus;
        Sides sides;
        std::array<std::optional<double>, 2> figures;
        std::array<double, 2> errors{};

        double change() const { return figures[1].value_or(0) - figures[0].value_or(0); }
        double error() const { return std::hypot(errors[0], errors[1]); }
        bool is_significant() const { return figures[0] && figures[1] && std::abs(change()) > error(); }
    };
    struct Group {
        const Metric* metric = nullptr;
        std::optional<Row> whole;
        std::vector<Row> parts; ///< significant changes first, the largest first
    };

    Row make_row(const Focus& focus, const Sides& sides, std::span<HistogramErrors> errors) const;
    /// Whether this side, which lacks the histogram, would have it if it were not 0.
    bool is_zero_if_absent(const HistogramKey& key, std::size_t side) const;
    Marks marks(const Sides& sides) const;
    std::vector<std::string> cells(const Metric& metric, const Row& row, const std::string& name) const;
    std::vector<std::string> hardware_changes() const;

    std::array<const Store*, 2> runs_;
    Hierarchies hierarchies_; ///< of both, for names
    Listing listing_;
    std::vector<Group> groups_;
};

} // namespace pleat

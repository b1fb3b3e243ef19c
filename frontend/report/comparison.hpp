#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// Two runs side by side. Their processes and hosts differ, so only figures for the whole program are compared:
/// by metric, procedure and opcode. A rate is compared by its total and a level by its mean.
class Comparison {
public:
    Comparison(const Store& before, const Store& after);

    /// `all`: not only the largest changes of each metric.
    std::string text(const std::string& before_name, const std::string& after_name, bool all) const;
    std::string json() const;

private:
    /// Nothing for the run that did not measure it.
    using Sides = std::array<std::optional<HistogramId>, 2>;
    struct Row {
        Focus focus;
        Sides sides;
        double change = 0;
    };
    struct Group {
        const Metric* metric = nullptr;
        std::optional<Row> whole;
        std::vector<Row> parts; ///< the largest change first
    };

    std::optional<double> figure(const Sides& sides, std::size_t side) const;
    Marks marks(const Sides& sides) const;
    std::vector<std::string> cells(const Metric& metric, const Row& row, const std::string& name) const;
    std::vector<std::string> hardware_changes() const;

    std::array<const Store*, 2> runs_;
    std::vector<Group> groups_;
};

} // namespace pleat

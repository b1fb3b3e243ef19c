#pragma once

#include "daemon/resource_table.hpp"

namespace pleat {

/// Knows how deep the requests go into further hierarchies, so that a sample is credited to no more than they can use.
class RefinementDemand {
public:
    void add(const Request& request);
    void remove(const Request& request);
    /// As ResourceSink::wanted_refinements.
    std::vector<RefinementId> wanted(MetricId metric, bool by_procedure, std::span<const RefinementId> nodes,
                                     ResourceTable& resources) const;

private:
    /// The number of levels in each hierarchy.
    using Depths = std::map<std::string, std::size_t>;

    static Depths depths_of(const Request& request);

    /// The number of requests, by metric and by whether they name procedures.
    std::map<std::pair<MetricId, bool>, std::map<Depths, int>> requests_;
};

} // namespace pleat

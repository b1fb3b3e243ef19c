#pragma once

#include "frontend/report/presentation.hpp"
#include "frontend/store/stack_shapes.hpp"

namespace pleat {

/// What a summary says of the sampled stacks, in terms of the user's own procedures.
class StackTables {
public:
    StackTables(const Store& store, std::size_t phase);

    /// The named procedure under which this one uses the most processor time.
    std::optional<NodeId> named_caller(NodeId procedure);
    /// Processor time by the innermost Python function, not counting installed ones where the script has its own.
    std::optional<Table> python_functions(std::size_t most_rows);
    /// The places in which threads wait or sleep for at least `shortest` in all.
    std::optional<Table> waits(std::size_t most_rows, Nanos shortest);

private:
    std::string time_text(const SampledTimes& times, ActivitySet activities) const;

    const Store& store_;
    std::size_t phase_;
    StackShapes shapes_;
    std::vector<SampledTimes> times_; ///< by call
    SampledTimes all_{};
};

} // namespace pleat

#pragma once

#include "frontend/consultant/consultant.hpp"
#include "frontend/feedback/feedback.hpp"
#include "frontend/run/run_options.hpp"

namespace pleat {

/// A run's consultant and its feedback file. It may have either, both or neither.
class Analysis {
public:
    Analysis(EventLoop& loop, Hosts& hosts, const RunOptions& options);

    /// Does nothing if it is at work already.
    void start_consultant();
    /// Call it once all data is in, while the daemons can still be asked.
    void conclude(std::function<void()> done);
    /// Call it after conclude(). Prints what has changed, and returns false if the file could not be written.
    bool write_feedback(int terminal_columns);

private:
    void gather_feedback(std::function<void()> done);

    EventLoop& loop_;
    Hosts& hosts_;
    double cost_limit_;
    ConsultantSettings settings_;
    SymbolLookup symbols_;
    std::optional<Feedback> feedback_;
    std::optional<Consultant> consultant_;
};

} // namespace pleat

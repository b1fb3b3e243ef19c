#pragma once

#include "frontend/hosts/source_fetcher.hpp"

namespace pleat {

/// What a visi can ask of a run that is still going on.
class LiveRun {
public:
    virtual ~LiveRun() = default;

    virtual Hosts& daemons() = 0;
    virtual SourceFetcher& sources() = 0;
    /// Starts the consultant, unless it is at work already.
    virtual void consult() = 0;
    virtual void start_program(const std::vector<std::string>& command, DaemonLink::Done done) = 0;
    virtual void attach(const std::string& target, DaemonLink::Done done) = 0;
};

} // namespace pleat

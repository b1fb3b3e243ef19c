#pragma once

#include "platforms/linux/tracing/tracer.hpp"

namespace pleat {

/// Finds the titles that servers write over their arguments, such as `nginx: worker process`. A title is set early and
/// changes little after that, so each process is looked at less often as it ages.
class TitleSource final : public Source, public ProcessObserver {
public:
    TitleSource(Tracer& tracer, Sink& sink) : sink_(sink) { tracer.observe(*this); }

    void collect() override;

    void process_started(Process& process, Process* /*parent*/) override { watched_[process.pid] = {&process}; }
    void process_ending(Process& process, Ending /*ending*/) override { watched_.erase(process.pid); }

private:
    struct Watched {
        const Process* process = nullptr;
        Nanos started = now();
        Nanos next_look = 0;
        std::string title;
    };

    Sink& sink_;
    std::map<int, Watched> watched_;
};

} // namespace pleat

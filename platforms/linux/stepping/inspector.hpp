#pragma once

#include "platforms/linux/stepping/traps.hpp"
#include "platforms/linux/unwinding/unwinder.hpp"

namespace pleat {

/// A source that stops threads at single instructions: `pleat watch` or `pleat trace`.
class Inspector : public Source, public ProcessObserver, protected TrapHandler {
public:
    /// Sets to work on a process that has just been attached to. Fails, having let it go, if it cannot.
    void start_on(int pid);
    /// Whether it uses the step flag.
    virtual bool steps() const = 0;

protected:
    Inspector(EventLoop& loop, Tracer& tracer, Sink& sink);

    /// Gives up on a process. One that was started for us is ended, and pleat fails.
    void failed(Process& process, const std::string& reason) override;
    /// Does something that may stop threads or let processes go, which no callback may. `waiting`, if given,
    /// stays where it is until that is done.
    void soon(Process& process, Thread* waiting, std::function<void(Process&)> work);
    /// Tells the user, and makes pleat fail.
    void refuse(const std::string& reason);

    Tracer& tracer_;
    Sink& sink_;
    Traps traps_;
    Unwinder unwinder_;

private:
    struct DeferredWork {
        int pid;
        Tracer::Hold hold;
        std::function<void(Process&)> work;
    };

    void run_deferred();

    Timer timer_;
    std::vector<DeferredWork> deferred_;
    int attaching_ = 0;
    std::string attach_problem_;
};

/// The instruction that the dynamic loader runs whenever it has changed the list of libraries.
std::optional<Breakpoint> loader_breakpoint(const Process& process);

} // namespace pleat

// pleat is the parent of the user's programs, of daemons, of ssh and of visis, and stands where the program would stand
// in a shell's job. So it gets the signals that are meant for the program.
//
// Children blocks those signals, reads them from a signalfd on the event loop, and starts and reaps every child.
//
// Rules:
// - Make it before any thread, since a thread that is started earlier does not block the signals.
// - The user's program gets the descriptors, limits and signal settings that pleat was started with.
#pragma once

#include "common/event_loop.hpp"
#include "common/exit_status.hpp"
#include "common/held_child.hpp"

#include <map>
#include <set>

namespace pleat {

/// pleat's child processes, and the signals that it takes while it has an event loop.
class Children {
public:
    /// Gets the status as a shell would report it.
    using Ended = std::function<void(int status)>;

    explicit Children(EventLoop& loop);
    ~Children() { reap_programs(); }

    /// SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGTSTP or SIGWINCH has come. `to_group`: the terminal sent
    /// it, so the program has it too.
    std::function<void(int signal, bool to_group)> signalled;

    /// The user's program, which gets what it would have inherited without pleat.
    HeldChild hold_program(const std::vector<std::string>& command, int tracer, Ended ended);
    /// A helper, which inherits only the standard descriptors, as `prepare` leaves them. Returns its pid.
    int start_helper(const std::vector<std::string>& command, const std::function<void()>& prepare, Ended ended);

    /// Stops this process as an uncaught SIGTSTP would, until it is continued.
    static void suspend();

private:
    void take_signals();
    void reap();
    void reap_programs();

    Inheritance inherited_;
    Descriptor signals_;
    ReadWatch watch_;
    std::map<int, Ended> running_;
    /// A program stays a zombie for a moment, so that pleatd can read its last counts even if it was not tracing it.
    std::set<int> programs_;
    Timer reap_timer_;
};

} // namespace pleat

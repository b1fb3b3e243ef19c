#pragma once

#include "common/fiber.hpp"
#include "platforms/linux/probes/patch_record.hpp"
#include "platforms/linux/tracing/remote_syscalls.hpp"

namespace pleat {

/// Where a thread is, or where it will be when a signal handler returns.
struct Position {
    int tid = 0;
    Address saved_at = 0; ///< in a signal frame; 0 if it is in the register
    Address pc = 0;
    Address sp = 0;
};

/// Stops every thread of one address space for as long as it lives, and offers the operations that need that. The fiber
/// does not yield meanwhile, so no process is removed.
class AllStop {
public:
    /// Lists the processes that share the address space, its owner first. The list can change during any wait.
    using Members = std::function<std::vector<int>()>;

    /// The object converts to false if the threads have not stopped within `patience`.
    AllStop(Tracer& tracer, const Members& members, Nanos patience);
    explicit operator bool() const { return !processes_.empty(); }

    /// Whether the threads have stood for so long that further work belongs in another pause.
    bool is_overdue() const { return now() >= deadline_; }

    Process& process() const { return *processes_.front(); }
    std::vector<Thread*> threads() const;
    void refresh_mappings() { tracer_.refresh_modules(process()); }

    /// The remote system calls, begun if none are under way. Every function below ends them.
    RemoteSyscalls& remote();
    void end_remote_syscalls() { remote_.reset(); }

    std::vector<Position> positions();
    void move(const Position& position, Address pc);
    Address slot_pointer(const Thread& thread);
    void set_slot_pointer(const Thread& thread, Address base);

    /// Where the process has a jump, this is where it leads.
    std::optional<Address> jump_target(Address address) const;
    CodeReader& code() { return *code_; }
    /// Writes the sites' jumps.
    void apply(std::vector<Site> sites);
    /// Puts back the original bytes, and moves on any thread that stands on a landing.
    void restore(std::vector<Site> sites);

private:
    void add_signal_frames(const Thread& thread, Address sp, int depth, std::vector<Position>& found) const;
    void write_together(std::span<const Site> sites, std::string_view (Site::*bytes_of_site)() const);

    Yielding yielding_{false};
    Tracer& tracer_;
    std::vector<Tracer::Hold> holds_;
    std::vector<Process*> processes_;
    std::optional<RemoteSyscalls> remote_;
    std::optional<CodeReader> code_;
    std::optional<std::vector<Position>> positions_; ///< until a thread is moved
    Nanos deadline_ = 0;
};

/// Long enough for a thread to be scheduled, so that two pauses do not become one.
constexpr Nanos time_between_pauses = millisecond;

/// Lets the traced programs run, and answers them meanwhile.
void let_run(Tracer& tracer, Nanos time);

} // namespace pleat

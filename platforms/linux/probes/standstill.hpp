#pragma once

#include "platforms/linux/tracing/errand.hpp"
#include "platforms/x86_64/code.hpp"

namespace pleat {

/// Where a thread is, or where it will be when a signal handler returns.
struct Position {
    int tid = 0;
    Address saved_at = 0; ///< in a signal frame; 0 if it is in the register
    Address pc = 0;
    Address sp = 0;
};

/// Bytes of a program's code that a probe replaces.
struct Site {
    /// In the order in which they may be written, so that the code is right after each: they go in the reverse.
    enum class Kind : std::uint32_t { jump, landing, hop, pun };

    Address address = 0;
    std::uint32_t size = 0;
    Kind kind = Kind::jump;
};

struct Edit {
    Site site;
    x86::Code bytes;
};

/// Every thread that runs in one address space, stopped, and what may be done only then.
class Standstill {
public:
    /// The processes that run in it, which can change during any wait. The first owns the memory.
    using Members = std::function<std::vector<int>()>;

    /// Test the result, since they may not stop in time.
    Standstill(Tracer& tracer, const Members& members, Nanos patience);
    explicit operator bool() const { return !processes_.empty(); }

    Process& process() const { return *processes_.front(); }
    std::vector<Thread*> threads() const;
    void refresh_mappings() { tracer_.refresh_modules(process()); }

    /// An errand, started if none is under way. All that follows ends it.
    Errand& errand();
    void end_errand() { errand_.reset(); }

    std::vector<Position> positions();
    void move(const Position& position, Address pc);
    Address gs_base(const Thread& thread);
    void set_gs_base(const Thread& thread, Address base);

    /// Where the process has a five-byte jump, this is where it leads.
    std::optional<Address> jump_target(Address address) const;
    /// Whether the process has the file's bytes there.
    bool is_original(Address address, std::size_t size);
    void apply(std::vector<Edit> edits);
    /// Puts back the file's bytes, and moves on any thread that stands on a landing.
    void restore(const std::vector<Site>& sites);

private:
    void add_signal_frames(const Thread& thread, Address sp, int depth, std::vector<Position>& found) const;
    void write_together(std::span<const Edit> edits);

    Tracer& tracer_;
    std::vector<Tracer::Hold> holds_;
    std::vector<Process*> processes_;
    std::optional<Errand> errand_;
    /// The code read last, up to the end of its page.
    Address window_at_ = 0;
    x86::Code window_;
};

using x86::code_bytes;

/// As much as can be read.
x86::Code read_code(const Process& process, Address address, std::size_t size);

} // namespace pleat

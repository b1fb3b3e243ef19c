#pragma once

#include "platforms/linux/tracing/tracer.hpp"

#include <array>

namespace pleat {

/// Makes system calls in a held thread. The code that makes them also puts the thread's registers back and closes
/// the errand's file, so the program comes to no harm if we die half-way. Failures are thrown as Error.
class Errand {
public:
    using Arguments = std::array<std::uint64_t, 6>;

    Errand(Tracer& tracer, Thread& thread);
    ~Errand();
    Errand(const Errand&) = delete;
    Errand& operator=(const Errand&) = delete;

    /// The result, or minus errno.
    long call(long number, const Arguments& arguments);
    /// A call that returns a descriptor, which is closed when the errand ends. One at most.
    long open(long number, const Arguments& arguments);
    /// Where the program can read `text`, of at most 31 bytes, until the next use of this.
    Address lend(std::string_view text);
    /// Whether the process is under a seccomp filter, and so may be killed for any call that a loader never makes.
    bool filtered() const { return filtered_; }

private:
    long run(std::string_view entry, long number, const Arguments& arguments);
    void begin();
    /// Resumes the thread up to its next stop. Returns false if it has had to take a signal first.
    bool advance();
    void go_home();
    void await_trap();

    Tracer& tracer_;
    const Process& process_;
    int tid_;
    Address code_ = 0;
    std::vector<std::uint8_t> covered_; ///< what was at code_
    Registers home_{};
    long descriptor_ = -1;
    bool filtered_ = false;
    bool away_ = false;
};

} // namespace pleat

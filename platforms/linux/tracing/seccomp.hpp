#pragma once

#include "platforms/linux/tracing/system_call.hpp"

#include <linux/filter.h>

namespace pleat {

/// What a thread's seccomp filters would do to a system call that we have it make.
///
/// A filter may kill for any call, so it has to be known first. There are two ways. Root reads it, unless it has a
/// filter itself. Or the thread has exactly our own filters, as in a container, and a child of ours tries the call.
class Seccomp {
public:
    /// As the filters are now: a thread can add one at any time.
    explicit Seccomp(const Thread& thread);
    /// `status` is the thread's file of that name.
    Seccomp(const Thread& thread, std::string_view status);

    /// From now on, a filter that cannot be known is taken to allow everything.
    static void trust_unknown_filters();
    /// Whether the process has just our filters, and so has a descendant that adds none.
    static bool inherits_ours(int pid);

    bool filtered() const { return kind_ != Kind::none; }
    /// If not, nothing is allowed.
    bool known() const { return kind_ != Kind::unknown && kind_ != Kind::strict; }
    /// The thread must be stopped.
    bool allows(const SystemCall& call) const;
    /// Why a call is not allowed, with the remedy. It speaks of the process as "it".
    const char* refusal() const;

private:
    enum class Kind : std::uint8_t { none, ours, readable, trusted, unknown, strict };

    int tid_;
    Kind kind_ = Kind::none;
};

/// Runs a filter's program. Returns true only if it lets the call through wherever that is made.
bool filter_allows(std::span<const sock_filter> program, const SystemCall& call);

} // namespace pleat

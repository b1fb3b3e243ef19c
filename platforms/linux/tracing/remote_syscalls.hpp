#pragma once

#include "platforms/linux/tracing/seccomp.hpp"
#include "platforms/linux/tracing/tracer.hpp"

namespace pleat {

/// Makes system calls in a held thread. The code that makes them also puts the thread's registers back and closes
/// the file that we opened, so the program comes to no harm if we die half-way. It makes no call that the
/// thread's seccomp filters are not known to allow. Failures are thrown as Error.
class RemoteSyscalls {
public:
    using Arguments = SystemCall::Arguments;

    /// Why the thread can make no calls for us, if that shows without a stop. The stop could not be repaired either.
    static const char* refusal(const Thread& thread, const Seccomp& seccomp);
    static const char* refusal(const Thread& thread) { return refusal(thread, Seccomp(thread)); }

    RemoteSyscalls(Tracer& tracer, Thread& thread);
    ~RemoteSyscalls();
    RemoteSyscalls(const RemoteSyscalls&) = delete;
    RemoteSyscalls& operator=(const RemoteSyscalls&) = delete;

    /// The result, or minus errno.
    long call(long number, const Arguments& arguments);
    /// The same for a call that reads or writes `data`, which lies below the thread's stack pointer meanwhile.
    template <class Data>
    long call(long number, Data& data, const std::function<Arguments(Address)>& arguments_for) {
        return call_with_data(number, {reinterpret_cast<std::uint8_t*>(&data), sizeof data}, arguments_for);
    }
    /// A call that returns a descriptor, which is closed with this object. One at most.
    long open(long number, const Arguments& arguments);
    /// Where the program can read `text`, of at most 31 bytes, until the next use of this.
    Address lend(std::string_view text);
    bool allows(long number, const Arguments& arguments) const { return seccomp_.allows({number, arguments}); }
    bool filtered() const { return seccomp_.filtered(); }

private:
    long call_with_data(long number, std::span<std::uint8_t> data,
                        const std::function<Arguments(Address)>& arguments_for);
    /// `prepare` gives the arguments, and is asked again if the thread has had to take a signal first.
    long run(arch::RemoteCall kind, long number, const std::function<Arguments()>& prepare);
    void begin();
    /// Resumes the thread up to its next stop. Returns false if it has had to take a signal first.
    bool advance();
    void restore_registers();
    void await_trap();

    Tracer& tracer_;
    const Process& process_;
    int tid_;
    Seccomp seccomp_;
    Address code_ = 0;
    std::vector<std::uint8_t> covered_; ///< what was at code_
    Registers initial_registers_{};
    long descriptor_ = -1;
    bool registers_changed_ = false;
};

} // namespace pleat

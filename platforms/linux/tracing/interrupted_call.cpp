#include "platforms/linux/tracing/interrupted_call.hpp"

#include "common/error.hpp"
#include "common/log.hpp"
#include "platforms/linux/tracing/blocking_calls.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/rest_of_transfer.hpp"
#include "platforms/linux/tracing/seccomp.hpp"

#include <climits>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

/// Newer than our headers. With either, the timeout is not the relative one of io_uring_getevents_arg.
constexpr std::uint64_t uring_absolute_timer = 1 << 5, uring_registered_argument = 1 << 6;
/// A wait with so short a timeout, as probes use, is simply restarted in full.
constexpr Nanos negligible_timeout = millisecond;

/// Not above 0 if there is none.
Nanos timeout_at(const Process& process, Address address) {
    const timespec time = process.read_value<timespec>(address).value_or(timespec{});
    return to_nanos({std::min<std::int64_t>(time.tv_sec, INT_MAX), time.tv_nsec});
}

Address place_rest(CallChain& chain, const InterruptedCall& cut, Nanos timeout) {
    return chain.place(to_timespec(cut.time_left(timeout)));
}

/// Gives the call what is left of its timeout, and returns the whole.
Nanos shorten_timeout(CallChain& chain, const InterruptedCall& cut, const TimedCall& timed, SystemCall& call) {
    std::uint64_t& argument = call.arguments[timed.argument];
    const Nanos timeout =
        timed.in_milliseconds ? static_cast<int>(argument) * millisecond : timeout_at(*cut.thread.process, argument);
    if (timeout > 0)
        argument = timed.in_milliseconds ? in_milliseconds(cut.time_left(timeout)) : place_rest(chain, cut, timeout);
    return timeout;
}

void add_rest_of_wait(CallChain& chain, const InterruptedCall& cut, const TimedCall& timed) {
    SystemCall rest = cut.call;
    if (cut.has_failed()) {
        const Nanos timeout = shorten_timeout(chain, cut, timed, rest);
        if (timeout > (timed.kernel_keeps_end ? negligible_timeout : 0)) chain.add({rest});
        return;
    }
    // io_getevents has fewer events than the least that it was asked for.
    const auto done = static_cast<std::uint64_t>(cut.result);
    rest.arguments[1] -= done;
    rest.arguments[2] -= done;
    rest.arguments[3] += done * sizeof(io_event);
    shorten_timeout(chain, cut, timed, rest);
    chain.add({rest});
}

/// io_uring_enter says how many requests it has submitted, or 0 if any has completed, however its wait has ended.
bool may_have_left_uring_wait(const SystemCall& call, long result) {
    const auto& [ring, to_submit, to_complete, flags, argument, size] = call.arguments;
    return call.number == SYS_io_uring_enter && flags & IORING_ENTER_GETEVENTS &&
           static_cast<std::uint32_t>(to_complete) > 0 && result == static_cast<std::uint32_t>(to_submit);
}

void add_rest_of_uring_wait(CallChain& chain, const InterruptedCall& cut) {
    SystemCall rest = cut.call;
    auto& [ring, to_submit, to_complete, flags, argument, size] = rest.arguments;
    if (!cut.has_failed()) to_submit = 0;
    const bool is_relative =
        flags & IORING_ENTER_EXT_ARG && !(flags & (uring_absolute_timer | uring_registered_argument));
    auto extended = is_relative ? cut.thread.process->read_value<io_uring_getevents_arg>(argument) : std::nullopt;
    const Nanos timeout = extended ? timeout_at(*cut.thread.process, extended->ts) : 0;
    if (timeout > 0) {
        extended->ts = place_rest(chain, cut, timeout);
        argument = chain.place(*extended);
    }
    if (timeout > 0 || !cut.has_failed()) chain.add({rest});
}

void add_rest_of_random_bytes(CallChain& chain, const InterruptedCall& cut) {
    const auto done = static_cast<std::uint64_t>(cut.result);
    const auto& arguments = cut.call.arguments;
    const std::uint64_t wanted = std::min(arguments[1], largest_transfer);
    if (done < wanted) chain.add({{SYS_getrandom, {arguments[0] + done, wanted - done, arguments[2]}}});
}

bool has_too_few_events(const SystemCall& call, long result) {
    return (call.number == SYS_io_getevents || call.number == SYS_io_pgetevents) &&
           result < static_cast<long>(call.arguments[1]);
}

void add_rest(CallChain& chain, const InterruptedCall& cut) {
    if (const TimedCall* const timed = TimedCall::find(cut.call)) return add_rest_of_wait(chain, cut, *timed);
    if (const Transfer* const transfer = Transfer::find(cut.call)) return add_rest_of_transfer(chain, cut, *transfer);
    if (cut.call.number == SYS_io_uring_enter) return add_rest_of_uring_wait(chain, cut);
    if (cut.call.number == SYS_getrandom && !cut.has_failed()) add_rest_of_random_bytes(chain, cut);
}

bool may_have_been_cut(const Registers& registers) {
    const SystemCall call = registers.system_call();
    const long result = registers.result();

    if (call.number < 0 || !registers.is_64_bit() || !registers.is_just_after_system_call()) return false;
    if (result == -EINTR || result == restart_from_saved_state) return true;
    const Transfer* const transfer = Transfer::find(call);
    if (result == restart_if_asked) return transfer != nullptr;
    if (result == restart_unless_handled) return may_time_out(call);
    if (may_have_left_uring_wait(call, result)) return true;
    if (result <= 0) return false;
    if (call.number == SYS_getrandom) return static_cast<std::uint64_t>(result) < call.arguments[1];
    if (!transfer) return has_too_few_events(call, result);
    using enum Transfer::Form;
    if (transfer->form == buffer || transfer->form == count)
        return static_cast<std::uint64_t>(result) < call.arguments[transfer->size];
    return transfer->form != none;
}

} // namespace

bool may_need_repair(const Process& process, const Registers& registers) {
    return CallChain::holds(process, registers) || may_have_been_cut(registers);
}

void repair_call(Tracer& tracer, Thread& thread, Nanos began) {
    Process& process = *thread.process;
    Registers registers = registers_of(thread.tid);
    if (CallChain::holds(process, registers)) {
        if (!CallChain::is_cut_short(process, registers)) return;
        const bool has_moved_data = registers.result() > 0;
        const auto first_began = CallChain::leave(process, registers);
        if (first_began && !has_moved_data) began = *first_began;
        set_registers(thread.tid, registers);
    }
    if (!may_have_been_cut(registers) && registers.result() != restart_unless_handled) return;
    if (registers.result() == restart_from_saved_state) {
        if (registers.system_call().number == SYS_restart_syscall || Seccomp(thread).allows({SYS_restart_syscall}))
            return;
        registers.set_result(-EINTR);
    }
    if (restart_after_eintr(registers)) set_registers(thread.tid, registers);
    if (registers.result() == -EINTR) return;

    tracer.load_modules(process);
    const InterruptedCall cut{tracer, thread, registers.system_call(), registers.result(), began};
    CallChain chain(registers, std::max(cut.result, 0L), began);
    add_rest(chain, cut);
    // Asking about the descriptor may have let a signal handler in, which ends the call.
    if (chain.empty() || registers_of(thread.tid).sp() != registers.sp()) return;
    PLEAT_LOG("thread {} continues system call {}, which was interrupted with {}", thread.tid, cut.call.number,
              cut.result);
    if (const auto start = chain.start(process)) set_registers(thread.tid, *start);
}

void leave_interrupted(const Thread& thread, Registers& registers) {
    const bool was_continued =
        CallChain::holds(*thread.process, registers) && CallChain::leave(*thread.process, registers);
    if (CallChain::holds(*thread.process, registers)) return;
    const TimedCall* const timed = TimedCall::find(registers.system_call());
    if (was_continued && registers.result() == restart_unless_handled && !(timed && timed->kernel_keeps_end))
        registers.set_result(-EINTR);
    // Without its number, the call looks finished at the stops that follow.
    if (!restarts_call(registers)) registers.set_system_call_number(-1);
    set_registers(thread.tid, registers);
}

void undo_repair(const Thread& thread, Registers& registers) {
    if (CallChain::holds(*thread.process, registers) && CallChain::leave(*thread.process, registers))
        set_registers(thread.tid, registers);
}

} // namespace pleat

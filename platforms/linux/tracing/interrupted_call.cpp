#include "platforms/linux/tracing/interrupted_call.hpp"

#include "common/error.hpp"
#include "platforms/x86_64/snippet.hpp"

#include <climits>
#include <linux/futex.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

namespace pleat {
namespace {

long result(const Registers& registers) { return static_cast<long>(registers.rax); }
long call_number(const Registers& registers) { return static_cast<long>(registers.orig_rax); }

/// What the finish_transfer snippet pops.
struct TransferFrame {
    std::uint64_t moved, rdi, rsi, rdx, flags, rip, rsp;
};

template <class Value>
bool read_into(const Process& process, Address address, std::span<Value> values) {
    return process.read(address, {reinterpret_cast<std::uint8_t*>(values.data()), values.size_bytes()}) ==
           values.size_bytes();
}

/// An option of one of the process's sockets; all zeros if that is no socket.
template <class Value>
Value socket_option(const Process& process, int descriptor, int option) {
    const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, process.pid, 0)));
    const Descriptor copy(static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), descriptor, 0)));
    Value value{};
    socklen_t size = sizeof value;
    getsockopt(copy.get(), SOL_SOCKET, option, &value, &size);
    return value;
}

/// Datagrams come one at a time whatever the flags say.
bool is_stream_socket(const Process& process, int descriptor) {
    return socket_option<int>(process, descriptor, SO_TYPE) == SOCK_STREAM;
}

struct Timeout {
    Nanos length = 0; ///< not above 0 if there is none
    long result = -EAGAIN;
};

/// Of the calls that signal(7) lists as failing with EINTR after a stop.
Timeout timeout_of(const Process& process, const Registers& registers) {
    const auto length = [](std::int64_t seconds, Nanos rest) {
        return std::clamp<std::int64_t>(seconds, 0, INT_MAX) * second + rest % second;
    };
    const auto stored_at = [&](Address address) {
        timespec time{};
        return read_into(process, address, std::span(&time, 1)) ? length(time.tv_sec, time.tv_nsec) : 0;
    };
    const auto of_socket = [&](int option) {
        const auto time = socket_option<timeval>(process, static_cast<int>(registers.rdi), option);
        return length(time.tv_sec, time.tv_usec * microsecond);
    };
    switch (call_number(registers)) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait: return {static_cast<int>(registers.r10) * millisecond, 0};
    case SYS_epoll_pwait2: return {stored_at(registers.r10), 0};
    case SYS_io_getevents: return {stored_at(registers.r8), 0};
    case SYS_rt_sigtimedwait: return {stored_at(registers.rdx)};
    case SYS_semtimedop: return {stored_at(registers.r10)};
    case SYS_accept:
    case SYS_accept4:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg: return {of_socket(SO_RCVTIMEO)};
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg: return {of_socket(SO_SNDTIMEO)};
    case SYS_connect: return {of_socket(SO_SNDTIMEO), -EINPROGRESS};
    default: return {};
    }
}

/// /dev/zero and /dev/urandom, whose reads end early only for a signal.
bool is_endless_device(const Thread& thread, int descriptor) {
    struct stat status {};
    return stat(fmt::format("/proc/{}/fd/{}", thread.tid, descriptor).c_str(), &status) == 0 &&
           S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR;
}

/// Puts bytes on the thread's stack and returns their address.
Address push(const Process& process, Registers& registers, std::span<const std::uint8_t> bytes) {
    registers.rsp -= bytes.size();
    process.write(registers.rsp, bytes);
    return registers.rsp;
}

/// Replaces a vector of buffers with one, on the stack, of what is left of them.
bool skip_in_vector(const Process& process, Registers& registers, auto& address, auto& count, std::size_t moved) {
    std::vector<iovec> parts(std::min<std::size_t>(count, IOV_MAX));
    if (!read_into(process, reinterpret_cast<Address>(static_cast<const void*>(address)), std::span(parts)))
        return false;
    std::span<iovec> left = parts;
    for (; !left.empty() && moved >= left.front().iov_len; left = left.subspan(1)) moved -= left.front().iov_len;
    if (left.empty()) return false;
    left.front() = {static_cast<char*>(left.front().iov_base) + moved, left.front().iov_len - moved};
    address = reinterpret_cast<iovec*>(
        push(process, registers, {reinterpret_cast<const std::uint8_t*>(left.data()), left.size_bytes()}));
    count = left.size();
    return true;
}

/// Turns the call's arguments into those for the rest of its data. Returns false if there is to be no second call.
bool skip_moved(const Thread& thread, Registers& registers) {
    const Process& process = *thread.process;
    const std::size_t moved = registers.rax;
    const int descriptor = static_cast<int>(registers.rdi);
    const auto skip = [&](auto& buffer, auto& size) {
        buffer += moved;
        return moved < std::exchange(size, size - moved);
    };
    switch (call_number(registers)) {
    case SYS_getrandom: return skip(registers.rdi, registers.rsi);
    case SYS_read: return skip(registers.rsi, registers.rdx) && is_endless_device(thread, descriptor);
    case SYS_recvfrom: return skip(registers.rsi, registers.rdx) && is_stream_socket(process, descriptor);
    case SYS_writev: {
        auto* parts = reinterpret_cast<iovec*>(registers.rsi);
        const bool more = skip_in_vector(process, registers, parts, registers.rdx, moved);
        registers.rsi = reinterpret_cast<Address>(parts);
        return more;
    }
    case SYS_sendmsg: {
        msghdr message{};
        if (!read_into(process, registers.rsi, std::span(&message, 1)) ||
            !skip_in_vector(process, registers, message.msg_iov, message.msg_iovlen, moved))
            return false;
        message.msg_controllen = 0; // sent with the first part
        registers.rsi = push(process, registers, bytes_of(message));
        return true;
    }
    default: return skip(registers.rsi, registers.rdx);
    }
}

} // namespace

bool restart_plainly(const Process& process, Registers& registers) {
    if (call_number(registers) != SYS_futex || result(registers) != restart_from_saved_state) return false;
    const bool has_deadline = (registers.rsi & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    if (timespec timeout{}; !has_deadline && (!read_into(process, registers.r10, std::span(&timeout, 1)) ||
                                              timeout.tv_sec > 0 || timeout.tv_nsec > millisecond))
        return false;
    registers.rax = static_cast<Address>(restart_unless_handled);
    return true;
}

bool InterruptedWait::repair(const Process& process, Registers& registers) {
    if (!restart_after_eintr(registers)) return false;
    const Timeout timeout = timeout_of(process, registers);
    if (timeout.length <= 0) return true;
    if (!timed()) {
        call_ = call_number(registers);
        deadline_ = now() + timeout.length;
    } else if (now() >= deadline_) {
        deadline_ = 0;
        registers.rax = static_cast<Address>(timeout.result);
    }
    return true;
}

void InterruptedWait::left_call(const Registers& registers) {
    const bool unfinished = result(registers) == -ENOSYS || result(registers) == -EINTR; // the first: on entry
    if (call_number(registers) != call_ || !unfinished) deadline_ = 0;
}

bool may_be_short_transfer(const Registers& registers) {
    // A call that the kernel has just wound back to restart has its number in rax, and rcx still points past it.
    if (result(registers) <= 0 || registers.rcx != registers.rip) return false;
    switch (call_number(registers)) {
    case SYS_getrandom: return registers.rax < registers.rsi;
    case SYS_recvfrom: return (registers.r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    case SYS_read:
    case SYS_write:
    case SYS_sendto: return registers.rax < registers.rdx;
    case SYS_writev:
    case SYS_sendmsg: return true;
    default: return false;
    }
}

bool finish_transfer(const Thread& thread, Registers& registers, Address spare) {
    const Process& process = *thread.process;
    Registers rest = registers;
    if (TransferFrame outer{}; rest.rip == spare + system_call_size) {
        // Cut short again: start from the program's own call, so that frames do not pile up.
        if (!read_into(process, rest.rsp, std::span(&outer, 1))) return false;
        rest.rax += outer.moved;
        std::tie(rest.rdi, rest.rsi, rest.rdx) = std::tie(outer.rdi, outer.rsi, outer.rdx);
        std::tie(rest.eflags, rest.rip, rest.rsp) = std::tie(outer.flags, outer.rip, outer.rsp);
    }
    const TransferFrame frame{rest.rax, rest.rdi, rest.rsi, rest.rdx, rest.eflags, rest.rip, rest.rsp};
    rest.rsp = (rest.rsp - red_zone) & ~Address{7};
    try {
        if (!skip_moved(thread, rest)) return false;
        push(process, rest, bytes_of(frame));
        process.write(spare, x86::code_bytes(x86::snippet("finish_transfer")));
    } catch (const Error&) {
        return false; // the program sees a short count, as after a signal
    }
    rest.rip = spare;
    rest.rax = std::exchange(rest.orig_rax, ~Address{0});
    registers = rest;
    return true;
}

} // namespace pleat

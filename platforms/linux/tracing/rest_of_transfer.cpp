#include "platforms/linux/tracing/rest_of_transfer.hpp"

#include "common/error.hpp"
#include "platforms/linux/tracing/remote_syscalls.hpp"

#include <asm/termbits.h>
#include <climits>
#include <cstring>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

namespace pleat {
namespace {

using Form = Transfer::Form;

constexpr std::uint64_t everything = UINT64_MAX;

template <class Pointer>
Address address_in(Pointer* pointer) {
    return reinterpret_cast<Address>(pointer);
}

/// One of the process's descriptors. It is asked through a copy, or where that is denied, as by Docker, in the thread.
class RemoteFile {
public:
    RemoteFile(const InterruptedCall& cut, std::uint64_t descriptor)
        : kind(file_kind(cut.thread.tid, descriptor)), descriptor(static_cast<std::uint32_t>(descriptor)), cut_(cut) {}

    const FileKind kind;
    const std::uint64_t descriptor;

    bool blocks() const {
        const std::string info = proc_text(cut_.thread.tid, fmt::format("fdinfo/{}", descriptor));
        return (std::strtol(status_field(info, "flags").c_str(), nullptr, 8) & O_NONBLOCK) == 0;
    }

    /// All zeros if it cannot be had. Each option is asked for once.
    template <class Value>
    Value socket_option(std::uint64_t option) {
        static_assert(sizeof(Value) <= sizeof(OptionBytes));
        if (!options_.contains(option)) options_[option] = ask_socket(option, sizeof(Value));
        Value value;
        std::memcpy(&value, options_[option].data(), sizeof value);
        return value;
    }

    const termios& terminal_settings() {
        if (terminal_) return *terminal_;
        termios settings{.c_lflag = ICANON};
        ask(SYS_ioctl, settings, [](std::uint64_t file, Address at) {
            return SystemCall::Arguments{file, TCGETS, at};
        });
        return terminal_.emplace(settings);
    }

private:
    using OptionBytes = std::array<std::uint32_t, SK_MEMINFO_VARS>; ///< the largest that we ask for

    OptionBytes ask_socket(std::uint64_t option, socklen_t size) {
        struct Data {
            OptionBytes value;
            socklen_t size;
        } data{{}, size};
        ask(SYS_getsockopt, data, [&](std::uint64_t file, Address at) {
            return SystemCall::Arguments{file, SOL_SOCKET, option, at, at + offsetof(Data, size)};
        });
        return data.value;
    }

    void ask(long number, auto& data, const auto& arguments_for) {
        if (!copy_) {
            const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, cut_.thread.process->pid, 0)));
            copy_ = Descriptor(static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), descriptor, 0)));
        }
        if (copy_) {
            const auto [a, b, c, d, e, f] = arguments_for(static_cast<std::uint64_t>(copy_.get()), address_in(&data));
            syscall(number, a, b, c, d, e, f);
            return;
        }
        try {
            if (!remote_) remote_.emplace(cut_.tracer, cut_.thread);
            remote_->call(number, data, [&](Address at) { return arguments_for(descriptor, at); });
        } catch (const Error&) {
            // Its filter forbids that too, and the call is taken to be an ordinary one.
        }
    }

    const InterruptedCall& cut_;
    Descriptor copy_;
    std::optional<RemoteSyscalls> remote_;
    std::map<std::uint64_t, OptionBytes> options_;
    std::optional<termios> terminal_;
};

class RestOfTransfer {
public:
    RestOfTransfer(CallChain& chain, const InterruptedCall& cut, const Transfer& transfer)
        : chain_(chain), cut_(cut), process_(*cut.thread.process), transfer_(transfer),
          file_(cut, cut.call.arguments[transfer.descriptor]),
          flags_(transfer.message_flags ? cut.call.arguments[*transfer.message_flags] : 0),
          done_(static_cast<std::uint64_t>(std::max(cut.result, 0L))) {}

    void add_steps() {
        if (cut_.has_failed()) {
            // A socket's call is restarted only if it has no timeout.
            if (file_.kind == FileKind::socket && cut_.result == restart_if_asked) return;
            if (timeout().first == 0) return;
            add_wait();
            chain_.add({cut_.call});
            return;
        }
        if (!waits()) return;
        const std::uint64_t least = least_amount();
        if (done_ < least) add_moves(std::min(least, largest_transfer));
        if (lacks_a_move_) chain_.drop_steps();
    }

private:
    bool waits() const {
        const bool has_call_flags = cut_.call.number == SYS_preadv2 || cut_.call.number == SYS_pwritev2;
        if (flags_ & MSG_DONTWAIT || (has_call_flags && cut_.call.arguments[5] & RWF_NOWAIT)) return false;
        return file_.kind == FileKind::regular || file_.kind == FileKind::endless || file_.blocks();
    }

    /// How much the call moves before it returns by itself, if that much was asked for.
    std::uint64_t least_amount() {
        if (cut_.call.number == SYS_getdents64) return everything;
        if (transfer_.form == Form::count) return file_.kind == FileKind::pipe ? 0 : everything;
        switch (file_.kind) {
        case FileKind::endless: return everything;
        case FileKind::pipe: return transfer_.sends ? everything : 0;
        case FileKind::socket: return transfer_.sends ? everything : least_received();
        case FileKind::terminal: return transfer_.sends ? everything : terminal_setting(VMIN);
        default: return 0;
        }
    }

    bool awaits_messages() {
        const auto& arguments = cut_.call.arguments;
        if (done_ >= static_cast<std::uint32_t>(arguments[2]) || flags_ & MSG_WAITFORONE) return false;
        // The kernel writes back what is left of the timeout.
        if (const auto left = process_.read_value<timespec>(arguments[4]); left && to_nanos(*left) == 0) return false;
        // Linux 6.1 leaves the interruption as the socket's error, which reading clears.
        const int error = file_.socket_option<int>(SO_ERROR);
        return error == 0 || error == EINTR || error == -restart_if_asked;
    }

    std::uint64_t least_received() {
        if (transfer_.form == Form::messages) return awaits_messages() ? everything : 0;
        if (flags_ & (MSG_OOB | MSG_ERRQUEUE) || file_.socket_option<int>(SO_TYPE) != SOCK_STREAM) return 0;
        return flags_ & MSG_WAITALL ? everything : file_.socket_option<unsigned>(SO_RCVLOWAT);
    }

    std::uint64_t terminal_setting(int index) {
        const termios& settings = file_.terminal_settings();
        return settings.c_lflag & ICANON ? 0 : settings.c_cc[index];
    }

    /// The descriptor's own timeout, and what a call that has moved nothing returns after it.
    std::pair<Nanos, long> timeout() {
        if (file_.kind == FileKind::socket) {
            const auto time = file_.socket_option<timeval>(transfer_.sends ? SO_SNDTIMEO : SO_RCVTIMEO);
            const bool goes_on =
                cut_.call.number == SYS_connect && process_.read_value<sa_family_t>(cut_.call.arguments[1]) != AF_UNIX;
            return {std::min<Nanos>(time.tv_sec, INT_MAX) * second + time.tv_usec * microsecond,
                    goes_on ? -EINPROGRESS : -EAGAIN};
        }
        // With a least number of bytes, a terminal's timer runs only between them.
        if (file_.kind != FileKind::terminal || transfer_.sends || (done_ == 0 && terminal_setting(VMIN) > 0))
            return {};
        return {static_cast<Nanos>(terminal_setting(VTIME)) * second / 10, 0};
    }

    pollfd entry(int events) const { return {static_cast<int>(file_.descriptor), static_cast<short>(events)}; }
    int direction() const { return transfer_.sends ? POLLOUT : POLLIN; }

    /// Goes on once the descriptor is ready, within the rest of its timeout. An error is reported for a second entry
    /// too, if there is one, and so ends the chain.
    void add_wait(std::uint64_t entries = 1) {
        const auto [length, result] = timeout();
        const Nanos left = cut_.time_left(length);
        // Past the end nothing is polled, as a local socket that is not connected is always ready.
        const SystemCall wait{SYS_poll,
                              {chain_.place(std::array{entry(direction()), entry(0)}),
                               length != 0 && left == 0 ? 0 : entries,
                               length == 0 ? everything : in_milliseconds(left)}};
        add_if_allowed({.call = wait, .goes_on_if = 1, .sum_at = chain_.place(0), .result_for_zero = result});
    }

    void add_check_for_error() {
        add_if_allowed(
            {.call = {SYS_poll, {chain_.place(entry(0)), 1, 0}}, .goes_on_if = 0, .sum_at = chain_.place(0)});
    }

    bool add_check_for_data() {
        const Address waiting = chain_.place(0);
        return add_if_allowed(
            {.call = {SYS_ioctl, {file_.descriptor, FIONREAD, waiting}}, .goes_on_if = 0, .ends_if_zero = waiting});
    }

    bool may_make(const SystemCall& call) {
        if (!seccomp_) seccomp_.emplace(cut_.thread);
        return seccomp_->allows(call);
    }

    /// For a step that the chain can do without.
    bool add_if_allowed(const CallChain::Step& step) {
        const bool is_allowed = may_make(step.call);
        if (is_allowed) chain_.add(step);
        return is_allowed;
    }

    bool is_socket_full() {
        const auto memory = file_.socket_option<std::array<std::uint32_t, SK_MEMINFO_VARS>>(SO_MEMINFO);
        return std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]) >= memory[SK_MEMINFO_SNDBUF];
    }

    /// A call that has moved nothing differs from one that has: a handler may restart it, and it takes the socket's
    /// error or raises SIGPIPE. So it is made only when it can move something, and poll does the waiting.
    void add_wait_for_first_move() {
        const bool is_socket = file_.kind == FileKind::socket;
        if (is_socket && transfer_.sends) return is_socket_full() ? add_wait(2) : add_check_for_error();
        // poll would wait for the whole of a low-water mark or of VMIN again.
        const bool polls_right = is_socket ? file_.socket_option<int>(SO_RCVLOWAT) <= 1 : transfer_.sends;
        const bool blocks = is_socket || file_.kind == FileKind::pipe || file_.kind == FileKind::terminal;
        if (!blocks || (!polls_right && timeout().first == 0)) return;
        add_wait();
        if (is_socket && transfer_.form != Form::messages) add_check_for_data();
    }

    void add_move(const CallChain::Step& step) {
        // The filters have just allowed the program's own call.
        if (step.call.number != cut_.call.number && !may_make(step.call)) lacks_a_move_ = true;
        if (chain_.empty())
            add_wait_for_first_move();
        else if (file_.kind == FileKind::socket && transfer_.sends)
            add_check_for_error();
        chain_.add(step);
    }

    /// A read that has reached its low-water mark takes whatever else has come.
    void add_rest_of_buffer(SystemCall rest, std::uint64_t end) {
        auto& [descriptor, address, size, flags, peer, peer_size] = rest.arguments;
        const std::uint64_t spare = size - std::min(size, end);
        address += done_;
        size -= spare + done_;
        if (transfer_.message_flags) {
            peer = 0;
            peer_size = 0;
        }
        add_move({rest, static_cast<long>(size)});
        if (spare > 0 && file_.kind == FileKind::socket && !transfer_.sends && add_check_for_data())
            add_if_allowed({{SYS_recvfrom, {descriptor, address + size, spare, flags_ | MSG_DONTWAIT}}});
    }

    /// Up to `end` bytes or messages in all.
    void add_moves(std::uint64_t end) {
        SystemCall rest = cut_.call;
        auto& arguments = rest.arguments;
        if (flags_ & MSG_PEEK) {
            // It has taken nothing away, and starts again.
            chain_.forget_result();
            return add_move({rest});
        }
        if (transfer_.message_flags) arguments[*transfer_.message_flags] &= ~std::uint64_t{MSG_FASTOPEN};
        if (transfer_.message_flags && transfer_.sends) arguments[*transfer_.message_flags] |= MSG_NOSIGNAL;
        switch (transfer_.form) {
        case Form::buffer: return add_rest_of_buffer(rest, end);
        case Form::vector:
            add_parts(arguments[1], arguments[2], done_, end, 0, [&](Address parts, std::size_t count) {
                arguments[1] = parts;
                arguments[2] = count;
                return rest;
            });
            return;
        case Form::message: return add_rest_of_message(rest, arguments[1], done_, end, 0);
        case Form::messages: return add_rest_of_messages(rest);
        case Form::count: return add_rest_of_copy(rest, end);
        case Form::none: return;
        }
    }

    /// The rest of a vector of buffers goes in two calls, so that little is put on the thread's stack: what is left of
    /// the buffer in hand, and those after it.
    void add_parts(Address vector, std::uint64_t count, std::uint64_t done, std::uint64_t end, Address sum_at,
                   const std::function<SystemCall(Address, std::size_t)>& call_for) {
        std::vector<iovec> parts(std::min<std::uint32_t>(static_cast<std::uint32_t>(count), IOV_MAX));
        const std::span bytes(reinterpret_cast<std::uint8_t*>(parts.data()), parts.size() * sizeof(iovec));
        if (process_.read(vector, bytes) != bytes.size()) return;
        std::size_t next = 0;
        std::uint64_t passed = 0;
        for (; next < parts.size() && passed <= done; ++next) passed += parts[next].iov_len;
        if (passed <= done) return;

        const iovec& whole = parts[next - 1];
        const iovec part{static_cast<char*>(whole.iov_base) + (whole.iov_len - (passed - done)),
                         std::min(passed, end) - done};
        add_move({call_for(chain_.place(part), 1), static_cast<long>(part.iov_len), sum_at});
        std::uint64_t later = 0;
        for (const iovec& one : std::span(parts).subspan(next)) later += one.iov_len;
        if (later > 0 && passed < end && passed + later <= largest_transfer)
            add_move({call_for(vector + next * sizeof(iovec), parts.size() - next), static_cast<long>(later), sum_at});
    }

    void add_rest_of_message(SystemCall call, Address header, std::uint64_t done, std::uint64_t end, Address sum_at) {
        const auto message = process_.read_value<msghdr>(header);
        // A second call could not receive descriptors. Those to be sent have gone with the first part.
        if (!message || (!transfer_.sends && message->msg_control)) return;
        add_parts(address_in(message->msg_iov), message->msg_iovlen, done, end, sum_at,
                  [&](Address parts, std::size_t count) {
                      call.arguments[1] =
                          chain_.place(msghdr{.msg_iov = reinterpret_cast<iovec*>(parts), .msg_iovlen = count});
                      return call;
                  });
    }

    void add_rest_of_messages(SystemCall rest) {
        auto& arguments = rest.arguments;
        const Address last = arguments[1] + (done_ - 1) * sizeof(mmsghdr);
        const Address length = last + offsetof(mmsghdr, msg_len);
        if (const auto sent = transfer_.sends ? process_.read_value<unsigned>(length) : std::nullopt)
            add_rest_of_message({SYS_sendmsg, {arguments[0], 0, arguments[3]}}, last, *sent, largest_transfer, length);
        const std::uint64_t count =
            std::min<std::uint32_t>(static_cast<std::uint32_t>(arguments[2]), transfer_.sends ? IOV_MAX : UINT_MAX);
        arguments[1] = last + sizeof(mmsghdr);
        arguments[2] = count - done_;
        if (done_ < count) add_move({rest});
    }

    void add_rest_of_copy(SystemCall rest, std::uint64_t end) {
        std::uint64_t& size = rest.arguments[transfer_.size];
        size = std::min(size, end) - done_;
        // Once it has moved something, splice does not wait for its pipe.
        if (rest.number == SYS_splice) rest.arguments[5] |= SPLICE_F_NONBLOCK;
        add_move({rest});
    }

    CallChain& chain_;
    const InterruptedCall& cut_;
    const Process& process_;
    const Transfer& transfer_;
    RemoteFile file_;
    std::uint64_t flags_;
    std::uint64_t done_;
    std::optional<Seccomp> seccomp_;
    bool lacks_a_move_ = false; ///< the filters forbid one, so the call stays short
};

} // namespace

void add_rest_of_transfer(CallChain& chain, const InterruptedCall& cut, const Transfer& transfer) {
    constexpr Transfer splice_from_socket{false, Form::none};
    const bool receives =
        cut.call.number == SYS_splice && file_kind(cut.thread.tid, cut.call.arguments[0]) == FileKind::socket;
    RestOfTransfer(chain, cut, receives ? splice_from_socket : transfer).add_steps();
}

} // namespace pleat

#include "platforms/m68020/host/guest.hpp"

#include <algorithm>
#include <climits>
#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

// Error numbers, signal numbers and most flags are the same on m68k as on the host.
namespace pleat::m68020 {
namespace {

namespace call {
enum : u32 {
    exit = 1,
    read = 3,
    write = 4,
    open = 5,
    close = 6,
    unlink = 10,
    getpid = 20,
    kill = 37,
    brk = 45,
    ioctl = 54,
    munmap = 91,
    sysinfo = 116,
    cacheflush = 123,
    mprotect = 125,
    llseek = 140,
    writev = 146,
    rt_sigreturn = 173,
    rt_sigaction = 174,
    rt_sigprocmask = 175,
    mmap2 = 192,
    gettid = 221,
    futex = 235,
    exit_group = 247,
    set_tid_address = 253,
    clock_nanosleep = 262,
    tgkill = 265,
    openat = 288,
    getrandom = 352,
    statx = 379,
    clock_gettime64 = 403,
    clock_nanosleep_time64 = 407,
};
} // namespace call

/// How long a call waits before the counts get their turn on the line.
constexpr Nanos moment = 50 * millisecond;
constexpr std::size_t most_files = 256;
constexpr u32 largest_read = 1 << 16;

/// A signal frame holds the return address, the handler's three arguments, the code that returns, a siginfo_t and a
/// ucontext_t. These count longs.
constexpr u32 code_at = 4, information_at = 6, context_at = information_at + 32, registers_at = context_at + 6;
constexpr u32 frame_longs = context_at + 163;

template <class Result>
Result checked(Result result) {
    if (result < 0) throw Errno{errno};
    return result;
}

u32 high(std::uint64_t value) { return static_cast<u32>(value >> 32); }
u32 low(std::uint64_t value) { return static_cast<u32>(value); }

bool is_ready(int descriptor, short events) {
    pollfd watched{descriptor, events, 0};
    return poll(&watched, 1, moment / millisecond) > 0;
}

int signal_for(u32 number) {
    constexpr u32 bus_error = 2, address_error = 3, first_of_fpu = 48, last_of_fpu = 54;
    if (number == bus_error) return SIGSEGV;
    if (number == address_error) return SIGBUS;
    if (number == vector::trap15) return SIGTRAP;
    const bool arithmetic = number >= vector::zero_divide && number <= vector::trapv;
    return arithmetic || (number >= first_of_fpu && number <= last_of_fpu) ? SIGFPE : SIGILL;
}

} // namespace

Guest::Guest(Agent& agent, GuestMemory memory, std::initializer_list<int> standard_files)
    : agent_(agent), memory_(std::move(memory)) {
    for (const int descriptor : standard_files) files_.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

bool Guest::serve(u32 number, Registers registers) {
    try {
        if (number == vector::trap0)
            system_call(registers);
        else
            deliver(signal_for(number), true, registers);
    } catch (const MustWait&) {
        return false;
    }
    written_ = 0;
    wake_time_ = 0;
    const auto pending = std::exchange(pending_signal_, 0);
    if (pending != 0) deliver(pending, false, registers);
    if (!ending_) agent_.resume(registers);
    return true;
}

void Guest::system_call(Registers& registers) {
    u32* const values = registers.value;
    try {
        if (values[0] == call::rt_sigreturn) {
            const u32 frame = values[Registers::sp] - 4;
            std::ranges::copy(memory_.read_longs(frame + 4 * registers_at, Registers::count), values);
        } else {
            values[0] = file_call(values[0], values + 1);
        }
    } catch (const Errno& failure) {
        values[0] = -failure.number;
    }
}

u32 Guest::file_call(u32 number, const u32* arguments) {
    constexpr u32 get_terminal_modes = 0x5401, terminal_modes_size = 36;
    switch (number) {
    case call::open: return open(AT_FDCWD, arguments[0], arguments[1], arguments[2]);
    case call::openat: return open(arguments[0], arguments[1], arguments[2], arguments[3]);
    case call::close:
        file(arguments[0]);
        files_[arguments[0]] = Descriptor();
        return 0;
    case call::unlink: return checked(::unlink(memory_.read_text(arguments[0]).c_str()));
    case call::read: return read(arguments[0], arguments[1], arguments[2]);
    case call::write: return write(arguments[0], {arguments + 1, 2});
    case call::writev:
        if (arguments[2] > IOV_MAX) throw Errno{EINVAL};
        return write(arguments[0], memory_.read_longs(arguments[1], 2 * arguments[2]));
    case call::llseek: {
        const auto offset = static_cast<off_t>(std::uint64_t{arguments[1]} << 32 | arguments[2]);
        const off_t place = checked(lseek(file(arguments[0]), offset, static_cast<int>(arguments[4])));
        memory_.write(arguments[3], big_endian({high(place), low(place)}));
        return 0;
    }
    case call::statx: return describe_file(arguments);
    case call::ioctl: // enough for isatty
        if (arguments[1] != get_terminal_modes || isatty(file(arguments[0])) == 0) throw Errno{ENOTTY};
        memory_.write(arguments[2], std::string(terminal_modes_size, 0));
        return 0;
    default: return process_call(number, arguments);
    }
}

u32 Guest::process_call(u32 number, const u32* arguments) {
    switch (number) {
    case call::exit:
    case call::exit_group: ending_ = {static_cast<u8>(arguments[0])}; return 0;
    case call::getpid:
    case call::gettid:
    case call::set_tid_address: return pid;
    case call::brk: return memory_.set_break(arguments[0]);
    case call::mmap2:
        if ((arguments[3] & (MAP_ANONYMOUS | MAP_FIXED)) != MAP_ANONYMOUS) throw Errno{ENODEV};
        return memory_.map(arguments[1]);
    case call::munmap: memory_.unmap(arguments[0], arguments[1]); return 0;
    case call::cacheflush: // the agent does it as it resumes
    case call::futex:      // with one thread, there is nobody to wake
    case call::mprotect: return 0;
    case call::sysinfo: // the total and the free memory, in units of one byte
        memory_.write(arguments[0],
                      big_endian({0, 0, 0, 0, memory_.size(), memory_.size(), 0, 0, 0, 0, 0, 0, 0, 1, 0, 0}));
        return 0;
    case call::getrandom: {
        std::string bytes(std::min(arguments[1], max_block), 0);
        bytes.resize(checked(getrandom(bytes.data(), bytes.size(), 0)));
        memory_.write(arguments[0], bytes);
        return static_cast<u32>(bytes.size());
    }
    case call::clock_gettime64: {
        const Nanos time = read_clock(arguments[0]);
        memory_.write(arguments[1], big_endian({high(time / second), low(time / second), 0, low(time % second)}));
        return 0;
    }
    case call::clock_nanosleep:
    case call::clock_nanosleep_time64: sleep(arguments, number == call::clock_nanosleep_time64); return 0;
    case call::rt_sigaction: return set_signal_action(arguments[0], arguments[1], arguments[2]);
    case call::rt_sigprocmask: // only the program itself causes signals, so none is ever held back
        if (arguments[2] != 0) memory_.write(arguments[2], big_endian({0, 0}));
        return 0;
    case call::kill:
    case call::tgkill: {
        const u32 signal = arguments[number == call::kill ? 1 : 2];
        if (arguments[0] != pid) throw Errno{ESRCH};
        if (signal >= NSIG) throw Errno{EINVAL};
        pending_signal_ = static_cast<int>(signal);
        return 0;
    }
    default: throw Errno{ENOSYS};
    }
}

int Guest::file(u32 descriptor) const {
    if (descriptor >= files_.size() || !files_[descriptor]) throw Errno{EBADF};
    return files_[descriptor].get();
}

int Guest::directory(u32 descriptor) const {
    return static_cast<int>(descriptor) == AT_FDCWD ? AT_FDCWD : file(descriptor);
}

u32 Guest::open(u32 from, u32 path, u32 flags, u32 mode) {
    constexpr u32 same_flags = O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND;
    constexpr u32 directory_flag = 040000, no_follow_flag = 0100000;
    const auto unused = std::ranges::find_if(files_, [](const Descriptor& open) { return !open; }) - files_.begin();
    if (static_cast<std::size_t>(unused) == most_files) throw Errno{EMFILE};
    const int host_flags = static_cast<int>(flags & same_flags) | ((flags & directory_flag) != 0 ? O_DIRECTORY : 0) |
                           ((flags & no_follow_flag) != 0 ? O_NOFOLLOW : 0) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    Descriptor opened(checked(openat(directory(from), memory_.read_text(path).c_str(), host_flags, mode)));
    files_.resize(std::max<std::size_t>(files_.size(), unused + 1));
    files_[unused] = std::move(opened);
    return static_cast<u32>(unused);
}

u32 Guest::read(u32 descriptor, u32 address, u32 size) {
    std::string bytes(std::min(size, largest_read), 0);
    memory_.require(address, static_cast<u32>(bytes.size()));
    if (!is_ready(file(descriptor), POLLIN)) throw MustWait{};
    bytes.resize(checked(::read(file(descriptor), bytes.data(), bytes.size())));
    memory_.write(address, bytes);
    return static_cast<u32>(bytes.size());
}

/// `pieces` holds an address and a size for each.
u32 Guest::write(u32 descriptor, std::span<const u32> pieces) {
    const Nanos deadline = now() + moment;
    for (u32 start = 0; !pieces.empty(); start += pieces[1], pieces = pieces.subspan(2)) {
        while (written_ - start < pieces[1]) {
            if (now() > deadline || !is_ready(file(descriptor), POLLOUT)) throw MustWait{};
            const u32 done = written_ - start;
            const std::string bytes = memory_.read(pieces[0] + done, std::min<u32>(pieces[1] - done, PIPE_BUF));
            const ssize_t size = ::write(file(descriptor), bytes.data(), bytes.size());
            if (size < 0 && errno == EPIPE) pending_signal_ = SIGPIPE;
            if (size < 0 && written_ > 0) return written_;
            written_ += static_cast<u32>(checked(size));
        }
    }
    return written_;
}

u32 Guest::describe_file(const u32* arguments) {
    struct stat status {};
    const int flags = static_cast<int>(arguments[2] & (AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
    checked(fstatat(directory(arguments[0]), memory_.read_text(arguments[1]).c_str(), &status, flags));
    // The longs of a struct statx.
    std::vector<u32> longs(sizeof(struct statx) / 4);
    longs[0] = STATX_TYPE | STATX_MODE | STATX_SIZE;
    longs[1] = low(status.st_blksize);
    longs[7] = status.st_mode << 16;
    longs[10] = high(status.st_size);
    longs[11] = low(status.st_size);
    memory_.write(arguments[4], big_endian(longs));
    return 0;
}

/// The program has the processor to itself, so every clock but the calendar counts from its start.
Nanos Guest::read_clock(u32 clock) const {
    if (clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE) return now() - started_;
    timespec time{};
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * second + time.tv_nsec;
}

void Guest::sleep(const u32* arguments, bool wide) {
    if (arguments[1] != 0) throw Errno{EINVAL};
    if (wake_time_ == 0) {
        const std::vector<u32> time = memory_.read_longs(arguments[2], wide ? 4 : 2);
        wake_time_ = now() + time[wide ? 1 : 0] * second + time.back();
    }
    const Nanos left = std::max<Nanos>(wake_time_ - now(), 0);
    usleep(static_cast<useconds_t>(std::min(left, moment) / microsecond));
    if (left > moment) throw MustWait{};
}

/// An action is the handler, the flags, the restorer and two longs of mask.
u32 Guest::set_signal_action(u32 signal, u32 action, u32 earlier) {
    constexpr u32 action_longs = 5;
    if (signal == 0 || signal >= NSIG || signal == SIGKILL) throw Errno{EINVAL};
    std::vector<u32>& kept = signal_actions_.try_emplace(signal, action_longs).first->second;
    const std::string before = big_endian(kept);
    if (action != 0) kept = memory_.read_longs(action, action_longs);
    if (earlier != 0) memory_.write(earlier, before);
    return 0;
}

void Guest::deliver(int signal, bool fault, Registers& registers) {
    constexpr u32 by_default = 0, ignore = 1;
    const auto action = signal_actions_.find(signal);
    const u32 handler = action == signal_actions_.end() ? by_default : action->second[0];
    const bool harmless = signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH;
    if (!fault && (handler == ignore || (handler == by_default && harmless))) return;
    const Ending death{128 + signal, signal, registers.value[Registers::pc]};
    if (handler == by_default || handler == ignore) {
        ending_ = death;
        return;
    }
    if ((action->second[1] & SA_RESETHAND) != 0) action->second[0] = by_default;

    const u32 address = (registers.value[Registers::sp] - 4 * frame_longs) & ~3U;
    constexpr u32 move_long_to_d0 = 0x203c, trap_0 = 0x4e40;
    std::vector<u32> frame{address + 4 * code_at,
                           low(signal),
                           address + 4 * information_at,
                           address + 4 * context_at,
                           move_long_to_d0 << 16,
                           call::rt_sigreturn << 16 | trap_0,
                           low(signal)};
    frame.resize(frame_longs);
    std::ranges::copy(registers.value, frame.begin() + registers_at);
    try {
        memory_.write(address, big_endian(frame));
    } catch (const Errno&) {
        ending_ = death;
    }
    registers.value[Registers::sp] = address;
    registers.value[Registers::pc] = handler;
    handlers_entered.push_back(handler);
}

} // namespace pleat::m68020

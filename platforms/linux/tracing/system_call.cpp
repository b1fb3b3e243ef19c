#include "platforms/linux/tracing/system_call.hpp"

#include <charconv>
#include <sys/syscall.h>

namespace pleat {

std::optional<BlockedThread> BlockedThread::parse(std::string_view line) {
    BlockedThread blocked;
    auto [next, error] = std::from_chars(line.begin(), line.end(), blocked.call.number);
    if (error != std::errc()) return std::nullopt;
    std::array<std::uint64_t, 8> words{};
    std::size_t count = 0;
    constexpr std::string_view separator = " 0x";
    for (; count < words.size() && std::string_view(next, line.end()).starts_with(separator); ++count)
        next = std::from_chars(next + separator.size(), line.end(), words[count], 16).ptr;
    if (count < 2 || words[count - 1] == 0) return std::nullopt;
    std::copy_n(words.begin(), count - 2, blocked.call.arguments.begin());
    blocked.sp = words[count - 2];
    blocked.pc = words[count - 1];
    return blocked;
}

bool restarts_call(const Registers& registers) {
    const long result = registers.result();
    return registers.system_call().number >= 0 &&
           (result == restart_always || result == restart_if_asked || result == restart_unless_handled ||
            result == restart_from_saved_state);
}

Registers as_resumed(Registers registers) {
    if (!restarts_call(registers)) return registers;
    SystemCall call = registers.system_call();
    if (registers.result() == restart_from_saved_state) call.number = SYS_restart_syscall;
    registers.set_next_system_call(call);
    registers.set_pc(registers.pc() - arch::system_call_size);
    return registers;
}

bool restart_after_eintr(Registers& registers) {
    // The descriptor is gone whatever close returns.
    const long call = registers.system_call().number;
    if (call < 0 || call == SYS_close || registers.result() != -EINTR) return false;
    registers.set_result(restart_unless_handled);
    return true;
}

} // namespace pleat

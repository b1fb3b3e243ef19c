#include "platforms/linux/stepping/fallback_handler.hpp"

#include "common/error.hpp"
#include "platforms/arch/signals.hpp"
#include "platforms/linux/stepping/trap_signal.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr std::uint64_t has_restorer = 0x04000000;
constexpr Address default_action = 0, ignore_action = 1;
/// Our handler has both flags. The kernel leaves the flags when it resets a handler, and a program that asks for the
/// default action has no use for them. So a default action with both stands for our handler.
constexpr std::uint64_t our_flags = SA_SIGINFO | SA_NODEFER;

/// Each holds the handler, the program's action, the address of the handler's word, and the restorer.
constexpr Address wrapper_size = 256, restorer_offset = 240;
constexpr std::size_t most_wrappers = 64;
constexpr Address word_offset = 64; ///< in the scratch page, after an action

} // namespace

Address map_in_program(RemoteSyscalls& remote, std::size_t size, int protection) {
    const long start =
        remote.call(SYS_mmap, {0, size, static_cast<Address>(protection), MAP_PRIVATE | MAP_ANONYMOUS, ~Address{0}, 0});
    if (start < 0) fail("it cannot map memory: {}", std::strerror(static_cast<int>(-start)));
    return static_cast<Address>(start);
}

bool FallbackHandler::contains(Address address) const { return address - wrappers_ < wrapped_.size() * wrapper_size; }

SignalAction FallbackHandler::action_of(RemoteSyscalls& remote, const Process& process, int signal) const {
    if (remote.call(SYS_rt_sigaction, {static_cast<Address>(signal), 0, scratch_, sizeof(SignalSet)}) != 0)
        fail("it may not handle signals");
    SignalAction action;
    process.read(scratch_, {reinterpret_cast<std::uint8_t*>(&action), sizeof action});
    return action;
}

void FallbackHandler::set_action(RemoteSyscalls& remote, const Process& process, int signal,
                                 const SignalAction& action) const {
    process.write(scratch_, bytes_of(action));
    if (remote.call(SYS_rt_sigaction, {static_cast<Address>(signal), scratch_, 0, sizeof(SignalSet)}) != 0)
        fail("it may not handle signals");
}

Address FallbackHandler::wrapper_for(const Process& process, const SignalAction& own) {
    const auto known = std::ranges::find(wrapped_, own.handler, &SignalAction::handler);
    const Address wrapper = wrappers_ + static_cast<Address>(known - wrapped_.begin()) * wrapper_size;
    if (known != wrapped_.end()) return wrapper;
    if (wrapped_.size() == most_wrappers) fail("it has had more than {} handlers for SIGTRAP", most_wrappers);
    const arch::Code& handler = arch::fallback_handler_code();
    process.write(wrapper, arch::code_bytes(handler));
    process.write(wrapper + handler.size(), bytes_of(std::pair(own, scratch_ + word_offset)));
    process.write(wrapper + restorer_offset, arch::code_bytes(arch::signal_return_code()));
    wrapped_.push_back(own);
    return wrapper;
}

SignalAction FallbackHandler::unwrapped(const SignalAction& current) const {
    if (current.handler == default_action && (current.flags & our_flags) == our_flags) return latest_;
    if (!contains(current.handler)) return current;
    const SignalAction& own = wrapped_[(current.handler - wrappers_) / wrapper_size];
    return own.handler == latest_.handler ? latest_ : own;
}

void FallbackHandler::wrap(RemoteSyscalls& remote, const Process& process, const SignalAction& own) {
    latest_ = own;
    const Address wrapper = wrapper_for(process, own);
    SignalAction ours = own;
    if (own.handler <= ignore_action) ours = {0, SA_RESTART | SA_ONSTACK | has_restorer, wrapper + restorer_offset, 0};
    ours.handler = wrapper;
    ours.flags = (ours.flags | our_flags) & ~std::uint64_t{SA_RESETHAND};
    ours.mask &= ~signal_bit(SIGTRAP);
    set_action(remote, process, SIGTRAP, ours);
}

void FallbackHandler::install(RemoteSyscalls& remote, const Process& process) {
    const bool first = wrappers_ == 0;
    if (first) {
        scratch_ = map_in_program(remote, PAGE_SIZE, PROT_READ | PROT_WRITE);
        wrappers_ = map_in_program(remote, most_wrappers * wrapper_size, PROT_READ | PROT_EXEC);
        // A child made by vfork goes back to the default, and must find its wrapper in the parent's memory.
        wrapper_for(process, {});
    }
    const SignalAction current = action_of(remote, process, SIGTRAP);
    if (const SignalAction own = unwrapped(current); !contains(current.handler)) {
        seen_by_program_ |= !first && own == current;
        wrap(remote, process, own);
    }

    const std::string status = proc_text(process.any_thread(), "status");
    for (int signal = 1; signal < NSIG; ++signal) {
        if (signal == SIGTRAP || !in_signal_set(status, "SigCgt", signal)) continue;
        SignalAction action = action_of(remote, process, signal);
        if ((action.mask & signal_bit(SIGTRAP)) == 0) continue;
        unmasked_[signal] = action;
        action.mask &= ~signal_bit(SIGTRAP);
        set_action(remote, process, signal, action);
    }
}

void FallbackHandler::remove(RemoteSyscalls& remote, const Process& process) {
    if (wrappers_ == 0) return;
    for (const auto& [signal, former] : unmasked_) {
        SignalAction action = action_of(remote, process, signal);
        action.mask |= signal_bit(SIGTRAP);
        if (action == former) set_action(remote, process, signal, former);
    }
    const SignalAction current = action_of(remote, process, SIGTRAP);
    const SignalAction own = unwrapped(current);
    if (own != current) set_action(remote, process, SIGTRAP, own);
    // A program that has set a handler may have kept ours to pass signals on to.
    if (!seen_by_program_ && own != current && !process.shares_memory) {
        remote.call(SYS_munmap, {wrappers_, most_wrappers * wrapper_size});
        remote.call(SYS_munmap, {scratch_, PAGE_SIZE});
    }
    *this = {};
}

} // namespace pleat

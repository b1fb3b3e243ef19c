#include "platforms/linux/tracing/blocking_calls.hpp"
#include "platforms/linux/tracing/interrupted_call.hpp"
#include "platforms/linux/tracing/seccomp.hpp"
#include "platforms/linux/tracing/spare_code.hpp"

#include <catch2/catch.hpp>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

using namespace pleat;

namespace {

Registers after_call(const SystemCall& call, long result) {
    constexpr Address place = 0x401000, user_code_segment = 0x33;
    Registers registers{};
    registers.set_system_call_number(call.number);
    registers.set_system_call_arguments(call.arguments);
    registers.set_result(result);
    registers.set_pc_after_system_call(place);
    registers.native.cs = user_code_segment;
    return registers;
}

} // namespace

TEST_CASE("a blocked thread's line in /proc gives its call and its position") {
    const auto reading =
        BlockedThread::parse("0 0x7 0x7f82b4398ea0 0x10000 0x1 0x2 0x3 0x7f82b4398e60 0x7f82b44a52ec\n");
    REQUIRE(reading);
    CHECK(reading->call.number == SYS_read);
    CHECK(reading->call.arguments == SystemCall::Arguments{7, 0x7f82b4398ea0, 0x10000, 1, 2, 3});
    CHECK(reading->sp == 0x7f82b4398e60);
    CHECK(reading->pc == 0x7f82b44a52ec);

    const auto faulting = BlockedThread::parse("-1 0x7ffc1000 0x401000\n");
    REQUIRE(faulting);
    CHECK(faulting->call.number == -1);
    CHECK(faulting->pc == 0x401000);
    CHECK_FALSE(BlockedThread::parse("running\n"));
    CHECK_FALSE(BlockedThread::parse("-1 0x0 0x0\n"));
}

TEST_CASE("a call needs a repair only if it may have been cut short") {
    const Process process;
    const auto needs_repair = [&](const SystemCall& call, long result) {
        return may_need_repair(process, after_call(call, result));
    };
    CHECK(needs_repair({SYS_write, {1, 0x1000, 100}}, 60));
    CHECK_FALSE(needs_repair({SYS_write, {1, 0x1000, 100}}, 100));
    CHECK_FALSE(needs_repair({SYS_write, {1, 0x1000, 100}}, -EPIPE));
    CHECK(needs_repair({SYS_sendfile, {1, 2, 0, 100}}, 60));
    CHECK_FALSE(needs_repair({SYS_read, {0, 0x1000, 100}}, 0));
    CHECK(needs_repair({SYS_epoll_wait, {3, 0x1000, 1, 500}}, -EINTR));
    CHECK_FALSE(needs_repair({SYS_epoll_wait, {3, 0x1000, 8, 500}}, 1));
    CHECK_FALSE(needs_repair({SYS_wait4}, restart_if_asked));
    CHECK_FALSE(needs_repair({SYS_clock_nanosleep, {CLOCK_MONOTONIC, TIMER_ABSTIME, 0x1000}}, restart_unless_handled));
}

TEST_CASE("what a call waits for can depend on its arguments") {
    using enum WaitKind;
    constexpr Address pointer = 0x7f00'0000'1000;
    CHECK(wait_kind({SYS_read, {0, pointer, 100}}) == io);
    CHECK(wait_kind({SYS_fsync, {3}}) == io);
    CHECK(wait_kind({SYS_futex, {pointer, FUTEX_WAIT_PRIVATE}}) == lock);
    CHECK(wait_kind({SYS_munmap}) == memory_map);
    CHECK(wait_kind({SYS_wait4}) == idle);
    CHECK(wait_kind({SYS_fcntl, {3, F_SETLKW}}) == lock);
    CHECK(wait_kind({SYS_fcntl, {3, F_SETFL}}) == io);
    CHECK(wait_kind({SYS_poll, {pointer, 2, 500}}) == descriptors);
    CHECK(wait_kind({SYS_poll, {0, 0, 500}}) == idle);
    CHECK(wait_kind({SYS_select, {4, pointer}}) == descriptors);
    CHECK(wait_kind({SYS_select, {4, 0, 0, 0, pointer}}) == idle);
}

TEST_CASE("a restarted call is known by the arguments that it has kept") {
    constexpr Address pointer = 0x7f00'0000'1000;
    for (const SystemCall& call :
         {SystemCall{SYS_futex, {pointer, FUTEX_WAIT_PRIVATE}}, SystemCall{SYS_poll, {pointer, 2, 500}},
          SystemCall{SYS_nanosleep, {pointer, pointer}},
          SystemCall{SYS_clock_nanosleep, {CLOCK_MONOTONIC, 0, pointer}}})
        CHECK(wait_kind({SYS_restart_syscall, call.arguments}) == wait_kind(call));
}

TEST_CASE("a call that the table lacks, or that cannot be restarted, is not repaired") {
    const Thread thread;
    CHECK(can_be_repaired(thread, {SYS_futex, {0x1000, FUTEX_LOCK_PI}}));
    CHECK(can_be_repaired(thread, {SYS_epoll_wait, {3, 0x1000, 1, 500}}));
    CHECK_FALSE(can_be_repaired(thread, {SYS_fallocate}));
    CHECK_FALSE(can_be_repaired(thread, {SYS_vfork}));
}

TEST_CASE("close is never made again, since its descriptor is gone") {
    Registers closing = after_call({SYS_close, {3}}, -EINTR), waiting = after_call({SYS_semop}, -EINTR);
    CHECK_FALSE(restart_after_eintr(closing));
    CHECK(restart_after_eintr(waiting));
    CHECK(as_resumed(waiting).next_system_call().number == SYS_semop);
    CHECK(as_resumed(waiting).pc() == waiting.pc() - arch::system_call_size);
}

TEST_CASE("the code that continues calls fits into its spare bytes") {
    CHECK(arch::call_chain_code().size() <= SpareCode::chain_size);
}

TEST_CASE("a seccomp filter is asked about a call's number and arguments") {
    const std::vector<sock_filter> no_new_code{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, arch::seccomp_architecture, 0, 6),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 5, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 2),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
    };
    CHECK(filter_allows(no_new_code, {SYS_poll}));
    CHECK(filter_allows(no_new_code, {SYS_mmap, {0, 4096, PROT_READ}}));
    CHECK_FALSE(filter_allows(no_new_code, {SYS_mmap, {0, 4096, PROT_READ | PROT_EXEC}}));
    CHECK_FALSE(filter_allows(no_new_code, {SYS_openat}));
}

TEST_CASE("a filter that asks where a call is made allows nothing") {
    const std::vector<sock_filter> by_place{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, instruction_pointer)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK_FALSE(filter_allows(by_place, {SYS_poll}));
}

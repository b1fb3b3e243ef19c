// The si_code and si_status values were recorded from waitid, for children seized with the tracer's options.
#include "platforms/linux/tracing/ptrace.hpp"

#include <catch2/catch.hpp>
#include <sys/wait.h>

using namespace pleat;
using Kind = Stop::Kind;

namespace {

Stop decoded(int code, int status) {
    siginfo_t info{};
    info.si_pid = 4711;
    info.si_code = code;
    info.si_status = status;
    return decode_stop(info);
}

} // namespace

TEST_CASE("each ptrace event has its kind") {
    const auto [event, status, kind] = GENERATE(table<const char*, int, Kind>({
        {"fork", 0x105, Kind::clone},
        {"vfork", 0x205, Kind::clone},
        {"pthread_create", 0x305, Kind::clone},
        {"exec", 0x405, Kind::exec},
        {"exit", 0x605, Kind::exiting},
        {"system call", 0x85, Kind::system_call},
        {"PTRACE_INTERRUPT, or SIGCONT after PTRACE_LISTEN", 0x8005, Kind::trap},
        {"group stop by SIGSTOP", 0x8013, Kind::group_stop},
        {"group stop by SIGTSTP", 0x8014, Kind::group_stop},
    }));
    INFO(event);
    const Stop stop = decoded(CLD_TRAPPED, status);
    CHECK(stop.kind == kind);
    CHECK(stop.tid == 4711);
}

TEST_CASE("a signal on its way is no event, even if it is SIGTRAP or SIGSTOP") {
    const auto [status, signal] =
        GENERATE(table<int, int>({{0x5, SIGTRAP}, {0xf, SIGTERM}, {0x13, SIGSTOP}, {0x40, 64}}));
    const Stop stop = decoded(CLD_TRAPPED, status);
    CHECK(stop.kind == Kind::signal);
    CHECK(stop.number == signal);
}

TEST_CASE("an exit status that reads like a system call's stop is an exit") {
    const Stop stop = decoded(CLD_EXITED, 0x85);
    CHECK(stop.kind == Kind::ended);
    CHECK(WIFEXITED(stop.number));
    CHECK(WEXITSTATUS(stop.number) == 133);
}

TEST_CASE("a death by a signal keeps the signal") {
    const Stop stop = decoded(CLD_KILLED, 0xf);
    CHECK(stop.kind == Kind::ended);
    CHECK(WIFSIGNALED(stop.number));
    CHECK(WTERMSIG(stop.number) == SIGTERM);
}

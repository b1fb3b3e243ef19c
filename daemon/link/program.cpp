#include "daemon/link/program.hpp"

#include "common/error.hpp"

#include <fcntl.h>
#include <poll.h>
#include <tuple>

namespace pleat::link {

namespace {

/// Returns the end for writing.
Descriptor make_pipe(Descriptor& read_end) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
    read_end = Descriptor(ends[0]);
    return Descriptor(ends[1]);
}

/// However this process ends, the program must not get SIGPIPE. A shell holds the pipes' read ends as its
/// descriptors 1 and 2, and starts to empty them when the returned descriptor is closed.
Descriptor start_drain(int output, int errors, const Inheritance& inheritance) {
    Descriptor watched;
    Descriptor trigger = make_pipe(watched);
    HeldChild({"/bin/sh", "-c", "read _; cat <&1 >/dev/null & exec cat <&2 >/dev/null"}, inheritance, 0, [&] {
        setsid();
        dup2(watched.get(), STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(errors, STDERR_FILENO);
    }).release();
    return trigger;
}

} // namespace

Program::Program(EventLoop& loop, Session& frontend, const link_launch& launch, const Inheritance& inheritance,
                 int tracer)
    : frontend_(frontend) {
    const auto words = wire::items(launch.command);
    if (words.empty()) fail("the frontend sent an empty command");
    auto& [output, errors] = outputs_;
    const Descriptor output_end = make_pipe(output.pipe);
    const Descriptor errors_end = make_pipe(errors.pipe);
    drain_trigger_ = start_drain(output.pipe.get(), errors.pipe.get(), inheritance);
    child_.emplace(std::vector<std::string>(words.begin(), words.end()), inheritance, tracer, [&] {
        setsid();
        // On a host without that folder, it starts where ssh put it.
        std::ignore = chdir(launch.directory);
        dup2(output_end.get(), STDOUT_FILENO);
        dup2(errors_end.get(), STDERR_FILENO);
    });
    for (Output& each : outputs_) {
        each.watch.emplace(loop, each.pipe.get());
        await(each);
    }
}

void Program::signal(int number) const { kill(-pid(), number); }

void Program::await(Output& output) {
    if (!output.watch || unwritten_ >= output_window || output.awaited) return;
    output.awaited = true;
    output.watch->when_readable([this, &output] {
        output.awaited = false;
        forward(output);
        await(output);
    });
}

std::size_t Program::forward(Output& output) {
    // The drain shares the pipe's flags and needs it to block, so ask first.
    pollfd ready{output.pipe.get(), POLLIN, 0};
    if (poll(&ready, 1, 0) != 1) return 0;
    std::array<char, LINK_MAX_BYTES> chunk;
    const ssize_t got = read(output.pipe.get(), chunk.data(), chunk.size());
    if (got == 0) output.watch.reset();
    const auto size = static_cast<std::size_t>(std::max<ssize_t>(got, 0));
    frontend_.send_bytes(output.stream, {chunk.data(), size});
    unwritten_ += size;
    return size;
}

void Program::written(std::size_t bytes) {
    unwritten_ -= std::min(bytes, unwritten_);
    for (Output& output : outputs_) await(output);
}

void Program::exited(int wait_status) {
    // All that it wrote is in the pipes by now, but its children may keep them full for ever.
    for (Output& output : outputs_)
        for (ssize_t left = fcntl(output.pipe.get(), F_GETPIPE_SZ); left > 0;) {
            const auto size = static_cast<ssize_t>(forward(output));
            left = size == 0 ? 0 : left - size;
        }
    frontend_.send({LINK_EXITED, {.status = shell_status(wait_status)}});
}

} // namespace pleat::link

// These take the place of the C library's functions, so that no input reaches a socket or starts a process.
#include "tests/fuzz/fuzzer.hpp"

#include <deque>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace {
std::deque<std::string> incoming;
std::string outgoing;
} // namespace

void pleat::fuzz::expect_to_receive(const Inputs& chunks) {
    incoming.assign(chunks.begin(), chunks.end());
    outgoing.clear();
}

const std::string& pleat::fuzz::bytes_sent() { return outgoing; }

ssize_t recv(int, void* room, size_t size, int) {
    if (incoming.empty()) return 0;
    const std::size_t given = incoming.front().copy(static_cast<char*>(room), size);
    if (incoming.front().erase(0, given).empty()) incoming.pop_front();
    return static_cast<ssize_t>(given);
}

ssize_t send(int, const void* bytes, size_t size, int) {
    outgoing.append(static_cast<const char*>(bytes), size);
    return static_cast<ssize_t>(size);
}

/// All input is there from the start, so nothing is worth waiting for.
int poll(pollfd* watched, nfds_t count, int) {
    const timespec no_time{};
    return std::max(ppoll(watched, count, &no_time, nullptr), 1);
}

pid_t fork() noexcept {
    errno = EPERM;
    return -1;
}

#include "common/link/adoption_server.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/wire/link_protocol.hpp"
#include "common/wire/local_socket.hpp"

#include <sys/prctl.h>

namespace pleat::link {

namespace {

/// Longer than it takes to find that the frontend cannot be reached, so that the true cause is told.
constexpr Nanos adoption_timeout = 30 * second;

std::string release_record(int pid, const std::string& problem) {
    return wire::encode<link_message>({LINK_RELEASE, {.release = {pid, wire::text(problem)}}});
}

} // namespace

AdoptionServer::AdoptionServer(EventLoop& loop, Descriptor listener, int tracer, std::function<void(int)> waiting)
    : loop_(loop), tracer_(tracer), waiting_(std::move(waiting)),
      acceptor_(loop, std::move(listener), std::bind_front(&AdoptionServer::admit, this)) {}

void AdoptionServer::admit(Descriptor socket) {
    const auto client = clients_.emplace(clients_.end());
    const auto received = [this, client](std::string_view frame) {
        const wire::Received<link_message> message(frame);
        if (message->kind != LINK_WAITING || client->pid != 0) fail("it sent a message out of turn");
        client->pid = message->link_message_u.waiting;
        waiting_(client->pid);
    };
    const auto closed = [this, client](const std::string&) { clients_.erase(client); };
    client->connection.emplace(loop_, std::move(socket), wire::Connection::Handlers{received, closed});
    client->connection->send(wire::encode<link_message>({LINK_TRACER, {.tracer = tracer_}}));
}

void AdoptionServer::release(int pid, const std::string& problem) {
    for (Client& client : clients_)
        if (client.pid == pid) client.connection->send(release_record(pid, problem));
}

void AdoptionServer::release_all(const std::string& problem) {
    acceptor_.take_waiting();
    for (Client& client : clients_) client.connection->send(release_record(client.pid, problem));
}

bool is_traced() {
    constexpr std::size_t largest = 1 << 20;
    return read_whole_file("/proc/self/status", largest).find("\nTracerPid:\t0\n") == std::string::npos;
}

void wait_to_be_adopted(Descriptor adoption_socket) {
    EventLoop loop;
    std::optional<wire::Connection> connection;
    std::string problem;
    const auto finish = [&](const std::string& outcome) {
        problem = outcome;
        connection.reset();
        loop.stop();
    };
    const auto received = [&](std::string_view frame) {
        const wire::Received<link_message> message(frame);
        if (message->kind == LINK_RELEASE) return finish(message->link_message_u.release.problem);
        if (message->kind != LINK_TRACER) fail("the daemon sent a message out of turn");
        // This fails, harmlessly, on a kernel without Yama.
        prctl(PR_SET_PTRACER, message->link_message_u.tracer);
        connection->send(wire::encode<link_message>({LINK_WAITING, {.waiting = getpid()}}));
    };
    const auto closed = [&](const std::string& reason) { finish(reason.empty() ? "the daemon has gone" : reason); };
    connection.emplace(loop, std::move(adoption_socket), wire::Connection::Handlers{received, closed});
    Timer deadline(loop);
    deadline.at(now() + adoption_timeout,
                [&] { finish(fmt::format("no answer within {} s", adoption_timeout / second)); });
    loop.run();
    if (!problem.empty()) throw Error(problem);
}

} // namespace pleat::link

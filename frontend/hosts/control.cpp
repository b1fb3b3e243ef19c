#include "frontend/hosts/control.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"
#include "common/wire/control_protocol.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/process/say.hpp"

namespace pleat {

namespace {

Descriptor connect_to(int run) {
    try {
        return wire::connect_locally(wire::control_socket_name(run));
    } catch (const Error&) {
        std::vector<std::string> runs;
        for (const int other : wire::runs_in_progress()) runs.push_back(std::to_string(other));
        fail("process {} is not a run of yours; {}", run, runs.empty() ? "you have none" : "try " + listed(runs, "or"));
    }
}

} // namespace

ControlServer::ControlServer(EventLoop& loop, Serve serve)
    : loop_(loop), serve_(std::move(serve)),
      acceptor_(loop, wire::listen_locally(wire::control_socket_name(getpid())),
                std::bind_front(&ControlServer::admit, this),
                [](const std::string& problem) { say("cannot answer another command: " + problem); }) {}

void ControlServer::admit(Descriptor socket) {
    const auto client = clients_.insert(clients_.end(), std::make_shared<std::optional<wire::Connection>>());
    const Reply reply = [gone_or_not = std::weak_ptr(*client)](const std::string& error, const std::string& output) {
        if (const auto connection = gone_or_not.lock())
            (*connection)->send(wire::encode(control_reply{wire::text(error), wire::text(output)}));
    };
    const auto received = [this, reply](std::string_view frame) {
        try {
            const wire::Received<control_request> request(frame);
            wire::check_hello(request->hello, "that command");
            serve_(request->kind, request->target, reply);
        } catch (const Error& error) {
            reply(error.what(), "");
        }
    };
    const auto closed = [this, client](const std::string&) { clients_.erase(client); };
    (*client)->emplace(loop_, std::move(socket), wire::Connection::Handlers{received, closed});
}

std::string ask_run(int run, control_kind kind, const std::string& target) {
    EventLoop loop;
    std::string error = "the run hung up: it has ended, or says why in its own output";
    std::string output;
    const auto received = [&](std::string_view frame) {
        const wire::Received<control_reply> reply(frame);
        error = reply->error;
        output = reply->output;
        loop.stop();
    };
    wire::Connection connection(loop, connect_to(run), {received, [&](const std::string&) { loop.stop(); }});
    connection.send(wire::encode(control_request{wire::hello(), kind, wire::text(target)}));
    loop.run();
    if (!error.empty()) throw Error(error);
    return output;
}

} // namespace pleat

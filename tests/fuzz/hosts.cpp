// How hosts are named, invited, linked and asked about.
#include "common/link/invitation.hpp"
#include "common/link/session.hpp"
#include "common/text/text.hpp"
#include "common/wire/control_protocol.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/hosts/cluster_options.hpp"
#include "frontend/hosts/control.hpp"
#include "tests/fuzz/messages.hpp"

namespace pleat::fuzz {
namespace {

/// Each hello starts a new connection.
void hold_session(std::string_view input) {
    std::vector<std::string> connections(1);
    for (const std::string& record : records<link_message>(input)) {
        if (wire::Received<link_message>(frame_of(record))->kind == LINK_HELLO) connections.emplace_back();
        connections.back() += record;
    }

    EventLoop loop;
    std::string problem;
    link::Session session(loop, "the other", 60 * second,
                          {.received = [&](const link_message& message) { session.send(message); },
                           .broken = [](const std::string&) {},
                           .ended = [&](const std::string& reason) { problem = reason; },
                           .acknowledged = [] {},
                           .timed = [](const link::ClockSample& sample) { require(sample.round_trip >= 0); }});
    for (const std::string& stream : connections) {
        expect_to_receive({stream});
        session.connect(std::make_unique<wire::Transport>(wire::socket_pair().first));
        settle(loop);
        require_readable<link_message>(bytes_sent());
    }
    if (!problem.empty()) throw Error(problem);
}

Inputs sessions() {
    char* word = "true"_text;
    return {from_messages<link_message>({
        {LINK_HELLO, {.hello = {wire::hello(), 0}}},
        {LINK_BEAT, {.beat = {0, 5, 1, 3, 2}}},
        {LINK_BYTES, {.bytes = {LINK_STDOUT, {4, word}}}},
        {LINK_LAUNCH, {.launch = {"/"_text, {1, &word}}}},
        {LINK_HELLO, {.hello = {wire::hello(), 1}}},
        {LINK_RELEASE, {.release = {1, ""_text}}},
        {LINK_BEAT, {.beat = {3, 9, 0, 0, 0}}},
        {LINK_GOODBYE, {}},
    })};
}

const Fuzzer link_session("link_session", hold_session, sessions);

void control_run(std::string_view input) {
    EventLoop loop;
    const ControlServer server(loop, [](control_kind, const std::string& target, const ControlServer::Reply& reply) {
        reply("", Target::parse(target).text());
    });
    records<control_reply>(input); // a reply is only decoded and printed
    expect_to_receive({joined(records<control_request>(input), "")});
    wire::connect_locally(wire::control_socket_name(getpid()));
    settle(loop);
    if (require_readable<control_reply>(bytes_sent()) == 0) fail("there was no reply");
}

const Fuzzer control("control", control_run, [] {
    return Inputs{from_messages<control_request>({{wire::hello(), CONTROL_ATTACH, "host:12"_text}}) +
                  std::string(piece_mark) + from_messages<control_reply>({{""_text, "done"_text}})};
});

void read_invitation(std::string_view input) {
    setenv(link::Invitation::variables[0], std::string(input).c_str(), 1);
    const link::Invitation read = link::Invitation::from_environment().value();
    read.put_in_environment();
    const link::Invitation again = link::Invitation::from_environment().value();
    require(again.run == read.run && again.secret == read.secret && again.patience == read.patience &&
            again.endpoints.size() == read.endpoints.size());
}

const Fuzzer invitation("invitation", read_invitation,
                        [] { return Inputs{"3fa1/00ff00ff/60000000000/10.0.0.1/4000/fe80::1/4000"}; });

void read_host_names(std::string_view input) {
    const std::string text(input);
    accepts([&] {
        const link::Endpoint endpoint = link::Endpoint::parse(text);
        require(std::stoi(endpoint.port) <= UINT16_MAX);
    });
    const Target target = Target::parse(text);
    // ssh would take it for an option.
    require(!target.host.starts_with('-'));
    const Target again = Target::parse(target.text());
    require(again.host == target.host && again.process == target.process);
}

const Fuzzer host_names("host_names", read_host_names, [] {
    return Inputs{"12", "me@node1:redis-server", "[fe80::1]:9464"};
});

} // namespace
} // namespace pleat::fuzz

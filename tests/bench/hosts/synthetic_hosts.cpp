// synthetic_hosts HOSTS PROCEDURES: joins the run that it is started under as that many hosts, until its input ends.
// Each is the real daemon core with a real session over TLS; only the source of its numbers is made up.

#include "common/error.hpp"
#include "common/link/invitation.hpp"
#include "common/link/session.hpp"
#include "common/link/tls.hpp"
#include "common/wire/framing.hpp"
#include "daemon/daemon.hpp"

#include <csignal>
#include <random>

namespace {

using namespace pleat;

/// One process, in which every procedure is called a random number of times in each tick.
class SyntheticMachine final : public Machine, public Source {
public:
    SyntheticMachine(Sink& sink, int procedures) : sink_(sink) {
        for (int i = 0; i < procedures; ++i)
            procedures_.push_back(sink.resources().procedure({fmt::format("procedure{}", i)}));
    }

    std::string name() const override { return "synthetic"; }
    std::string architecture() const override { return "synthetic"; }
    std::vector<Source*> sources() override { return {this}; }
    void attach(const std::string&, bool) override {}
    void adopt(int) override {}
    void pause(int) override {}
    void resume(int) override {}
    void detach(int) override { sink_.tasks().set_state(process_, TaskState::detached); }

    void collect() override {
        if (process_ == whole_host) process_ = sink_.tasks().process_started(1, "synthetic", -1);
        for (const ProcedureId procedure : procedures_)
            sink_.add(metric::procedure_calls, {process_, procedure}, static_cast<std::int64_t>(random_() % 100'000));
    }

private:
    Sink& sink_;
    std::vector<ProcedureId> procedures_;
    TaskId process_ = whole_host;
    std::minstd_rand random_{std::random_device()()};
};

class SyntheticHost final : public wire::Channel {
public:
    SyntheticHost(EventLoop& loop, const link::Invitation& invitation, const std::string& name, int procedures)
        : session_(loop, "the frontend", invitation.patience,
                   {.received = [this](const link_message& message) { receive(message); },
                    .broken = [](const std::string& reason) { fail("a connection broke: {}", reason); },
                    .ended = [&loop](const std::string&) { loop.stop(); },
                    .acknowledged =
                        [this, &loop] {
                            if (finished_) loop.stop();
                        }}),
          daemon_(
              loop, *this,
              [procedures](EventLoop&, Sink& sink) { return std::make_unique<SyntheticMachine>(sink, procedures); },
              name),
          call_(loop, invitation.endpoints, invitation.secret, name,
                [this, &loop](std::unique_ptr<wire::Transport> transport, const std::string& problem) {
                    if (!transport) fail("cannot join: {}", problem);
                    session_.connect(std::move(transport));
                    loop.stop();
                }) {}

    void send(std::string records) override { session_.send_bytes(LINK_DAEMON, records); }
    std::size_t queued() const override { return session_.backlog(); }
    void finish() {
        finished_ = true;
        daemon_.finish();
    }

private:
    void receive(const link_message& message) {
        const auto bytes = wire::items(message.link_message_u.bytes.bytes);
        requests_.feed({bytes.data(), bytes.size()});
        while (const auto frame = requests_.next()) daemon_.receive(*frame);
    }

    link::Session session_;
    Daemon daemon_;
    link::TlsConnector call_;
    wire::FrameReader requests_;
    bool finished_ = false;
};

} // namespace

int main(int count, char** words) {
    const auto invitation = link::Invitation::from_environment();
    if (count != 3 || !invitation) fail("usage: pleat run --listen ADDRESS:0 -- synthetic_hosts HOSTS PROCEDURES");
    std::signal(SIGPIPE, SIG_IGN);
    EventLoop loop;
    std::list<SyntheticHost> hosts;
    for (int i = 0; i < std::stoi(words[1]); ++i) {
        hosts.emplace_back(loop, *invitation, fmt::format("node{}", i), std::stoi(words[2]));
        loop.run();
    }
    fmt::print(stderr, "all have joined\n");
    DescriptorWatch input(loop, STDIN_FILENO);
    input.when_readable([&] { loop.stop(); });
    loop.run();
    for (SyntheticHost& host : hosts) host.finish();
    while (std::any_of(hosts.begin(), hosts.end(), std::mem_fn(&SyntheticHost::queued))) loop.run();
}

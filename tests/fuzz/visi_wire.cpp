// Both ends of the protocol between the frontend and a visi.
#include "common/text/text.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/visis/visi_server.hpp"
#include "tests/fuzz/messages.hpp"
#include "tests/support/sample_run.hpp"
#include "visi/visi.hpp"

#include <csignal>

namespace pleat::fuzz {
namespace {

class PretendRun final : public LiveRun {
public:
    PretendRun(EventLoop& loop, Store& store)
        : hosts_(loop, store, {}, {[](const std::string&) {}, [] {}, [] {}}), sources_(loop, hosts_, false) {}

    Hosts& daemons() override { return hosts_; }
    SourceFetcher& sources() override { return sources_; }
    void consult() override {}
    void start_program(const std::vector<std::string>&, DaemonLink::Done done) override { done("not here"); }
    void attach(const std::string&, DaemonLink::Done done) override { done("not here"); }

private:
    Hosts hosts_;
    SourceFetcher sources_;
};

bool names_a_file_elsewhere(const std::string& record) {
    const wire::Received<from_visi> message(frame_of(record));
    const visi_question& question = message->from_visi_u.request.question;
    return message->kind == FROM_VISI_REQUEST && question.kind == VISI_ASK_OPEN &&
           std::strpbrk(question.visi_question_u.open.visi, "/.");
}

/// Returns what the visi is sent.
std::string serve(const Inputs& requests, bool live) {
    EventLoop loop;
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, nullptr, &blocked);
    Children children(loop);
    sigprocmask(SIG_SETMASK, &blocked, nullptr); // or Ctrl-C would not end the fuzzer

    const auto store = empty_sample_store();
    add_sample_run(*store, [] {});
    if (!live) store->end();
    PretendRun run(loop, *store);
    const VisiServer server(loop, children, *store, live ? &run : nullptr, false, [] {});
    expect_to_receive({joined(requests, "")});
    wire::connect_locally(wire::visi_socket_name(getpid()));
    settle(loop);
    return bytes_sent();
}

void serve_visi(std::string_view input) {
    const bool live = take_byte(input) % 2 != 0;
    Inputs requests = records<from_visi>(input);
    std::erase_if(requests, names_a_file_elsewhere);
    if (require_readable<to_visi>(serve(requests, live)) <= requests.size()) fail("it was not served");
}

from_visi request(unsigned token, const visi_question& question) {
    return {FROM_VISI_REQUEST, {.request = {token, question}}};
}

/// In the order in which use_library asks.
std::string questions() {
    const Focus everything;
    const visi_start start{"cpu"_text, "Process/*"_text};
    return from_messages<from_visi>({
        {FROM_VISI_HELLO, {.hello = wire::hello()}},
        request(1, {VISI_ASK_START, {.start = start}}),
        request(2, {VISI_ASK_CHILDREN, {.children = {{"Procedure"_text, path()}, 10}}}),
        request(3, {VISI_ASK_STACKS, {.stacks = {"Procedure/solve"_text, 1, 0}}}),
        request(4, {VISI_ASK_TRACE, {.trace = {WIRE_OPCODES, 10}}}),
        request(5, {VISI_ASK_FACTS, {.subject = "Machine/board"_text}}),
        request(6, {VISI_ASK_FINDINGS, {}}),
        request(7, {VISI_ASK_HYPOTHESES, {}}),
        request(8, {VISI_ASK_SHOW_PHASE, {.phase = 1}}),
        request(9, {VISI_ASK_STOP, {.stop = {"cpu"_text, wire::to_wire(everything)}}}),
    });
}

Inputs requests() {
    visi_start start{"memory"_text, "<Machine/alpha,Process,Procedure>"_text};
    char* word = "true"_text;
    const std::string others = from_messages<from_visi>({
        {FROM_VISI_HELLO, {.hello = wire::hello()}},
        request(1, {VISI_ASK_CHECK, {.check = start}}),
        request(2, {VISI_ASK_SEARCH, {.search = {"sol"_text, 10}}}),
        request(3, {VISI_ASK_NEW_PHASE, {.phase_name = "next"_text}}),
        request(4, {VISI_ASK_CONTROL, {.control = {WIRE_PAUSE, "app:100@alpha"_text}}}),
        request(5, {VISI_ASK_RUN, {.command = {1, &word}}}),
        request(6, {VISI_ASK_ATTACH, {.target = word}}),
        request(7, {VISI_ASK_OPEN, {.open = {"table"_text, {1, &start}, 0}}}),
        request(8, {VISI_ASK_CONSULT, {}}),
        request(9, {VISI_ASK_LISTING, {}}),
    });
    return {"0" + questions(), "1" + questions(), "0" + others, "1" + others};
}

const Fuzzer visi_requests("visi_requests", serve_visi, requests);

/// Reads the grid as a window would.
class Reader final : public visi::Listener {
public:
    void data(int first, int last) override {
        for (const visi::Entry* const entry : client->grid().valid_entries()) {
            entry->histogram.values(first, std::min(last, first + 100));
            entry->histogram.mean();
            require(entry->histogram.last_bucket() < client->grid().bins());
        }
    }

    visi::Visi* client = nullptr;
};

void use_library(std::string_view input) {
    setenv(wire::run_variable, std::to_string(getpid()).c_str(), 1);
    const Descriptor listener = wire::listen_locally(wire::visi_socket_name(getpid()));
    expect_to_receive(records<to_visi>(input));
    Reader reader;
    visi::Visi client(reader);
    reader.client = &client;
    client.start({"cpu", "Process/*"});
    client.dispatch();
    client.children("Procedure", {}, 10);
    client.stacks("Procedure/solve", 1);
    client.trace(visi::TraceTable::opcodes, 10);
    client.facts("Machine/board");
    client.findings();
    client.hypotheses();
    client.show_phase(1);
    if (const auto entries = client.grid().valid_entries(); !entries.empty()) client.stop(entries.front()->cell);
    client.run();
}

Inputs updates() {
    wire::FrameReader reader;
    reader.feed(serve(records<from_visi>(questions()), false));
    Inputs frames;
    while (const auto frame = reader.next()) frames.emplace_back(*frame);
    frames.push_back(from_messages<to_visi>({{VISI_FOLD, {}}, {VISI_RESOURCES_CHANGED, {}}}));
    return {from_pieces(frames)};
}

const Fuzzer visi_updates("visi_updates", use_library, updates);

} // namespace
} // namespace pleat::fuzz

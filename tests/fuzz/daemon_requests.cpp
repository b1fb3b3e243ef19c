// Framing, and what pleatd does with the requests of the frontend.
#include "common/model/trace.hpp"
#include "daemon/daemon.hpp"
#include "tests/fuzz/messages.hpp"

namespace pleat::fuzz {
namespace {

/// The records of a stream, and then the error that ends it, if any.
Inputs read_in_chunks(const std::vector<std::string_view>& chunks) {
    wire::FrameReader reader;
    Inputs heard;
    try {
        for (const std::string_view chunk : chunks) {
            reader.feed(chunk);
            while (const auto frame = reader.next()) heard.emplace_back(*frame);
        }
    } catch (const Error& error) {
        heard.emplace_back(error.what());
    }
    return heard;
}

void cut_anywhere(std::string_view input) {
    const auto chunks = pieces(input, "|");
    std::string whole;
    for (const std::string_view chunk : chunks) whole += chunk;
    require(read_in_chunks(chunks) == read_in_chunks({whole}));
}

const Fuzzer framing("framing", cut_anywhere, [] {
    using namespace std::string_literals;
    return Inputs{"\x80\0|\0\4ab|cd\x80\0\0\0\x80|\0\0\2xy"s};
});

/// Has one process with one thread, which does a little of whatever is asked for.
class PretendMachine final : public Machine, Source {
public:
    explicit PretendMachine(Sink& sink) : sink_(sink) { declare_opcodes(sink, true); }

    std::string name() const override { return "h"; }
    std::string architecture() const override { return "none"; }
    std::vector<Source*> sources() override { return {this}; }
    std::optional<ProcedureFacts> describe(ProcedureId, ProcedureId) override {
        return ProcedureFacts{1, 2, "", {"f"}};
    }

    void attach(const std::string& target, bool) override {
        if (process_ != whole_host) fail("there is no process {}", target);
        process_ = sink_.tasks().process_started(1, target, -1);
        thread_ = sink_.tasks().thread_started(process_, 2, target);
        sink_.resources().module_loaded({target, target, "", false, [] { return Inputs{"f", "g"}; }});
        sink_.tasks().live();
    }
    void adopt(int) override { attach("p", false); }
    void pause(int) override { enter(TaskState::paused); }
    void resume(int) override { enter(TaskState::running); }
    void detach(int) override {
        enter(TaskState::detached);
        process_ = whole_host;
    }

    void enable(const Request& request) override {
        metrics_.insert(request.metric);
        if (!request.function.empty()) sink_.resources().resolved(request.id, sink_.resources().procedure({"f"}));
    }

    void collect() override {
        if (process_ == whole_host) return;
        for (const MetricId metric : metrics_) {
            if (sink_.metrics()[metric].kind == MetricKind::level) {
                sink_.level(metric, thread_, 1);
                continue;
            }
            if (sink_.metrics()[metric].kind == MetricKind::distribution) {
                Distribution values;
                values.add(1000);
                sink_.add_values(metric, {thread_}, values);
            }
            sink_.add(metric, {thread_}, 1);
            sink_.add(metric, {thread_, sink_.resources().procedure({"f"}), number_opcode(sink_, "NOP")}, 1, estimated);
        }
    }

private:
    void enter(TaskState state) {
        if (process_ != whole_host) sink_.tasks().set_state(process_, state);
    }

    Sink& sink_;
    TaskId process_ = whole_host;
    TaskId thread_ = whole_host;
    std::set<MetricId> metrics_;
};

void serve_frontend(std::string_view input) {
    EventLoop loop;
    CheckedChannel<from_daemon> frontend;
    const auto pretend = [](EventLoop&, Sink& sink) { return std::make_unique<PretendMachine>(sink); };
    Daemon daemon(loop, frontend, pretend, "");
    for (const std::string& record : records<to_daemon>(input)) {
        daemon.receive(frame_of(record));
        settle(loop);
    }
    daemon.finish();
}

Inputs requests() {
    daemon_recipe recipe{{}, 2, "arg1"_text, "arg2 > 0"_text};
    const std::array functions{"f"_text};
    wire::lend(recipe.functions, functions);
    return {from_messages<to_daemon>({
        {TO_DAEMON_HELLO, {.hello = wire::hello()}},
        {TO_DAEMON_SCHEDULE, {.schedule = {0, microsecond, 0.05, 0}}},
        {TO_DAEMON_METRIC, {.metric = {{"own"_text, "bytes"_text, ""_text, WIRE_DISTRIBUTION, 1}, {1, &recipe}}}},
        {TO_DAEMON_PRELOAD, {.preload = "libm.so"_text}},
        {TO_DAEMON_ENABLE, {.enable = {1, "cpu"_text, focus(path("*"_text, "*"_text)), ""_text, 0, ""_text}}},
        {TO_DAEMON_ENABLE, {.enable = {2, "own"_text, focus(), "f"_text, 1, ""_text}}},
        {TO_DAEMON_ENABLE, {.enable = {4, "cpu"_text, focus(), ""_text, 0, "Procedure/f,Opcode/*"_text}}},
        {TO_DAEMON_ATTACH, {.attach = {1, "p"_text}}},
        {TO_DAEMON_ENABLE, {.enable = {3, "memory"_text, focus(), ""_text, 0, ""_text}}},
        {TO_DAEMON_LIST_PROCEDURES, {.list_token = 2}},
        {TO_DAEMON_DESCRIBE, {.describe = {3, path("f"_text), path("libc.so"_text, "g"_text)}}},
        {TO_DAEMON_DISABLE, {.request = 1}},
        {TO_DAEMON_CONTROL, {.control = {4, WIRE_DETACH, 0}}},
        {TO_DAEMON_ADOPT, {.adopt = {5, 1}}},
        {TO_DAEMON_FINISH, {.finish_token = 6}},
    })};
}

const Fuzzer daemon_requests("daemon_requests", serve_frontend, requests);

} // namespace
} // namespace pleat::fuzz

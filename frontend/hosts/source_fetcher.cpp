#include "frontend/hosts/source_fetcher.hpp"

#include "common/error.hpp"
#include "common/model/code_hierarchies.hpp"
#include "common/wire/source_codec.hpp"
#include "frontend/store/source_queries.hpp"

namespace pleat {
namespace {

constexpr std::size_t hosts_tried = 3;
constexpr Nanos answer_timeout = 10 * second;
/// After this, no further file is asked for.
constexpr Nanos longest_round = 2 * second;
/// Until the end it is not known which files will be the hottest.
constexpr double least_early_share = 0.01;

bool has_text(const SourceFile* file) { return file && file->state != SourceFile::State::missing; }

} // namespace

SourceFetcher::SourceFetcher(EventLoop& loop, Hosts& hosts, bool keeps) : hosts_(hosts), keeps_(keeps), timer_(loop) {
    hosts_.on_message([this](DaemonLink& link, const from_daemon& message) { take(link, message); });
    if (keeps_) keep_texts_later(second);
}

void SourceFetcher::take(const DaemonLink& link, const from_daemon& message) {
    if (message.kind == DAEMON_NODES) {
        const Refinement nodes = wire::from_wire(message.from_daemon_u.nodes);
        const auto path = nodes.find(std::string(source_hierarchy));
        if (path == nodes.end() || path->second.empty()) return;
        std::vector<std::size_t>& holders = holders_[path->second.front()];
        if (holders.size() < hosts_tried && std::ranges::count(holders, link.number()) == 0)
            holders.push_back(link.number());
    } else if (message.kind == DAEMON_SOURCE) {
        const daemon_source& sent = message.from_daemon_u.source;
        const auto data = received_.find({link.number(), sent.token});
        if (data != received_.end()) wire::append_part(data->second, sent.part);
    }
}

void SourceFetcher::ask_host(std::size_t turn, const SourceQuestion& question, Fetched fetched) {
    const auto holders = holders_.find(question.file);
    if (holders == holders_.end()) return fetched({}, fmt::format("no host has named the file {}", question.file));
    DaemonLink& chosen = hosts_.links()[holders->second.at(turn)];
    const bool is_last = turn + 1 == holders->second.size();

    const auto token = std::make_shared<unsigned>();
    const auto message = [&](unsigned given) {
        *token = given;
        received_.try_emplace({chosen.number(), given});
        return to_daemon{TO_DAEMON_SOURCE, {.source = {given, wire::to_wire(question)}}};
    };
    const auto ask = [&](DaemonLink& link, DaemonLink::Done done) {
        if (&link != &chosen) return done({});
        link.ask(message, std::move(done));
    };
    hosts_.ask_all(ask, answer_timeout, [=, this, &chosen](std::string error) {
        const auto data = received_.extract({chosen.number(), *token});
        SourceFile answer;
        try {
            if (error.empty()) answer = SourceFile::unpack(data.mapped());
        } catch (const Error& damage) {
            error = damage.what();
        }
        if (!is_last && (!error.empty() || (question.text && !has_text(&answer))))
            return ask_host(turn + 1, question, fetched);
        answer.name = question.file;
        answer.host = hosts_.store.resources[chosen.node()].name;
        if (error.empty()) keep(question, answer);
        fetched(answer, error);
    });
}

/// The earliest text stays, as it is the likeliest to be what was built.
void SourceFetcher::keep(const SourceQuestion& question, SourceFile answer) {
    if (!keeps_ || (!question.text && !hosts_.store.ended())) return;
    const SourceFile* const kept = hosts_.store.sources.find(question.file);
    if (!has_text(kept) && question.text) return hosts_.store.keep_source(std::move(answer));
    if (!kept) return;
    SourceFile merged = *kept;
    if (answer.loops) merged.loops = std::move(answer.loops);
    merged.instructions.merge(answer.instructions);
    hosts_.store.keep_source(std::move(merged));
}

void SourceFetcher::keep_texts_later(Nanos delay) {
    timer_.at(now() + delay, [this, delay] {
        std::deque<SourceQuestion> questions;
        for (const HotFile& hot : hottest_files(hosts_.store, files_kept_with_code))
            if (hot.share >= least_early_share && !hosts_.store.sources.find(hot.name))
                questions.push_back({.file = hot.name, .text = true});
        keep_each(std::move(questions), now() + longest_round, [] {});
        keep_texts_later(2 * delay);
    });
}

void SourceFetcher::keep_each(std::deque<SourceQuestion> questions, Nanos deadline, std::function<void()> done) {
    if (questions.empty() || now() > deadline) return done();
    const SourceQuestion question = std::move(questions.front());
    questions.pop_front();
    fetch(question, [=, this](const SourceFile&, const std::string&) { keep_each(questions, deadline, done); });
}

void SourceFetcher::conclude(std::function<void()> done) {
    timer_.cancel();
    std::vector<HotFile> files = keeps_ ? hottest_files(hosts_.store, files_kept) : std::vector<HotFile>();
    std::deque<SourceQuestion> questions;
    for (const HotFile& hot : files)
        if (!has_text(hosts_.store.sources.find(hot.name))) questions.push_back({.file = hot.name, .text = true});
    files.resize(std::min(files.size(), files_kept_with_code));
    for (HotFile& hot : files) {
        hot.lines.resize(std::min(hot.lines.size(), lines_kept_with_code));
        questions.push_back({.file = hot.name, .loops = true, .lines = hot.lines});
    }
    keep_each(std::move(questions), now() + longest_round, [this, done = std::move(done)] {
        concluded_ = true;
        done();
    });
}

} // namespace pleat

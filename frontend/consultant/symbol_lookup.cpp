#include "frontend/consultant/symbol_lookup.hpp"

namespace pleat {
namespace {

constexpr Nanos timeout = 5 * second;

} // namespace

SymbolLookup::SymbolLookup(Hosts& hosts) : hosts_(hosts) {
    hosts_.on_message([this](DaemonLink&, const from_daemon& message) {
        if (message.kind != DAEMON_DESCRIPTION) return;
        const daemon_description& sent = message.from_daemon_u.description;
        const auto awaited = answers_.find({wire::from_wire(sent.procedure), wire::from_wire(sent.callee)});
        if (awaited == answers_.end() || (*sent.line == 0 && !awaited->second.line.empty())) return;
        const auto symbols = wire::items(sent.symbols);
        awaited->second = {sent.address, sent.size, sent.build_id, {symbols.begin(), symbols.end()}, sent.line};
    });
}

void SymbolLookup::describe(NodeId procedure, NodeId callee, Described described) {
    const Resources& resources = hosts_.store.resources;
    const auto answer = answers_.try_emplace({resources.path(procedure), resources.path(callee)}).first;
    const auto question = [&](unsigned token) {
        return to_daemon{
            TO_DAEMON_DESCRIBE,
            {.describe = {token, wire::to_wire(answer->first.first), wire::to_wire(answer->first.second)}}};
    };
    hosts_.ask_all([&](DaemonLink& link, DaemonLink::Done done) { link.ask(question, std::move(done)); }, timeout,
                   [answer, described = std::move(described)](const std::string&) { described(answer->second); });
}

} // namespace pleat

// A session's answers about source files.
#include "common/error.hpp"
#include "common/wire/source_codec.hpp"
#include "frontend/store/source_queries.hpp"
#include "frontend/visis/visi_server.hpp"

namespace pleat {
namespace {

/// The part of a kept file that was asked for. Fails if that is code which was not kept.
SourceFile asked_part(SourceFile file, const SourceQuestion& question) {
    if (question.loops && !file.loops)
        fail("the run has kept the loops of its {} hottest files at most", SourceFetcher::files_kept_with_code);
    for (const std::uint32_t line : question.lines)
        if (!file.instructions.contains(line))
            fail("the run has kept instructions only for the {} hottest lines of its hottest files",
                 SourceFetcher::lines_kept_with_code);
    if (!question.text) file.text.clear();
    if (!question.loops) file.loops.reset();
    std::erase_if(file.instructions, [&](auto& line) { return std::ranges::count(question.lines, line.first) == 0; });
    return file;
}

std::string encode_source(SourceFile file, const SourceQuestion& question) {
    if (question.text) apply_source_path(file);
    const std::string packed = file.pack();
    std::string records;
    for (const wire_source_part& part : wire::parts_of(packed))
        records += wire::encode(to_visi{VISI_SOURCE, {.source = part}});
    return records;
}

} // namespace

void VisiSession::send_source(SourceQuestion question) {
    question.file = find_source_name(store_, question.file);
    const SourceFile* const kept = store_.sources.find(question.file);
    const bool is_kept = kept && kept->state != SourceFile::State::missing && !question.loops && question.lines.empty();
    if (is_kept || !server_.live || server_.live->sources().has_concluded()) {
        connection_.send(encode_source(asked_part(kept_source(store_, question.file), question), question));
        return answer();
    }
    const auto reply = [session = weak_from_this(), question](const SourceFile& file, const std::string& error) {
        const auto self = session.lock();
        if (!self) return;
        if (error.empty()) self->connection_.send(encode_source(file, question));
        self->answer(error);
    };
    server_.live->sources().fetch(question, reply);
}

void VisiSession::send_hot_line(const Selection& selection) {
    const auto [node, in_callee] = hottest_line(store_, selection);
    const Node& line = store_.resources[node];
    const visi_hot_line hot{wire::text(store_.resources[line.parent].name), line_number(line.name), in_callee};
    connection_.send(wire::encode(to_visi{VISI_HOT_LINE, {.hot_line = hot}}));
    answer();
}

} // namespace pleat

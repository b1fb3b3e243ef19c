#include "frontend/hosts/missing_ranks.hpp"

#include "common/job_size.hpp"
#include "common/text/text.hpp"
#include "frontend/report/presentation.hpp"

#include <cstdlib>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr std::size_t longest_list = 200;
/// How long after the last rank has joined the sums are marked, and how long after that the user is told.
constexpr Nanos marking_delay = second;
constexpr Nanos notice_delay = 9 * second;

/// Of the job in which pleat is itself a rank, or 0.
long own_job_size() {
    for (const char* variable : job_size_variables)
        if (const char* const value = std::getenv(variable)) return std::strtol(value, nullptr, 10);
    return 0;
}

/// Such as "1, 4–7 and 9".
std::string gaps_in(std::set<int> ranks, int size) {
    ranks.insert(size);
    std::vector<std::string> gaps;
    int first = 0;
    for (const int rank : ranks) {
        if (rank > first)
            gaps.push_back(rank == first + 1 ? std::to_string(first) : fmt::format("{}–{}", first, rank - 1));
        if (rank < size) first = rank + 1;
    }
    return listed(gaps);
}

} // namespace

MissingRanks::MissingRanks(EventLoop& loop, Hosts& hosts) : hosts_(hosts), timer_(loop) {
    hosts.on_message([this](DaemonLink&, const from_daemon& message) {
        const auto& body = message.from_daemon_u;
        if (message.kind == DAEMON_RANK) note_rank(body.rank.rank, body.rank.job_size);
    });
}

void MissingRanks::note_program(std::string_view name) {
    if (!starts_parallel_job(name)) return;
    has_launcher_ = true;
    restart_timer();
}

void MissingRanks::note_rank(int rank, int job_size) {
    if (rank < 0 || rank >= job_size || job_size == own_job_size()) return;
    const bool is_new = ranks_by_job_size_[job_size].insert(rank).second;
    if (is_new) restart_timer();
}

void MissingRanks::restart_timer() {
    if (is_complete()) hosts_.coverage().set(Coverage::Missing::ranks, false);
    timer_.at(now() + marking_delay, [this] {
        hosts_.coverage().set(Coverage::Missing::ranks, !is_complete());
        timer_.at(now() + notice_delay, [this] { report("measured so far"); });
    });
}

void MissingRanks::conclude(bool programs_succeeded) {
    timer_.cancel();
    has_launcher_ &= programs_succeeded;
    report("measured");
    if (!is_complete()) hosts_.coverage().set(Coverage::Missing::for_good);
    hosts_.coverage().set(Coverage::Missing::ranks, false);
}

// A host that has joined may have ranks of a kind that pleat does not know.
bool MissingRanks::lacks_whole_job() const { return has_launcher_ && ranks_by_job_size_.empty() && hosts_.size() <= 1; }

bool MissingRanks::is_complete() const {
    const auto all_came = [](const auto& job) { return std::ssize(job.second) == job.first; };
    return !lacks_whole_job() && std::all_of(ranks_by_job_size_.begin(), ranks_by_job_size_.end(), all_came);
}

void MissingRanks::report(std::string_view measured) const {
    const auto tell = [&](const std::string& subject) {
        hosts_.events.notice(fmt::format("{} {}. A rank on another host, or under srun, needs `pleat exec` before the "
                                         "program and a way to this host",
                                         subject, measured));
    };
    if (lacks_whole_job()) tell("no rank of the job was");
    for (const auto& [size, ranks] : ranks_by_job_size_)
        if (const auto missing = size - std::ssize(ranks); missing > 0)
            tell(fmt::format("of the job's {} ranks, {} {} not", size, shortened(gaps_in(ranks, size), longest_list),
                             missing == 1 ? "was" : "were"));
}

} // namespace pleat

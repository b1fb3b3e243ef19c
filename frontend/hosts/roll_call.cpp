#include "frontend/hosts/roll_call.hpp"

#include "common/job_size.hpp"
#include "common/text.hpp"
#include "frontend/report/presentation.hpp"

#include <cstdlib>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr std::size_t longest_list = 200;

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

RollCall::RollCall(Hosts& hosts) : hosts_(hosts) {
    hosts.listeners.emplace_back([this](DaemonLink&, const from_daemon& message) {
        if (message.kind != DAEMON_RANK) return;
        const auto [rank, job_size] = message.from_daemon_u.rank;
        if (rank >= 0 && rank < job_size) ranks_by_job_size_[job_size].insert(rank);
    });
}

void RollCall::conclude(bool job_expected) {
    if (job_expected && ranks_by_job_size_.empty()) report("no rank of the job was measured");
    for (const auto& [size, ranks] : ranks_by_job_size_) {
        const auto missing = size - std::ssize(ranks);
        if (missing == 0 || size == own_job_size()) continue;
        report(fmt::format("of the job's {} ranks, {} {} not measured", size,
                           shortened(gaps_in(ranks, size), longest_list), missing == 1 ? "was" : "were"));
    }
}

void RollCall::report(const std::string& missing) {
    hosts_.events.notice(missing + ". A rank on another host, or under srun, needs `pleat exec` before the program "
                                   "and a way to this host");
    hosts_.lack_for_good();
}

bool starts_ranks(std::string_view program) {
    return program.starts_with("mpirun") || program.starts_with("mpiexec") || program == "srun";
}

} // namespace pleat

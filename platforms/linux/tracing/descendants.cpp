#include "platforms/linux/tracing/descendants.hpp"

#include "common/error.hpp"
#include "platforms/linux/proc/proc_file.hpp"
#include "platforms/linux/tracing/targets.hpp"

namespace pleat {
namespace {

constexpr Nanos first_delay = 20 * millisecond;
/// Forking takes some 20 ms for each gigabyte.
constexpr Nanos longest_delay = 2 * second;
constexpr Nanos delay_growth = 4;

/// Whether it is one of pleat's own programs, of this run or another.
bool is_pleats(int pid) {
    static const std::set<std::string> programs{"pleat", "pleatd", "pleat-link", "pleat-m68020", "tclVisi"};
    return programs.contains(process_name(pid));
}

/// True for a new child whose fork event the tracer has yet to handle.
bool is_traced_by_us(int pid) {
    const std::string tracer = status_field(proc_text(pid, "status"), "TracerPid");
    return !tracer.empty() && access(("/proc/self/task/" + tracer).c_str(), F_OK) == 0;
}

bool has_living_thread(int pid) { return !std::ranges::all_of(thread_ids(pid), has_ended); }

} // namespace

Descendants::Descendants(EventLoop& loop, Tracer& tracer, Sink& sink) : tracer_(tracer), sink_(sink), timer_(loop) {}

void Descendants::survey() {
    std::map<int, int> parents;
    for (const int pid : numbered_entries("/proc")) {
        if (const auto known = parents_.find(pid); known != parents_.end())
            parents.insert(*known);
        else if (const auto status = parse_stat(ProcFile(pid, "stat").read()))
            parents[pid] = status->parent;
    }
    parents_ = std::move(parents);
}

void Descendants::attach_below(const std::vector<int>& pids) {
    ancestors_.insert(pids.begin(), pids.end());
    search();
    search_again(first_delay);
}

void Descendants::search_again(Nanos delay) {
    if (delay > longest_delay) {
        ancestors_.clear();
        parents_.clear();
        return;
    }
    timer_.at(now() + delay, [this, delay] {
        search();
        search_again(delay * delay_growth);
    });
}

void Descendants::search() {
    // Repeat while a search finds processes that may have children that are not traced.
    for (bool more = true; more;) {
        more = false;
        survey();
        for (const auto& [pid, parent] : parents_) {
            // What this run has started is a window or a link, or is measured already.
            if (!ancestors_.contains(parent) || pid == getpid() || pid == getppid()) continue;
            if (!ancestors_.insert(pid).second) continue;
            if (tracer_.find(pid) || is_traced_by_us(pid)) {
                more = more || std::ranges::count(parents_, pid, &std::pair<const int, int>::second) > 0;
                continue;
            }
            more = true;
            if (!is_pleats(pid)) attach(pid);
        }
    }
}

void Descendants::attach(int pid) {
    try {
        tracer_.attach(pid);
    } catch (const Error& error) {
        if (has_living_thread(pid))
            sink_.tasks().process_missed(fmt::format("a descendant is left out: {}", error.what()));
    }
}

} // namespace pleat

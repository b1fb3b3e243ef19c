#pragma once

#include "platforms/linux/tracing/tracer.hpp"

#include <set>

namespace pleat {

/// Attaches to the living descendants of processes that have been attached to, but to none of pleat's own.
///
/// A parent is taken before its children are looked for, so the tracer hears of all its later forks. One that was
/// under way at that moment goes unheard, and its child can turn up much later; so the search is repeated.
class Descendants {
public:
    Descendants(EventLoop& loop, Tracer& tracer, Sink& sink);

    /// Notes the processes that there are. That takes a while on a large host, so it comes before any is traced.
    void survey();
    void attach_below(const std::vector<int>& pids);
    void stop_searching() { timer_.cancel(); }

private:
    void search();
    void search_again(Nanos delay);
    void attach(int pid);

    Tracer& tracer_;
    Sink& sink_;
    /// Each known process's parent.
    std::map<int, int> parents_;
    /// The processes whose children are wanted.
    std::set<int> ancestors_;
    Timer timer_;
};

} // namespace pleat

#pragma once

#include "common/source.hpp"
#include "platforms/x86_64/probe_code.hpp"

#include <map>
#include <set>

namespace pleat {

/// A number that each thread keeps for one metric and procedure.
struct Gauge {
    struct Key {
        MetricId metric = 0;
        ProcedureId procedure = any_procedure;
        bool timer = false;

        auto operator<=>(const Key&) const = default;
    };

    x86::Cell cell = 0;
    std::set<RequestId> users;
    std::vector<x86::Cell> call_stacks; ///< those of its probes that keep one
    Marks marks = 0;
    bool counts_calls = false;
    std::uint32_t thinning = 0; ///< as TIMER_THINNING
};

/// The gauges of one address space, and their places in its slots.
class Gauges {
public:
    struct Range {
        x86::Cell cell;
        std::uint32_t size;
    };

    Gauge& use(Gauge::Key key, RequestId request);
    x86::Cell add_call_stack(Gauge& gauge);
    void drop(RequestId request);
    void mark_all(Marks marks);

    std::map<Gauge::Key, Gauge>& all() { return gauges_; }
    /// How much of a slot is in use.
    std::size_t extent() const { return extent_; }
    /// Changes whenever a series may have to be opened or marked.
    std::uint64_t version() const { return version_; }
    void mark(Gauge::Key key, Marks marks);

    /// The cells of gauges that have gone. Old probe code may write them until recycle() is called.
    const std::vector<Range>& abandoned() const { return abandoned_; }
    void recycle();

private:
    x86::Cell allocate(std::uint32_t size);

    std::map<Gauge::Key, Gauge> gauges_;
    std::multimap<std::uint32_t, x86::Cell> free_;
    std::vector<Range> abandoned_;
    x86::Cell extent_ = SLOT_CELLS;
    std::uint64_t version_ = 1;
};

} // namespace pleat

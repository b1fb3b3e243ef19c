#pragma once

#include "common/model/source.hpp"
#include "platforms/arch/probe_code.hpp"

#include <map>
#include <set>
#include <utility>

namespace pleat {

/// A number that each thread keeps for one metric and procedure.
struct Accumulator {
    struct Key {
        MetricId metric = 0;
        ProcedureId procedure = any_procedure;
        bool timer = false;

        auto operator<=>(const Key&) const = default;
    };

    Key key;
    arch::Cell cell = 0;
    std::set<RequestId> users;
    std::vector<arch::Cell> call_stacks;  ///< where its probes note calls in progress
    std::vector<arch::Cell> spare_stacks; ///< those among them that are free, since their library was unloaded
    Marks marks = 0;
    int functions = 0; ///< how many have a probe for it
    bool counts_calls = false;

    Marks shown_marks() const { return functions == 0 && (marks & partial) ? marks | refused : marks; }
};

/// The accumulators of one address space, and their places in its slots.
class Accumulators {
public:
    /// The sizes of cells, by their places.
    using Cells = std::map<arch::Cell, std::uint32_t>;

    Accumulator& use(Accumulator::Key key, RequestId request);
    Accumulator& at(Accumulator::Key key) { return accumulators_.at(cells_.at(key)); }
    arch::Cell add_call_stack(Accumulator& accumulator);
    void drop(RequestId request);
    void mark(Accumulator& accumulator, Marks marks);
    void mark_all(Marks marks);
    void count_functions(Accumulator& accumulator, int change);

    const std::map<arch::Cell, Accumulator>& all() const { return accumulators_; }
    const std::set<arch::Cell>& with_call_stacks() const { return with_call_stacks_; }
    /// How much of a slot is in use.
    std::size_t extent() const { return extent_; }
    /// Changes whenever a series may have to be opened or marked.
    std::uint64_t version() const { return version_; }
    /// The timers made since the last call.
    std::set<arch::Cell> take_new_timers() { return std::exchange(new_timers_, {}); }

    /// The cells of accumulators that have gone. Old probe code may write them until recycle() is called.
    const Cells& abandoned() const { return abandoned_; }
    void recycle();
    /// Frees most of it, yielding in between, before it is destroyed.
    void clear();

private:
    arch::Cell allocate(std::uint32_t size);

    std::map<arch::Cell, Accumulator> accumulators_;
    std::map<Accumulator::Key, arch::Cell> cells_;
    std::set<arch::Cell> with_call_stacks_;
    std::set<arch::Cell> new_timers_;
    std::multimap<std::uint32_t, arch::Cell> free_;
    Cells abandoned_;
    arch::Cell extent_ = SLOT_CELLS;
    std::uint64_t version_ = 1;
};

} // namespace pleat

#pragma once

#include "daemon/refinement_demand.hpp"
#include "daemon/task_table.hpp"

#include <array>
#include <deque>
#include <set>

namespace pleat {

/// Turns amounts by place into the series that requests ask for, summed within this host.
///
/// An amount waits in the cell of its place, or of the process or host if no request tells tasks apart so finely.
/// Settling carries it up through the cells of the process and the host, and into the series of each. Names are
/// compared only when a cell is new or the requests have changed.
class SeriesTable {
public:
    SeriesTable(Outbox& outbox, TaskTable& tasks, ResourceTable& resources, const MetricCatalog& metrics);

    void add_request(const Request& request);
    /// The request's series count as measured from now.
    void start_request(RequestId id);
    /// Null if there is none.
    const Request* find_request(RequestId id) const;
    void resolve(RequestId id, ProcedureId procedure);
    /// Closes the series that no other request covers.
    void remove_request(RequestId id);
    const RefinementDemand& refinement_demand() const { return refinement_demand_; }

    void add(MetricId metric, Place place, std::int64_t amount, Marks marks) {
        add_amount(metric, place, amount, marks);
    }
    void add_values(MetricId metric, Place place, const Distribution& values, Marks marks);
    /// Marks every series, also those that open later.
    void mark_all(Marks marks);
    /// The same, for the series that sum over all processes.
    void mark_host_sums(Marks marks);
    /// As Sink::level.
    void set_level(MetricId metric, TaskId task, double value, double repeated);

    /// As Sink::backdate, for a span before the last tick. It sends the amounts at once.
    void backdate(Span span, const std::function<void()>& report);
    Nanos ticked() const { return ticked_; }

    /// Brings the series up to `time`, opening those that are due.
    void settle(Nanos time);
    /// Settles, closes the series of the tasks that have ended, and sends the amounts since the last tick.
    void tick(Nanos time);

private:
    using SeriesId = std::uint32_t;
    static constexpr SeriesId no_series = ~SeriesId{0};

    struct Key {
        MetricId metric;
        ProcedureId procedure;
        RefinementId refinement;

        bool operator==(const Key&) const = default;
    };
    struct HashKey {
        std::size_t operator()(const Key& key) const noexcept {
            return (std::size_t{key.refinement} << 40) + (std::size_t{key.procedure} << 8) + key.metric;
        }
    };

    struct Cell {
        Key key{};
        Task* task = nullptr;
        Cell* above = nullptr;
        std::int64_t amount = 0;
        Marks marks = 0;
        bool waiting = false;
        bool measured = false;        ///< an amount without `refused` has come to it, or to a cell below
        std::uint64_t matched_at = 0; ///< the value of changes_ when it was last matched with the requests
        std::array<SeriesId, 2> series{no_series, no_series}; ///< for Machine, and for Machine/HOST
    };

    struct Level {
        Task* task = nullptr;
        double value = 0;
        double repeated = 0;
        Cell* cell = nullptr;
        std::uint64_t placed_at = 0; ///< the value of changes_ when the cell was chosen
    };

    struct Series {
        Cell* cell = nullptr; ///< null once it is closing
        Span span;
        Marks marks = 0;
        double level_scale = 0; ///< 0 for a rate
        double level_integral = 0;
        std::vector<RequestId> requests;
    };

    struct RequestEntry {
        Request request;
        Nanos since = 0;
        std::set<ProcedureId> procedures; ///< those that it names without a `*`
    };

    Cell& cell(Task& task, Key key);
    /// The cell that takes the task's amounts.
    Cell& receiving_cell(Task& task, Key key);
    /// Returns the cell in which the amount waits.
    Cell& add_amount(MetricId metric, Place place, std::int64_t amount, Marks marks);
    void match(Cell& cell);
    SeriesId open(Cell& cell, bool names_host, Nanos since);
    void close(SeriesId id, Nanos until);
    /// Returns the time from which the series that takes its place counts.
    Nanos restart_if_withheld(Cell& cell, const RequestEntry& entry);
    void mark(SeriesId id, Marks marks);
    void carry_amounts();
    void carry_late(Cell& origin, std::int64_t amount);
    void carry_values(const Cell& origin);
    void integrate_levels(Span span);
    void close_ended(Nanos time);
    void send_values();
    void send_amounts(Span span);

    Outbox& outbox_;
    TaskTable& tasks_;
    ResourceTable& resources_;
    const MetricCatalog& metrics_;

    std::map<RequestId, RequestEntry> requests_;
    std::map<std::pair<MetricId, ProcedureId>, std::vector<const RequestEntry*>> by_procedure_;
    std::vector<const RequestEntry*> for_each_procedure_;
    RefinementDemand refinement_demand_;
    std::uint64_t changes_ = 1;
    std::uint64_t series_matched_at_ = 1;

    /// By metric, for whole tasks and for procedures: the most Process nodes that any request has named.
    std::vector<std::array<std::size_t, 2>> depths_;

    /// By task, and by a range of procedures, so that no table takes long to grow.
    std::unordered_map<TaskId, std::map<ProcedureId, std::unordered_map<Key, Cell, HashKey>>> cells_;
    std::map<std::pair<TaskId, MetricId>, Level> levels_;
    std::vector<Cell*> waiting_;
    std::unordered_map<const Cell*, Distribution> waiting_values_;

    std::deque<Series> series_;
    std::vector<std::int64_t> amounts_;                            ///< by series, since the last tick
    std::map<SeriesId, Distribution> values_;                      ///< the same, for distributions
    std::optional<std::map<SeriesId, std::int64_t>> late_amounts_; ///< during backdate()
    std::vector<SeriesId> closing_;
    std::set<SeriesId> free_;
    Marks marks_of_all_ = 0;
    Marks marks_of_host_sums_ = 0;
    Nanos closed_until_ = 0; ///< the tasks that had ended by then have no cells
    Nanos ticked_ = now();
    Nanos settled_ = ticked_;
};

} // namespace pleat

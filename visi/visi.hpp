#pragma once

#include "common/model/finding.hpp"
#include "common/model/precision.hpp"
#include "common/model/source_file.hpp"
#include "visi/data_grid.hpp"

#include <bitset>
#include <map>
#include <memory>

// The client side of a run or a recording.
//
// A visi must never hold up a run, and must draw without asking pleat for each number. So pleat sends it a copy of its
// histograms, the DataGrid, and keeps that up to date. All else, such as stacks and names, is asked for when needed.
//
// Rules:
// - The grid's data changes, and the Listener is called, only within dispatch() and run().
// - A request waits for its answer. Failures are thrown as std::runtime_error, with text for the user.
// - A Visi belongs to one thread.
namespace pleat::visi {

/// What a visi can be told. Calls come only from Visi::dispatch, and never nest. They may make requests.
class Listener {
public:
    virtual ~Listener() = default;

    /// Histograms have come or gone. This is always the first call.
    virtual void configured() {}
    /// Follows configured() for each histogram that came.
    virtual void valid(Cell) {}
    /// These buckets have new data. `first` reaches back if some of it is late.
    virtual void data(int /*first*/, int /*last*/) {}
    /// The buckets are twice as wide, and the grid is already folded.
    virtual void folded() {}
    /// A phase has started, or the grid has been emptied to show another one.
    virtual void phases_changed() {}
    /// Hosts, processes or procedures have appeared, or changed their state.
    virtual void resources_changed() {}
    /// The listing that Visi::list_procedures began is complete.
    virtual void procedures_listed() {}
    /// The run is over and all data is in. Called once.
    virtual void ended() {}
    /// The frontend has gone before the end. The grid keeps its data.
    virtual void lost(const std::string& /*reason*/) {}
};

struct RunInfo {
    std::string title; ///< the command, or what was attached to
    bool recording = false;
    bool traces_instructions = false;
};

/// Phase 0 is the whole run.
struct Phase {
    std::string name;
    Nanos begin = 0;
    std::optional<Nanos> end;
};

enum class NodeState { running, paused, ended, detached, lost };

/// A node of a resource hierarchy.
struct Node {
    std::string hierarchy;
    Path path;
    bool has_children = false;
    NodeState state = NodeState::running; ///< of a machine, process or thread
    std::optional<int> rank;
    std::string title; ///< what a process has written over its arguments, if anything
};

/// What a thread can be doing when its stack is sampled.
inline constexpr std::array<std::string_view, 5> activity_names{"computing", "sync_wait", "sync_spin", "io_wait",
                                                                "idle"};

/// By place in activity_names.
using Activities = std::bitset<activity_names.size()>;

/// A node of the tree of sampled stacks.
struct Call {
    std::optional<std::size_t> parent; ///< earlier in the list; none for the first, which stands for all stacks
    Path procedure;
    Nanos total_time = 0; ///< with its callees
    Nanos own_time = 0;
    double error = 0;     ///< half the width of the total time's 95% interval, in seconds
    bool inlined = false; ///< its code lies within that of its caller
};

struct HotLine {
    std::string file;
    std::uint32_t line = 0;
    bool in_callee = false; ///< the procedure's own code has no sample with a line
};

/// What a run that traces instructions knows beyond its histograms.
enum class TraceTable { opcodes, addresses, registers };

struct TraceRow {
    std::string machine;
    std::uint64_t key = 0;   ///< a 16-bit opcode, an address, or a register's place in the list
    std::uint64_t value = 0; ///< the count so far, or what the register holds
    std::string text;        ///< the disassembly, or the register's name
    std::string place;       ///< an opcode's labels, or the routine that an address lies in
};

enum class Control { pause, resume, detach };

/// A histogram by name. The focus may hold `*` nodes.
struct Choice {
    std::string metric;
    std::string focus;
};

class Visi {
public:
    /// Joins the run named by PLEAT_RUN, or else the user's only one. The grid then has its first histograms,
    /// still empty.
    explicit Visi(Listener& listener);
    ~Visi();

    /// Dispatches until all data is in, or the frontend has gone. Returns whether it is all in.
    bool run();
    /// For another event loop: call dispatch() when descriptor() is readable or has_backlog(). It does not block,
    /// and nothing else changes the grid's data.
    void dispatch();
    /// -1 once the frontend has gone.
    int descriptor() const;
    bool has_backlog() const;

    const DataGrid& grid() const;
    const RunInfo& info() const;
    /// The metrics that can be started.
    const std::vector<Metric>& catalog() const;
    /// The run's further hierarchies, for Focus::parse and Focus::name. More may come with a new host.
    const Hierarchies& hierarchies() const;
    const std::vector<Phase>& phases() const;
    /// The phase that the grid shows. Its buckets count from the phase's beginning.
    std::size_t shown_phase() const;
    bool has_ended() const;
    /// The run has ended, and the data of every histogram started since then is in too.
    bool is_complete() const;
    bool is_lost() const;

    // Requests wait for the frontend's answer. What they cause reaches the listener at a later dispatch().

    /// Returns a note for the user, such as the nearest names to a procedure that has not turned up yet.
    std::string start(const Choice& choice);
    void stop(Cell cell);
    /// Why this cannot be measured, or nothing if it can.
    std::string check(const Choice& choice);
    /// The first question about procedures waits while every symbol table is read. This begins that, and returns.
    void list_procedures();
    std::vector<Node> children(const std::string& hierarchy, const Path& parent, unsigned limit);
    /// The nodes whose names contain the text in any letter case, best first.
    std::vector<Node> search(const std::string& text, unsigned limit);
    /// In the phase shown. Calls that have less than `least_share` of the whole time are left out.
    /// `stretch` counts from the start of the run.
    std::vector<Call> stacks(const std::string& focus, Activities activities, double least_share = 0,
                             std::optional<Span> stretch = {});
    /// Of the histogram's total, or of its part within a stretch of the phase shown. For an estimate it asks pleat.
    Precision precision(Cell cell, std::optional<Span> stretch = {});
    /// The highest counts first, or the registers in their order.
    std::vector<TraceRow> trace(TraceTable table, unsigned limit);
    /// What else is known of a subject such as `Machine/HOST`: its `architecture` and `caches`, for example.
    std::map<std::string, std::string> facts(const std::string& subject);
    /// The file may be named by a tail. A text that cannot be had is `missing`; loops and instructions fail.
    SourceFile source(const SourceQuestion& question);
    /// The line with most of a sampled metric, within the focus.
    HotLine hottest_line(const Choice& choice);
    /// Starts the search for bottlenecks, unless it is going on already.
    void consult();
    /// The most important first.
    std::vector<Finding> findings();
    /// The search tree; empty unless the consultant has been started.
    std::vector<SearchStep> hypotheses();
    void start_phase(const std::string& name);
    void show_phase(std::size_t phase);
    /// `process` is a node of the Process hierarchy, or empty for every process.
    void control(Control action, const std::string& process);
    void launch(const std::vector<std::string>& command);
    void attach(const std::string& target);
    /// Opens a stock visi or a script on these histograms, in the phase that this one shows.
    void open(const std::string& visi, const std::vector<Choice>& histograms);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace pleat::visi

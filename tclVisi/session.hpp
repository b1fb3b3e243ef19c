#pragma once

#include "tclVisi/values.hpp"
#include "visi/visi.hpp"

// Dg: the visi library as a Tcl command.
//
// Each interpreter has a Session, which owns a visi::Visi and dispatches it from Tcl's event loop. The subcommands are
// in tables, one for each *_commands.cpp. Those on lists of histograms, and the drawing, keep windows' loops out of
// Tcl.
//
// Rules:
// - A subcommand reports a bad argument with raise(), and lets pleat's refusals through as Error. Both get an
// errorCode.
// - Callbacks never nest, and the grid changes only between them.
// - Names from the measured program reach Tcl only through text().
namespace pleat::dg {

struct Buckets {
    int first;
    int last;
};

/// One interpreter's visi. It runs in Tcl's event loop, and turns what it hears into callbacks.
class Session : private visi::Listener {
public:
    /// As event_names.
    enum class Event { config, valid, data, fold, end, phase, resources, procedures, lost };
    static constexpr const char* event_names[] = {"config", "valid",     "data",       "fold", "end",
                                                  "phase",  "resources", "procedures", "lost", nullptr};

    explicit Session(Tcl_Interp* interp);
    ~Session() override;

    RealLists real_lists;

    Tcl_Interp* interp() const { return interp_; }
    visi::Visi& visi() { return visi_; }
    const visi::Visi& visi() const { return visi_; }
    const visi::DataGrid& grid() const { return grid_; }

    /// Returns a token for unlisten.
    int listen(Event event, Tcl_Obj* command);
    bool unlisten(int token) { return listeners_.erase(token) > 0; }

    // These read a command's arguments, and raise a Tcl error for an id or a bucket that does not exist.
    int metric_id(Tcl_Obj* word) const;
    int resource_id(Tcl_Obj* word) const;
    /// From `mid rid` at the start of the words.
    visi::Cell cell(Arguments words) const { return {metric_id(words[0]), resource_id(words[1])}; }
    visi::Cell cell(Tcl_Obj* pair) const { return cell(to_tuple(interp_, pair, "mid rid")); }
    std::vector<visi::Cell> cells(Tcl_Obj* pairs) const;
    int bucket(Tcl_Obj* word, int lowest = 0) const;
    /// From `?first last?`; without them, all that have been filled.
    Buckets buckets(Arguments words) const;

    const Metric& metric(visi::Cell cell) const { return grid_.metrics()[static_cast<std::size_t>(cell.metric)]; }
    /// An empty one where the cell has none.
    const Histogram& histogram(visi::Cell cell) const;
    Focus focus(Tcl_Obj* name) const { return Focus::parse(to_text(name), visi_.hierarchies()); }
    std::string full_name(const Focus& focus) const { return focus.name(visi_.hierarchies()); }
    std::string brief_name(const Focus& focus) const { return focus.brief_name(visi_.hierarchies()); }
    /// All that are declared, also those that this run does not measure by.
    std::vector<std::string_view> hierarchy_names() const;

private:
    struct Listening {
        Event event;
        Held command;
    };

    void configured() override { tell(Event::config); }
    void valid(visi::Cell cell) override { tell(Event::valid, {cell.metric, cell.resource}); }
    void data(int first, int last) override { tell(Event::data, {first, last}); }
    void folded() override { tell(Event::fold); }
    void phases_changed() override { tell(Event::phase); }
    void resources_changed() override { tell(Event::resources); }
    void procedures_listed() override { tell(Event::procedures); }
    void ended() override { tell(Event::end); }
    void lost(const std::string& reason) override;

    static void before_waiting(void* session, int flags);
    static void after_waiting(void* session, int flags);
    static void on_readable(void* session, int mask);
    static void exit_if_finished(void* session);
    void watch(int descriptor);
    bool has_work() const;
    bool owns_the_process() const;
    bool defines_callbacks() const;
    void take_turn();
    void catch_up();
    void tell(Event event, std::initializer_list<int> arguments = {});
    void call_back(Event event, std::initializer_list<int> arguments = {});
    void evaluate(Tcl_Obj* command, std::initializer_list<int> arguments);

    Tcl_Interp* interp_;
    visi::Visi visi_;
    const visi::DataGrid& grid_;
    std::map<int, Listening> listeners_;
    int last_token_ = 0;
    int watched_ = -1;
    Tcl_TimerToken turn_timer_ = nullptr;
    Tcl_TimerToken exit_timer_ = nullptr;
    bool in_turn_ = false;
    bool has_dispatched_ = false;
    bool calling_back_ = false; ///< false until the script has defined one of the Dg...Callback commands
    bool end_called_ = false;
};

/// A subcommand of Dg. It returns its result, or null for none.
struct Subcommand {
    const char* name;
    const char* usage; ///< its arguments; those between question marks may be left out together
    Tcl_Obj* (*run)(Session& session, Arguments arguments);
};

std::span<const Subcommand> grid_subcommands();
std::span<const Subcommand> summary_subcommands();
std::span<const Subcommand> run_subcommands();
std::span<const Subcommand> source_subcommands();
std::span<const Subcommand> picture_subcommands();

} // namespace pleat::dg

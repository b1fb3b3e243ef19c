#pragma once

#include "tclVisi/values.hpp"
#include "visi/visi.hpp"

namespace pleat::dg {

/// One interpreter's visi. It runs in Tcl's event loop, and turns what it hears into callbacks.
class Session : private visi::Listener {
public:
    /// As event_names.
    enum class Event { config, valid, data, fold, end, phase, resources, lost };
    static constexpr const char* event_names[] = {"config", "valid",     "data", "fold", "end",
                                                  "phase",  "resources", "lost", nullptr};

    explicit Session(Tcl_Interp* interp);
    ~Session() override;

    RealLists real_lists;

    Tcl_Interp* interp() const { return interp_; }
    visi::Visi& visi() { return visi_; }
    const visi::DataGrid& grid() const { return grid_; }

    /// Returns a token for unlisten.
    int listen(Event event, Tcl_Obj* command);
    bool unlisten(int token) { return listeners_.erase(token) > 0; }

    // These raise a Tcl error for an id that does not exist.
    int metric(Tcl_Obj* mid) const;
    int resource(Tcl_Obj* rid) const;
    /// From `mid rid` at the start of the words.
    visi::Cell cell(Arguments words) const { return {metric(words[0]), resource(words[1])}; }
    /// An empty one where the pair has never been valid.
    const Histogram& histogram(Arguments words) const;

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
    void ended() override { tell(Event::end); }
    void lost(const std::string& reason) override;

    static void before_waiting(void* session, int flags);
    static void after_waiting(void* session, int flags);
    static void on_readable(void* session, int mask);
    static void exit_if_finished(void* session);
    void watch(int descriptor);
    bool has_work() const;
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
std::span<const Subcommand> run_subcommands();
std::span<const Subcommand> picture_subcommands();

} // namespace pleat::dg

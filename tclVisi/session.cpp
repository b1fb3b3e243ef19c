#include "tclVisi/session.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace pleat::dg {
namespace {

/// By Session::Event. The other events have listeners only.
constexpr std::array callback_names{"::DgConfigCallback", "::DgValidCallback", "::DgDataCallback", "::DgFoldCallback",
                                    "::DgEndCallback"};

// A recording is over at once, perhaps while its script is still loading.
constexpr int milliseconds_to_define_callbacks = 2000;

/// Keeps an interpreter, and so its session, though a script deletes it.
class Preserved {
public:
    explicit Preserved(Tcl_Interp* interp) : interp_(interp) { Tcl_Preserve(interp_); }
    Preserved(const Preserved&) = delete;
    ~Preserved() { Tcl_Release(interp_); }

private:
    Tcl_Interp* interp_;
};

/// Of the error that the interpreter holds. The variable errorInfo is the script's, and may be unset or an array.
Held error_trace(Tcl_Interp* interp) {
    const Held options(Tcl_GetReturnOptions(interp, TCL_ERROR));
    Tcl_Obj* trace = nullptr;
    Tcl_DictObjGet(nullptr, options.get(), Held(text("-errorinfo")).get(), &trace);
    return Held(trace ? trace : Tcl_GetObjResult(interp));
}

void write_error(Tcl_Obj* line) {
    const Held held(line);
    const Tcl_Channel errors = Tcl_GetStdChannel(TCL_STDERR);
    if (!errors) return;
    Tcl_WriteObj(errors, line);
    Tcl_WriteChars(errors, "\n", 1);
    Tcl_Flush(errors);
}

// Tk's own error dialog would take the pointer, and come back with every bucket.
void show_trace(Tcl_Interp* interp, Tcl_Obj* trace) {
    const Held show(list({text("::pleat::ShowTrace"), trace}));
    if (Tcl_PkgRequire(interp, "pleat", PLEAT_VERSION, 1)) Tcl_EvalObjEx(interp, show.get(), TCL_EVAL_GLOBAL);
}

bool is_defined(Tcl_Interp* interp, const char* command) {
    return Tcl_FindCommand(interp, command, nullptr, 0) != nullptr;
}

int checked_id(Tcl_Interp* interp, Tcl_Obj* word, int count, const char* code, const char* kind) {
    const int id = to_int(interp, word);
    if (id >= 0 && id < count) return id;
    raise(interp, {"UNKNOWN", code, std::to_string(id)},
          count == 0 ? fmt::format("unknown {0} id {1}: there is no {0} yet", kind, id)
                     : fmt::format("unknown {} id {}: must be 0 to {}", kind, id, count - 1));
}

} // namespace

Session::Session(Tcl_Interp* interp) : interp_(interp), visi_(*this), grid_(visi_.grid()) {
    Tcl_CreateEventSource(before_waiting, after_waiting, this);
}

Session::~Session() {
    Tcl_DeleteEventSource(before_waiting, after_waiting, this);
    Tcl_DeleteTimerHandler(turn_timer_);
    Tcl_DeleteTimerHandler(exit_timer_);
    watch(-1);
}

int Session::listen(Event event, Tcl_Obj* command) {
    listeners_.emplace(++last_token_, Listening{event, Held(command)});
    return last_token_;
}

int Session::metric_id(Tcl_Obj* word) const {
    return checked_id(interp_, word, static_cast<int>(grid_.metrics().size()), "METRIC", "metric");
}

int Session::resource_id(Tcl_Obj* word) const {
    return checked_id(interp_, word, grid_.resource_count(), "RESOURCE", "resource");
}

std::vector<visi::Cell> Session::cells(Tcl_Obj* pairs) const {
    std::vector<visi::Cell> all;
    for (Tcl_Obj* const pair : to_list(interp_, pairs)) all.push_back(cell(pair));
    return all;
}

// The bucket numbered `Dg numbins` is accepted, and always empty: scripts written for Paradyn count up to it.
int Session::bucket(Tcl_Obj* word, int lowest) const {
    const int number = to_int(interp_, word);
    if (number >= lowest && number <= grid_.bins()) return number;
    raise(interp_, {"UNKNOWN", "BUCKET", std::to_string(number)},
          fmt::format("unknown bucket {}: must be 0 to {}", number, grid_.bins() - 1));
}

// Either may be -1, as firstbucket and lastbucket are before any data.
Buckets Session::buckets(Arguments words) const {
    if (words.empty()) return {0, grid_.last_bucket()};
    return {std::max(bucket(words[0], -1), 0), bucket(words[1], -1)};
}

std::vector<std::string_view> Session::hierarchy_names() const {
    std::vector<std::string_view> names(basic_hierarchies.begin(), basic_hierarchies.end());
    for (const Hierarchy& hierarchy : visi_.hierarchies().all()) names.emplace_back(hierarchy.name);
    return names;
}

const Histogram& Session::histogram(visi::Cell cell) const {
    static const Histogram empty(MetricKind::rate, 1, second);
    const visi::Entry* const entry = grid_.find(cell);
    return entry ? entry->histogram : empty;
}

void Session::lost(const std::string& reason) {
    write_error(text(fmt::format("visi: {} before the end of the run", reason)));
    tell(Event::lost);
}

// A callback that enters the event loop itself gets no other callbacks meanwhile, so their order holds.
void Session::before_waiting(void* session, int flags) {
    Session& self = *static_cast<Session*>(session);
    self.watch(self.in_turn_ ? -1 : self.visi_.descriptor());
    Tcl_Time no_wait{};
    if ((flags & TCL_TIMER_EVENTS) != 0 && self.has_work()) Tcl_SetMaxBlockTime(&no_wait);
}

void Session::after_waiting(void* session, int /*flags*/) {
    Session& self = *static_cast<Session*>(session);
    const auto on_timer = [](void* same) {
        static_cast<Session*>(same)->turn_timer_ = nullptr;
        on_readable(same, 0);
    };
    if (self.has_work() && !self.turn_timer_) self.turn_timer_ = Tcl_CreateTimerHandler(0, on_timer, session);
}

void Session::on_readable(void* session, int /*mask*/) {
    Session& self = *static_cast<Session*>(session);
    if (self.in_turn_) return;
    self.in_turn_ = true;
    // A callback may run the event loop, and the timer would then exit in the middle of it.
    Tcl_DeleteTimerHandler(self.exit_timer_);
    self.exit_timer_ = nullptr;
    const Preserved preserved(self.interp_);
    self.take_turn();
    self.in_turn_ = false;
}

// From a timer, so that a script whose DgEndCallback ends a vwait can run on to its own end.
void Session::exit_if_finished(void* session) {
    Session& self = *static_cast<Session*>(session);
    self.exit_timer_ = nullptr;
    if (!self.owns_the_process() || !(self.visi_.is_complete() || self.visi_.is_lost())) return;
    const Preserved preserved(self.interp_);
    self.evaluate(text("exit"), {self.visi_.is_lost() ? 1 : 0});
}

/// Not so with a window or a prompt, nor in a child interpreter or another thread: there the program has more to do.
bool Session::owns_the_process() const {
    const char* const interactive = Tcl_GetVar(interp_, "tcl_interactive", TCL_GLOBAL_ONLY);
    if (is_defined(interp_, "::tk") || (interactive && *interactive == '1')) return false;
    return !Tcl_GetParent(interp_) && gettid() == getpid();
}

void Session::watch(int descriptor) {
    if (descriptor == watched_) return;
    if (watched_ >= 0) Tcl_DeleteFileHandler(watched_);
    if (descriptor >= 0) Tcl_CreateFileHandler(descriptor, TCL_READABLE, on_readable, this);
    watched_ = descriptor;
}

bool Session::has_work() const { return !in_turn_ && (visi_.has_backlog() || (!calling_back_ && defines_callbacks())); }

bool Session::defines_callbacks() const {
    return std::any_of(callback_names.begin(), callback_names.end(),
                       [&](const char* name) { return is_defined(interp_, name); });
}

void Session::take_turn() {
    if (!calling_back_ && defines_callbacks()) {
        calling_back_ = true;
        if (has_dispatched_) catch_up();
    }
    has_dispatched_ = true;
    visi_.dispatch();
    if (visi_.descriptor() < 0) watch(-1);
    if (calling_back_ && visi_.is_complete() && !end_called_) call_back(Event::end);
    if (!visi_.is_complete() && !visi_.is_lost()) return;
    exit_timer_ = Tcl_CreateTimerHandler(calling_back_ ? 0 : milliseconds_to_define_callbacks, exit_if_finished, this);
}

/// Tells a script that entered the event loop before it defined its callbacks what it has missed.
void Session::catch_up() {
    call_back(Event::config);
    for (const visi::Entry* entry : grid_.valid_entries())
        call_back(Event::valid, {entry->cell.metric, entry->cell.resource});
    if (grid_.last_bucket() >= 0) call_back(Event::data, {0, grid_.last_bucket()});
}

void Session::tell(Event event, std::initializer_list<int> arguments) {
    // A listener may add and remove others.
    const int newest = last_token_;
    for (auto at = listeners_.begin(); at != listeners_.end() && at->first <= newest;) {
        const int token = at->first;
        if (at->second.event == event) evaluate(at->second.command.get(), arguments);
        at = listeners_.upper_bound(token);
    }
    if (calling_back_) call_back(event, arguments);
}

void Session::call_back(Event event, std::initializer_list<int> arguments) {
    const auto index = static_cast<std::size_t>(event);
    if (event == Event::end) end_called_ = true;
    if (index < callback_names.size() && is_defined(interp_, callback_names[index]))
        evaluate(Tcl_NewStringObj(callback_names[index] + 2, -1), arguments);
}

void Session::evaluate(Tcl_Obj* command, std::initializer_list<int> arguments) {
    const Held original(command);
    const Held whole(Tcl_DuplicateObj(command));
    if (Tcl_InterpDeleted(interp_)) return;
    for (const int argument : arguments) Tcl_ListObjAppendElement(nullptr, whole.get(), integer(argument));
    const Tcl_InterpState before = Tcl_SaveInterpState(interp_, TCL_OK);
    if (Tcl_EvalObjEx(interp_, whole.get(), TCL_EVAL_GLOBAL) == TCL_ERROR && !Tcl_InterpDeleted(interp_)) {
        Tcl_AddErrorInfo(interp_, "\n    (Dg callback)");
        const Held trace = error_trace(interp_);
        write_error(trace.get());
        if (is_defined(interp_, "::tk")) show_trace(interp_, trace.get());
    }
    Tcl_RestoreInterpState(interp_, before);
}

} // namespace pleat::dg

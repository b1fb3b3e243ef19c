#include "frontend/run/run.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"
#include "frontend/process/say.hpp"
#include "frontend/prometheus/open_metrics.hpp"
#include "frontend/prometheus/scrape_server.hpp"
#include "frontend/report/summary.hpp"
#include "frontend/run/agent_daemon.hpp"
#include "frontend/run/analysis.hpp"
#include "frontend/run/first_requests.hpp"
#include "frontend/run/programs.hpp"
#include "frontend/run/status_line.hpp"
#include "frontend/run/title.hpp"
#include "frontend/run/unmeasured.hpp"
#include "frontend/visis/visi_server.hpp"

namespace pleat {
namespace {

constexpr Nanos detach_timeout = 20 * second;
/// Time for a launcher to start the real program, before a function is called missing.
constexpr Nanos hint_delay = 3 * second;

} // namespace

Run::Run(RunOptions options)
    : options_(std::move(options)), children_(loop_), store_(options_.metrics, options_.bins, options_.bin_width),
      notices_(store_), hosts_(loop_, store_, options_.cost_limit,
                               {.notice = std::bind_front(&Notices::tell, &notices_),
                                .live = [this] { enter_measuring(); },
                                .changed = [this] { check_soon(); },
                                .repeated = std::bind_front(&Notices::keep, &notices_)}),
      duration_timer_(loop_), hint_timer_(loop_), check_timer_(loop_) {
    store_.set_title(title_of(options_));
    store_.set_named(options_.histograms);
    store_.set_sample_budget(options_.sample_memory);
    store_.set_traces_instructions(options_.traces_instructions);
    hosts_.on_message([this](DaemonLink&, const from_daemon& message) {
        if (message.kind == DAEMON_HOST && state_ < State::stopping) check_named_foci();
    });
    children_.signalled = std::bind_front(&Run::take_signal, this);

    visis_ = std::make_unique<VisiServer>(loop_, children_, store_, static_cast<LiveRun*>(this), options_.gui,
                                          [this] { check_soon(); });
    status_line_ = std::make_unique<StatusLine>(loop_, children_, store_);
    recording_ = std::make_unique<Autosave>(loop_, hosts_, options_.output);
    daemons_ = std::make_unique<DaemonPool>(loop_, children_, hosts_, options_,
                                            [this](int status) { programs_->program_ended(status); });
    programs_ = std::make_unique<Programs>(loop_, children_, hosts_, *daemons_, *recording_, options_,
                                           std::bind_front(&Run::note_status, this));
    // Daemons get the requests in the order in which they were made, so the user's come before the consultant's.
    make_first_requests(hosts_, options_);
    analysis_ = std::make_unique<Analysis>(loop_, hosts_, options_);
}

// After an exception the links may still be open.
Run::~Run() {
    scrape_server_.reset();
    // These withdraw their requests, so they go while the daemons' channels exist.
    visis_.reset();
    analysis_.reset();
    // This uses the daemons and the recording.
    programs_.reset();
    agent_.reset();
    daemons_.reset();
    recording_.reset();
    status_line_.reset();
}

int Run::execute() {
    try {
        enter_starting();
    } catch (const Error& error) {
        abandon(error.what());
    }
    check_soon();
    loop_.run();
    return exit_status_;
}

/// A daemon declares its hierarchies before it lets any program start.
void Run::check_named_foci() {
    try {
        store_.read_typed_foci();
    } catch (const Error& error) {
        misnamed_ = true;
        abandon(error.what());
    }
}

void Run::enter_starting() {
    if (!options_.agent) return start_measured_work();
    // An agent is the likeliest to fail, so nothing else starts before it is counting.
    agent_ = std::make_unique<AgentDaemon>(loop_, children_, hosts_, options_,
                                           AgentDaemon::Handlers{.attached = [this] { start_measured_work(); },
                                                                 .failed = std::bind_front(&Run::abandon, this),
                                                                 .ended = std::bind_front(&Run::note_status, this)});
}

void Run::enter_measuring() {
    if (state_ != State::starting) return;
    state_ = State::measuring;
    announce();
    if (!announced_) return;
    if (options_.duration != forever) duration_timer_.at(now() + options_.duration, [this] { enter_stopping(); });
    hint_timer_.at(now() + (programs_->any_running() ? hint_delay : 2 * hosts_.period),
                   [this] { report_unmeasured(hosts_, [] {}); });
    recording_->start();
    status_line_->start();
}

void Run::enter_stopping() {
    if (state_ >= State::stopping) return;
    state_ = State::stopping;
    duration_timer_.cancel();
    hint_timer_.cancel();
    programs_->close();
    daemons_->close();
    const auto next = [this] { loop_.post([this] { enter_detaching(); }); };
    if (agent_)
        agent_->await_command(next);
    else
        next();
}

void Run::enter_detaching() {
    state_ = State::detaching;
    const Nanos began = now() - hosts_.origin;
    const bool programs_ended = options_.starts_programs() && options_.targets.empty() && !programs_->any_running();
    hosts_.ask_all(&DaemonLink::finish, detach_timeout, [this, began, programs_ended](const std::string&) {
        if (programs_ended) programs_->report_survivors(began);
        enter_analysing();
    });
}

void Run::enter_analysing() {
    state_ = State::analysing;
    for (DaemonLink& link : hosts_.links())
        if (link.is_open()) link.lost("it did not answer");
    if (options_.starts_programs()) {
        // A brief program can end before the news that it has begun.
        if (!announced_ && !misnamed_ && !store_.resources[root::process].children.empty()) announce();
        programs_->report_missing_ranks(exit_status_ == 0);
    }
    store_.end();
    const auto next = [this] { sources_.conclude([this] { loop_.post([this] { enter_closing(); }); }); };
    analysis_->conclude([this, next] {
        if (announced_)
            report_unmeasured(hosts_, next);
        else
            next();
    });
}

void Run::enter_closing() {
    state_ = State::closing;
    daemons_->dismiss();
    if (agent_) agent_->dismiss();
    status_line_->stop();
    if (announced_) {
        const bool recorded = recording_->finish();
        if (options_.summarises) std::fputs(summary(store_, recording_->path(), terminal_columns()).c_str(), stderr);
        const bool fed_back = analysis_->write_feedback(terminal_columns());
        if (!recorded || !fed_back) note_status(own_failure);
    } else {
        recording_->discard();
    }
    if (!options_.starts_programs() && std::ranges::all_of(hosts_.links(), &DaemonLink::was_lost))
        note_status(own_failure);
    visis_->close_when_done();
    check_soon();
}

void Run::check_soon() {
    check_timer_.at(0, [this] { check_progress(); });
}

void Run::check_progress() {
    if (programs_->any_running()) return;
    const bool has_more_to_measure =
        programs_->awaits_descendants() || daemons_->has_targets() || (agent_ && agent_->keeps_run_going());
    if (!has_more_to_measure) enter_stopping();
    const bool daemons_exited = daemons_->have_exited() && (!agent_ || agent_->has_exited());
    if (state_ == State::closing && daemons_exited && visis_->is_done()) loop_.stop();
}

void Run::take_signal(int signal, bool to_group) {
    if (signal == SIGWINCH) return status_line_->draw();
    if (!to_group) programs_->signal_local(signal);
    if (signal == SIGTSTP) {
        status_line_->hide();
        Children::suspend();
        if (!to_group) programs_->signal_local(SIGCONT);
        return;
    }
    programs_->signal_remote(signal);
    if (signal == SIGUSR1 || signal == SIGUSR2) return;

    if (agent_) agent_->interrupt(signal);
    daemons_->interrupt();
    programs_->stop_awaiting_descendants();
    // What a signal means is up to the program; the run ends when it does.
    if (programs_->any_running()) return;
    if (state_ == State::closing || signal == SIGTERM || signal == SIGHUP) visis_->hurry();
    enter_stopping();
}

void Run::start_measured_work() {
    if (options_.prometheus) {
        check_family_names(store_.metrics);
        link::Listener listener = link::listen_at(loop_, *options_.prometheus);
        say(fmt::format("serving http://{}/metrics", listener.endpoint.text()));
        scrape_server_ = std::make_unique<ScrapeServer>(loop_, std::move(listener.socket), store_);
    }
    programs_->start_all(std::bind_front(&Run::abandon, this));
    attach_to_targets();
    for (RemoteHost& host : daemons_->cluster().members()) host.expected = true;
    if (agent_ && !options_.starts_programs() && options_.targets.empty()) enter_measuring();
}

/// One target that cannot be attached to does not stop the rest.
void Run::attach_to_targets() {
    struct Answers {
        std::size_t awaited;
        bool any_worked = false;
    };
    const auto answers = std::make_shared<Answers>(Answers{options_.targets.size()});
    for (const std::string& target : options_.targets)
        attach(target, [this, answers](const std::string& error) {
            if (!error.empty()) {
                notices_.tell(error);
                note_status(own_failure);
                hosts_.coverage().set(Coverage::Missing::for_good);
            }
            answers->any_worked |= error.empty();
            --answers->awaited;
            if (answers->awaited == 0 && answers->any_worked) enter_measuring();
        });
}

/// Opens the recording, says that measuring has begun, and opens the visis.
void Run::announce() {
    if (!options_.starts_programs()) store_.set_title(title_after_attaching(store_));
    try {
        recording_->open_for_first_process();
    } catch (const Error& error) {
        return abandon(error.what());
    }
    announced_ = true;
    const bool runs_command = options_.starts_programs() || (options_.agent && options_.agent->task.empty());
    say(fmt::format("measuring {}{}{}", shortened(store_.title(), 200),
                    recording_->path().empty() ? "" : " into " + recording_->path(),
                    runs_command ? "" : "; Ctrl-C detaches"));
    for (const std::string& visi : options_.visis) {
        try {
            visis_->open(visi, {store_.named()});
        } catch (const Error& error) {
            notices_.tell(error.what());
        }
    }
}

void Run::note_status(int status) {
    if (exit_status_ == 0) exit_status_ = status;
}

void Run::abandon(const std::string& reason) {
    say(reason);
    note_status(own_failure);
    enter_stopping();
}

void Run::consult() { analysis_->start_consultant(); }

void Run::start_program(const std::vector<std::string>& command, DaemonLink::Done done) {
    programs_->start(command, std::move(done));
}

void Run::attach(const std::string& target, DaemonLink::Done done) {
    daemons_->attach(target, options_.attaches_descendants, std::move(done));
}

} // namespace pleat

#include "frontend/run/run.hpp"

#include "common/error.hpp"
#include "common/text.hpp"
#include "frontend/hosts/host_list.hpp"
#include "frontend/prometheus/open_metrics.hpp"
#include "frontend/report/summary.hpp"
#include "frontend/store/selection_checks.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <utility>

namespace pleat {
namespace {

constexpr Nanos detach_patience = 20 * second;
/// Time for a launcher to start the real program, before a function is called missing.
constexpr Nanos hint_delay = 3 * second;
constexpr std::size_t most_hints = 20;
/// Time for each daemon to report the processes that a program has left behind.
constexpr Nanos descendants_delay = second;

void request_defaults(Hosts& hosts) {
    const Path each{std::string(each_child)};
    for (const MetricId id : {metric::cpu, metric::sync_wait, metric::io_wait, metric::io_ops, metric::io_bytes,
                              metric::page_faults, metric::context_switches, metric::memory, metric::active_processes,
                              metric::active_threads, metric::observed_cost})
        for (const Focus& focus : {Focus{}, Focus{.machine = each}, Focus{.process = each}})
            hosts.request({id, focus}, true);
    for (const MetricId id : {metric::cpu, metric::cpu_inclusive})
        for (const Path& procedures : {each, Path{each[0], each[0]}})
            hosts.request({id, {.procedure = procedures}}, true);
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

void request_instructions(Hosts& hosts) {
    const std::string each(each_child);
    for (const Focus& focus : {Focus{}, Focus{.machine = {each}}, Focus{.process = {each}}, Focus{.procedure = {each}},
                               Focus{.procedure = {each, each}}, Focus{.opcode = {each}}})
        hosts.request({metric::instructions, focus}, true);
}

std::string title_of(const RunOptions& options) {
    std::vector<std::string> parts;
    const auto typed = [](std::vector<std::string> words) {
        for (std::string& word : words) word = shell_quoted(word);
        return joined(words, " ");
    };
    for (const auto& command : options.programs) parts.push_back(typed(command));
    std::map<std::string, std::vector<std::string>> hosts_of;
    for (const auto& [host, command] : options.remote_programs) hosts_of[typed(command)].push_back(host);
    for (const auto& [command, hosts] : hosts_of) parts.push_back(command + " on " + listed(hosts));
    parts.insert(parts.end(), options.targets.begin(), options.targets.end());
    return joined(parts, ", ").substr(0, WIRE_MAX_TEXT);
}

/// Empty if no process is wanted.
std::string process_names(const Resources& resources, const std::function<bool(const Node&)>& wanted) {
    std::vector<std::string> names;
    for (const auto& [name, id] : resources[root::process].children)
        if (wanted(resources[id])) names.emplace_back(name);
    return shortened(listed(names), 500);
}

/// Puts /dev/null in the place of a pipe or socket. Returns whether it did.
bool let_go_of_pipe(int standard) {
    struct stat status {};
    if (fstat(standard, &status) != 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) return false;
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    return nothing && dup2(nothing.get(), standard) == standard;
}

} // namespace

Run::Run(RunOptions run_options)
    : options(std::move(run_options)), children(loop), store(options.metrics, options.bins, options.bin_width),
      hosts(loop, store, options.cost_limit,
            {[this](const std::string& text) { notice(text); }, [this] { go_live(); }, [this] { review(); },
             std::bind_front(&Run::keep_notice, this)}),
      consultant_settings_(options.consultant), describer_(hosts),
      visis_(loop, children, store, this, options.gui, [this] { review(); }), status_line_(loop, children, store),
      recording_(loop, hosts, options.output), duration_timer_(loop), hint_timer_(loop), descendants_timer_(loop),
      review_timer_(loop),
      cluster_(loop, children, hosts, options.cluster, [this](int status) { program_ended(status); }),
      control_(loop, std::bind_front(&Run::serve_control, this)) {
    store.title = title_of(options);
    store.named = options.histograms;
    store.samples.set_budget(options.sample_memory);
    store.opcodes = options.traces_instructions;
    children.signalled = [this](int signal, bool to_group) { take_signal(signal, to_group); };
    if (options.trusts_sandboxes)
        hosts.greeters.emplace_back([](DaemonLink& link) { link.send({TO_DAEMON_TRUST_SANDBOXES, {}}); });
    for (const Selection& selection : options.histograms) hosts.request(selection, false);
    request_defaults(hosts);
    if (options.traces_instructions) request_instructions(hosts);

    before_dismissing_.emplace_back([this](const std::function<void()>& then) { report_unmeasured(then); });
    if (!options.feedback.empty()) {
        feedback_.emplace(options.feedback, hosts, describer_, options.cost_limit.slowdown, consultant_settings_);
        before_dismissing_.emplace_back([this](std::function<void()> then) { feedback_->gather(std::move(then)); });
    }
    if (consultant_settings_.enabled) consult();
}

void Run::consult() {
    if (consultant_) return;
    consultant_.emplace(loop, hosts, describer_, consultant_settings_, options.cost_limit.slowdown);
    before_dismissing_.emplace_back([this](std::function<void()> then) { consultant_->conclude(std::move(then)); });
}

int Run::execute() {
    try {
        begin();
    } catch (const Error& error) {
        abandon(error.what());
    }
    review();
    loop.run();
    return status_;
}

void Run::begin() {
    // An agent is the likeliest to fail, so nothing else starts before it is counting.
    if (options.agent && !agent_) {
        agent_.emplace(*this, *options.agent, [this] { begin(); });
        return;
    }

    if (options.prometheus) {
        check_family_names(store.metrics);
        Descriptor listener = link::listen_at(*options.prometheus);
        say(fmt::format("serving http://{}/metrics", link::own_end(listener.get()).text()));
        scrape_server_.emplace(loop, std::move(listener), store);
    }
    for (const auto& command : options.programs)
        start_program(command, [this](const std::string& error) {
            if (!error.empty()) abandon(error);
        });
    let_go_of_pipes();

    for (const auto& [host, command] : options.remote_programs) {
        recording_.open(base_name(command[0]), getpid());
        cluster_.reach(host, true).launch(command);
    }

    // One target that cannot be attached to does not stop the rest.
    struct Tally {
        std::size_t unanswered;
        bool any_worked = false;
    };
    const auto tally = std::make_shared<Tally>(Tally{options.targets.size()});
    for (const std::string& target : options.targets)
        attach(target, [this, tally](const std::string& error) {
            if (!error.empty()) {
                notice(error);
                note_status(own_failure);
                hosts.lack_for_good();
            }
            tally->any_worked |= error.empty();
            if (--tally->unanswered == 0 && tally->any_worked) go_live();
        });
    for (RemoteHost& host : cluster_.members()) host.expected = true;
    if (agent_ && options.programs.empty() && options.remote_programs.empty() && options.targets.empty()) go_live();
}

/// While pleat has a copy of a pipe, the other end cannot tell that the programs have closed theirs.
void Run::let_go_of_pipes() {
    // Visis share both, and may start more programs.
    const bool inspects = options.agent || !options.daemon_arguments.empty();
    if (options.programs.empty() || !options.visis.empty() || inspects) return;
    let_go_of_pipe(STDIN_FILENO);
    if (options.remote_programs.empty()) has_let_go_of_output_ = let_go_of_pipe(STDOUT_FILENO);
}

void Run::serve_control(control_kind kind, const std::string& target, const ControlServer::Reply& reply) {
    if (kind == CONTROL_ATTACH || kind == CONTROL_ATTACH_ALONE)
        return attach(target, kind == CONTROL_ATTACH, [reply](const std::string& error) { reply(error, ""); });
    reply("", host_list(hosts, cluster_, kind == CONTROL_HOSTS_AS_JSON));
}

LocalDaemon& Run::local_daemon() {
    if (!local_) local_.emplace(loop, children, hosts, options.daemon_arguments);
    return *local_;
}

void Run::start_program(const std::vector<std::string>& command, DaemonLink::Done done) {
    if (stage_ >= Stage::finishing) return done("the run is over");
    // A visi that has joined since asks for this program, whose output must not be lost.
    if (std::exchange(has_let_go_of_output_, false)) {
        say("programs that are added to this run write their output to standard error");
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    LocalDaemon& daemon = local_daemon();
    const auto pid = std::make_shared<int>();
    if (const auto invitation = cluster_.invite(command, daemon)) invitation->put_in_environment();
    HeldChild child = children.hold_program(command, daemon.pid(), [this, pid](int status) {
        programs_.erase(*pid);
        program_ended(status);
    });
    link::Invitation::clear_environment();
    programs_.insert(*pid = child.pid());
    missing_ranks_.note_program(base_name(command[0]));
    recording_.open(base_name(command[0]), *pid);

    const auto held = held_.insert(held_.end(), std::move(child));
    daemon.link().adopt(*pid, [this, held, done = std::move(done)](const std::string& error) {
        if (error.empty() && stage_ < Stage::finishing) held->release();
        held_.erase(held);
        done(error);
    });
}

void Run::attach(const std::string& target, DaemonLink::Done done) {
    attach(target, options.attaches_descendants, std::move(done));
}

void Run::attach(const std::string& target, bool with_descendants, DaemonLink::Done done) {
    if (stage_ >= Stage::finishing) return done("the run is over");
    Target parsed;
    try {
        parsed = Target::parse(target);
    } catch (const Error& error) {
        return done(error.what());
    }
    if (parsed.host.empty()) return local_daemon().link().attach(parsed.process, with_descendants, std::move(done));
    cluster_.reach(parsed.host).attach(parsed.process, with_descendants, std::move(done));
}

void Run::program_ended(int status) {
    note_status(status);
    // What a program leaves behind is its work only if it ran and was not killed.
    if (status >= own_failure) awaits_descendants_ = false;
    if (awaits_descendants_) descendants_timer_.at(now() + descendants_delay, [this] { name_descendants(); });
    review();
}

/// The daemons that have not said that their last process has ended. An agent's task is no descendant.
std::vector<const DaemonLink*> Run::busy_links() {
    std::vector<const DaemonLink*> links{local_ ? &local_->link() : nullptr};
    for (const RemoteHost& host : cluster_.members()) links.push_back(host.link());
    std::erase_if(links, [](const DaemonLink* link) { return !link || !link->is_open() || link->is_idle(); });
    return links;
}

void Run::name_descendants() {
    if (stage_ >= Stage::finishing) return;
    if (has_programs()) return descendants_timer_.at(now() + descendants_delay, [this] { name_descendants(); });
    std::set<NodeId> machines;
    for (const DaemonLink* link : busy_links()) machines.insert(link->node());
    const std::string names = process_names(store.resources, [&](const Node& process) {
        return process.life.end == forever && machines.contains(process.host);
    });
    awaits_descendants_ &= !names.empty();
    if (awaits_descendants_)
        say(fmt::format("the command has ended, and the run goes on with {}. Ctrl-C detaches; --end-with-command "
                        "does not wait",
                        names));
    review();
}

void Run::release() {
    --holds_;
    review();
}

void Run::note_status(int status) {
    if (status_ == 0) status_ = status;
}

void Run::notice(const std::string& text) {
    say(text);
    keep_notice(text, 1);
}

void Run::keep_notice(const std::string& text, unsigned times) {
    notices_.add(text, times);
    store.notes_changed();
}

void Run::abandon(const std::string& reason) {
    say(reason);
    note_status(own_failure);
    finish();
}

void Run::open_recording_for_first_process() {
    const auto first = store.resources.first_process();
    if (!first) return recording_.open("run", getpid());
    recording_.open(store.resources.program_name(*first), store.resources[*first].system_id);
}

void Run::go_live() {
    if (stage_ != Stage::starting) return;
    stage_ = Stage::measuring;
    announce();
    if (!was_live_) return;
    if (options.duration != forever) duration_timer_.at(now() + options.duration, [this] { finish(); });
    hint_timer_.at(now() + (has_programs() ? hint_delay : 2 * hosts.period), [this] { report_unmeasured([] {}); });
    recording_.start();
    status_line_.start();
}

void Run::announce() {
    if (const auto first = store.resources.first_process(); first && !has_started_programs()) {
        const Node& process = store.resources[*first];
        if (store.resources[root::process].children.size() == 1)
            store.title = process.name;
        else if (store.title == std::to_string(process.system_id))
            store.title = process.name + " and its descendants";
    }
    try {
        open_recording_for_first_process();
    } catch (const Error& error) {
        return abandon(error.what());
    }
    was_live_ = true;
    say(fmt::format(
        "measuring {}{}{}", shortened(store.title, 200), recording_.path().empty() ? "" : " into " + recording_.path(),
        has_started_programs() || (options.agent && options.agent->task.empty()) ? "" : "; Ctrl-C detaches"));
    for (const std::string& visi : options.visis) {
        try {
            visis_.open(visi, {store.named});
        } catch (const Error& error) {
            notice(error.what());
        }
    }
}

/// Names that have not turned up are compared with all the procedures, which are listed only for that.
void Run::report_unmeasured(const std::function<void()>& then) {
    const auto unmeasured = [this](const Selection& selection) { return !is_measured(store, selection); };
    if (!was_live_ || std::none_of(store.named.begin(), store.named.end(), unmeasured)) return then();
    hosts.list_procedures([this, then, unmeasured, early = !store.ended()] {
        if (early && store.ended()) return then();
        std::set<std::string> said;
        const auto tell = [&](const std::string& text) {
            if (!text.empty() && said.insert(text).second) early ? say(text) : notice(text);
        };
        std::size_t count = 0;
        for (const Selection& selection : store.named)
            if (unmeasured(selection) && ++count <= most_hints) tell(why_unmeasured(store, selection));
        if (count > most_hints && !early)
            tell(fmt::format("nothing was measured for {} more of the histograms asked for", count - most_hints));
        then();
    });
}

void Run::finish() {
    if (stage_ >= Stage::finishing) return;
    stage_ = Stage::finishing;
    duration_timer_.cancel();
    hint_timer_.cancel();
    if (local_) local_->wake();
    cluster_.close();
    run_steps(before_detaching, [this] { detach(); });
}

void Run::run_steps(std::vector<AsyncStep>& steps, std::function<void()> then) {
    if (steps.empty()) return loop.post(std::move(then));
    const AsyncStep step = std::move(steps.back());
    steps.pop_back();
    step([this, &steps, then = std::move(then)] { run_steps(steps, then); });
}

void Run::detach() {
    const Nanos began = now() - hosts.origin;
    const bool programs_ended = has_started_programs() && options.targets.empty() && !has_programs();
    const auto detached = [this, began, programs_ended](const std::string&) {
        const std::string survivors = process_names(store.resources, [&](const Node& process) {
            return process.state == WIRE_DETACHED && process.life.end >= began;
        });
        if (programs_ended && !survivors.empty()) notice("still running, and no longer measured: " + survivors);
        end_data();
    };
    hosts.ask_all(&DaemonLink::finish, detach_patience, detached);
}

void Run::end_data() {
    for (DaemonLink& link : hosts.links())
        if (link.is_open()) link.lost("it did not answer");
    // A brief program can end before the news that it has begun.
    if (!was_live_ && has_started_programs() && !store.resources[root::process].children.empty()) announce();
    if (has_started_programs()) missing_ranks_.conclude(status_ == 0);
    store.end();
    run_steps(before_dismissing_, [this] { conclude(); });
}

void Run::conclude() {
    if (local_) local_->dismiss();
    if (agent_) agent_->dismiss();
    for (RemoteHost& host : cluster_.members()) host.dismiss();
    status_line_.stop();
    if (was_live_) {
        if (!recording_.finish()) note_status(own_failure);
        if (options.summarises) std::fputs(summary(store, recording_.path(), terminal_columns()).c_str(), stderr);
        write_feedback();
    } else {
        recording_.discard();
    }
    const auto lost = [](const DaemonLink& link) { return link.was_lost(); };
    if (!has_started_programs() && std::all_of(hosts.links().begin(), hosts.links().end(), lost))
        note_status(own_failure);
    stage_ = Stage::measured;
    visis_.close_when_done();
    review();
}

void Run::write_feedback() {
    try {
        if (feedback_) std::fputs(feedback_->write(consultant_.has_value(), terminal_columns()).c_str(), stderr);
    } catch (const Error& error) {
        say(fmt::format("the feedback file was left as it is: {}", error.what()));
        note_status(own_failure);
    }
}

void Run::take_signal(int signal, bool to_group) {
    const auto pass_on = [&](int number) {
        if (!to_group)
            for (const int pid : programs_) kill(pid, number);
    };
    if (signal == SIGWINCH) return status_line_.draw();
    pass_on(signal);
    if (signal == SIGTSTP) {
        status_line_.hide();
        Children::suspend();
        return pass_on(SIGCONT);
    }
    for (RemoteHost& host : cluster_.members()) host.signal_program(signal);
    if (signal == SIGUSR1 || signal == SIGUSR2) return;
    if (local_) local_->wake();
    cluster_.interrupt();
    awaits_descendants_ = false;
    // What a signal means is up to the program; the run ends when it does.
    if (has_programs()) return;
    if (stage_ == Stage::measured || signal == SIGTERM || signal == SIGHUP) visis_.hurry();
    finish();
}

/// Looks at whether the run is over, once the event in hand has been dealt with.
void Run::review() {
    review_timer_.at(0, [this] {
        const auto attached = [](const DaemonLink& link) { return link.is_attached(); };
        if (has_programs()) return;
        if (holds_ == 0 && (!awaits_descendants_ || busy_links().empty()) && !cluster_.any(&RemoteHost::is_awaited) &&
            std::none_of(hosts.links().begin(), hosts.links().end(), attached))
            finish();
        const bool daemon_gone = !local_ || local_->has_exited() || local_->link().was_lost();
        if (stage_ == Stage::measured && daemon_gone && (!agent_ || agent_->has_exited()) && cluster_.is_over() &&
            visis_.is_done())
            loop.stop();
    });
}

} // namespace pleat

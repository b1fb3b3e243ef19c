#include "platforms/m68020/host/machine.hpp"

#include "common/error.hpp"
#include "common/text/nearest.hpp"
#include "platforms/m68020/host/profile.hpp"
#include "platforms/m68020/host/session.hpp"
#include "platforms/m68020/host/tasks.hpp"

#include <csignal>

namespace pleat::m68020 {
namespace {

constexpr Nanos patience_for_hello = 10 * second;
/// Beyond the agent's own, so that the counts of an agent that gave up can still be fetched.
constexpr Nanos extra_patience = 30 * second;
/// In seconds. The fastest emulator takes longer to fill a 32-bit counter.
constexpr unsigned longest_patience = 300;
constexpr Nanos rows_period = 190 * millisecond;
constexpr u32 amiga_table_capacity = 32768;

CacheSystem caches_of(u32 processor) {
    const auto split = [](u32 size, u32 ways) {
        return CacheSystem{
            1, {{Cache::Kind::data, 1, size, 16, ways}, {Cache::Kind::instruction, 1, size, 16, ways}}, false};
    };
    switch (processor) {
    case 68020: return {1, {{Cache::Kind::instruction, 1, 256, 4, 1}}, false};
    case 68030: return split(256, 1);
    case 68040: return split(4096, 4);
    case 68060: return split(8192, 4);
    default: return {};
    }
}

class AgentMachine final : public Machine, Source {
public:
    AgentMachine(EventLoop& loop, Sink& sink, TraceSettings settings)
        : loop_(loop), sink_(sink), settings_(std::move(settings)) {
        declare_opcodes(sink, true);
        // The machine's name comes from the agent, and is wanted before any failure can be told.
        try {
            connect();
        } catch (const Error& error) {
            failure_ = error.what();
        }
    }

    std::string name() const override { return agent_ ? agent_->identity().board : "m68k"; }
    std::string architecture() const override {
        return agent_ ? fmt::format("m{}", agent_->identity().processor) : "m68k";
    }
    CacheSystem caches() const override { return caches_of(agent_ ? agent_->identity().processor : 0); }
    std::vector<Source*> sources() override { return {this}; }

    void attach(const std::string&, bool) override {
        if (!failure_.empty()) throw Error(failure_);
        if (session_) fail("an agent traces one task at a time");
        require_exact_mode();
        if (agent_->identity().system == System::amiga)
            start_on_amiga();
        else
            start_on_bare_metal();
    }
    void adopt(int) override { fail("{} cannot follow a Linux process", name()); }
    void pause(int pid) override { hold(pid, true); }
    void resume(int pid) override { hold(pid, false); }
    void detach(int pid) override {
        if (!is_ours(pid)) return;
        // The counting stops now, however long the last counts take to arrive.
        end_task(TaskState::detached);
        session_->hold(false);
        session_->stop_counting();
        collect();
    }

    void enable(const Request& request) override {
        if (profile_)
            profile_->enable(request);
        else
            early_requests_.push_back(request);
    }

    void collect() override {
        if (!session_) return;
        Session::News news = session_->take();
        for (const std::string& notice : news.notices) sink_.notice(notice);
        profile_->add(std::move(news.counts));
        for (const u32 handler : news.handlers_entered) profile_->add_signal_handler(handler);
        if (news.counts_missing) profile_->mark_incomplete();
        if (news.counting_over || now() - rows_sent_ >= rows_period) {
            rows_sent_ = now();
            profile_->send_rows();
        }
        if (news.ending) tell_ending(*news.ending);
        if (news.counting_over) end_task(news.task_ended ? TaskState::ended : TaskState::detached);
    }

private:
    void connect() {
        templates_.emplace(Templates::find(settings_.opcodes));
        if (settings_.by == "opcode" && templates_->need_code())
            fail("{} looks at extension words, which --by opcode does not see", templates_->file());
        const Nanos patience = settings_.patience * second + extra_patience;
        if (settings_.agent.empty()) {
            program_.emplace(settings_.command.at(0));
            link_.emplace(start_emulator(settings_, program_->extent), settings_.baud, patience);
        } else {
            link_.emplace(open_line(settings_.agent, settings_.baud), settings_.baud, patience_for_hello);
        }
        agent_.emplace(*link_);
        link_->set_patience(patience);
    }

    Mode mode() const { return settings_.mode == "flow" ? Mode::flow : Mode::all; }

    void require_exact_mode() const {
        const u32 exact = agent_->identity().exact_modes;
        if ((exact & mode_bit(mode())) != 0) return;
        const char* const remedy = exact == 0 ? "" : mode() == Mode::flow ? "; use --mode all" : "; use --mode flow";
        fail("the processor of {} failed the agent's test of --mode {}, so its counts would be wrong{}", name(),
             settings_.mode, remedy);
    }

    Agent::Plan plan() const {
        const bool has_symbols = !routines_.all().empty();
        const bool by_address =
            settings_.by.empty() ? has_symbols || templates_->need_code() : settings_.by == "address";
        Agent::Plan plan{mode(), (by_address ? option::by_address : 0) | (settings_.registers ? option::registers : 0),
                         std::min(settings_.patience, longest_patience)};
        if (settings_.function.empty()) return plan;
        if (!has_symbols) fail("--in needs symbols: an unstripped program, or --symbols for an Amiga task");
        for (const Routine* routine : routines_.find(settings_.function))
            if (routine->is_entry) plan.scope.push_back(routine->address);
        if (plan.scope.empty())
            fail("the program has no function {}. {}", settings_.function,
                 did_you_mean(settings_.function, routines_.names()));
        if (plan.scope.size() > max_scope)
            fail("{} names {} functions, and --in takes at most {}", settings_.function, plan.scope.size(), max_scope);
        return plan;
    }

    void start_on_bare_metal() {
        if (settings_.command.empty()) fail("the agent on {} has no tasks; give it a program after --", link_->name());
        if (!program_) program_.emplace(settings_.command[0]);
        routines_ = Routines(program_->symbols);
        Agent::Plan plan = this->plan();
        GuestMemory memory(*agent_, *program_, (plan.options & option::by_address) != 0);
        if (settings_.agent.empty()) plan.options |= option::wait_for_host;
        plan.table = memory.table();
        plan.capacity = memory.table_capacity();
        const Registers registers = memory.load(*program_, settings_.command);
        agent_->start(plan);
        agent_->resume(registers);
        const std::string& file = program_->file;
        follow(plan, Guest::pid, file.substr(file.rfind('/') + 1), file,
               std::make_unique<Guest>(*agent_, std::move(memory),
                                       std::initializer_list<int>{program_input, program_output, STDERR_FILENO}));
    }

    AmigaTask choose_task() {
        if (settings_.command.empty()) {
            AmigaTask task = find_task(agent_->tasks(), settings_.task);
            agent_->select(task);
            return task;
        }
        try {
            return agent_->load(settings_.command[0], argument_line(std::span(settings_.command).subspan(1)));
        } catch (const Error& error) {
            fail("cannot start {} on the Amiga: {}", settings_.command[0], error.what());
        }
    }

    void start_on_amiga() {
        const AmigaTask task = choose_task();
        if (!settings_.symbols.empty()) routines_ = Routines(read_hunk_symbols(settings_.symbols, task.segments));
        Agent::Plan plan = this->plan();
        if ((plan.options & option::by_address) != 0) plan.capacity = amiga_table_capacity;
        agent_->start(plan);
        follow(plan, task.number != 0 ? task.number : task.address, short_name(task), settings_.symbols, nullptr);
    }

    void follow(const Agent::Plan& plan, u32 pid, const std::string& title, const std::string& file,
                std::unique_ptr<Guest> guest) {
        pid_ = static_cast<int>(pid);
        title_ = title;
        task_ = sink_.tasks().process_started(pid_, title, -1);
        sink_.resources().module_loaded({title, file, "", true, [this] { return routines_.names(); }});
        profile_.emplace(sink_, *templates_,
                         Profile::Subject{task_, routines_, !plan.scope.empty(),
                                          (plan.options & option::by_address) != 0, plan.mode == Mode::flow});
        for (const Request& request : std::exchange(early_requests_, {})) profile_->enable(request);
        session_.emplace(*link_, *agent_, std::move(guest), [this] { loop_.post([this] { collect(); }); });
    }

    void end_task(TaskState state) {
        if (pid_ == 0) return;
        pid_ = 0;
        sink_.tasks().set_state(task_, state);
    }

    bool is_ours(int pid) const { return pid_ != 0 && (pid == 0 || pid == pid_); }

    void hold(int pid, bool held) {
        if (!is_ours(pid)) return;
        if (agent_->identity().system == System::amiga) fail("an AmigaOS task cannot be paused");
        session_->hold(held);
        sink_.tasks().set_state(task_, held ? TaskState::paused : TaskState::running);
    }

    void tell_ending(const Guest::Ending& ending) {
        if (ending.signal != 0 && ending.signal != SIGPIPE) {
            const Routine* const routine = routines_.at(ending.address);
            sink_.notice(fmt::format("{}: {} at {:#x}{}", title_, strsignal(ending.signal), ending.address,
                                     routine ? " in " + routine->name : ""));
        }
        sink_.tasks().program_ended(ending.status);
    }

    EventLoop& loop_;
    Sink& sink_;
    TraceSettings settings_;
    std::string failure_;
    std::optional<Templates> templates_;
    std::optional<Program> program_;
    std::optional<Link> link_;
    std::optional<Agent> agent_;

    std::vector<Request> early_requests_;
    Routines routines_;
    std::string title_;
    int pid_ = 0; ///< 0 unless it is being counted
    TaskId task_ = whole_host;
    std::optional<Profile> profile_;
    Nanos rows_sent_ = 0;
    std::optional<Session> session_;
};

} // namespace

std::unique_ptr<Machine> make_machine(EventLoop& loop, Sink& sink, TraceSettings settings) {
    return std::make_unique<AgentMachine>(loop, sink, std::move(settings));
}

std::string list_tasks(const TraceSettings& settings) {
    Link link(open_line(settings.agent, settings.baud), settings.baud, patience_for_hello);
    return task_table(Agent(link).tasks());
}

} // namespace pleat::m68020

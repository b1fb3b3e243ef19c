// The AmigaOS agent: a shell command that serves the host until it gets Ctrl-C.
#include "platforms/m68020/agent/amiga/command.hpp"
#include "platforms/m68020/agent/amiga/serial.hpp"
#include "platforms/m68020/agent/amiga/session.hpp"
#include "platforms/m68020/agent/amiga/target.hpp"
#include "platforms/m68020/agent/server.hpp"

namespace pleat::m68020::amiga {

extern "C" {
Exec* exec;
Library* dos;
Handler* volatile parking_exit;
Handler park, unparked, vertical_blank;
}

namespace {

constexpr u32 vertical_blank_number = 5;
constexpr u32 ticks_for_last_counts = 5 * ticks_per_second;
constexpr u32 failure = 20;
constexpr char agent_name[] = "pleat agent";

struct Options {
    int baud = 19200;
    /// Above ordinary programs, or a busy one would keep its own counts from being sent.
    int priority = 21;
};

enum class Life : u8 { starting, serving, asked_to_quit, ended };

volatile Life life;
Task server_task;
u32 server_stack[1024];
Interrupt clock = {{.type = Node::interrupt, .name = agent_name}, nullptr, vertical_blank};

class Words {
public:
    Words(const char* text, u32 size) : next_(text), end_(text + size) {}

    bool at_end() {
        while (next_ != end_ && is_gap(*next_)) ++next_;
        return next_ == end_;
    }
    /// Takes the next word if it is this one, in any letter case.
    bool take(const char* keyword) {
        if (at_end()) return false;
        const char* word = next_;
        for (; *keyword != 0; ++keyword, ++word)
            if (word == end_ || (*word | ' ') != (*keyword | ' ')) return false;
        if (word != end_ && !is_gap(*word)) return false;
        next_ = word;
        return true;
    }
    bool take_number(int& number, int lowest, int highest) {
        if (at_end()) return false;
        const bool negative = *next_ == '-';
        if (negative) ++next_;
        const char* const first = next_;
        for (number = 0; next_ != end_ && *next_ >= '0' && *next_ <= '9' && number <= highest; ++next_)
            number = 10 * number + (*next_ - '0');
        if (negative) number = -number;
        return next_ != first && (next_ == end_ || is_gap(*next_)) && number >= lowest && number <= highest;
    }

private:
    static bool is_gap(char letter) { return static_cast<u8>(letter) <= ' ' || letter == '='; }

    const char* next_;
    const char* end_;
};

bool parse(Words& words, Options& options) {
    while (!words.at_end()) {
        if (words.take("PRI") || words.take("PRIORITY")) {
            if (!words.take_number(options.priority, -127, 127)) return false;
        } else {
            words.take("BAUD");
            if (!words.take_number(options.baud, 300, 1'000'000)) return false;
        }
    }
    return true;
}

bool calibrate() {
    for (u32 tries = 0; tries < 10 * ticks_per_second; ++tries) {
        wait(session::wake);
        if (target::find_saved_context(session::process->task)) return true;
    }
    return false;
}

void serve() {
    if (calibrate()) life = Life::serving;
    parking_exit = unparked;
    for (;;) {
        wait(session::wake);
        for (int byte = 0; (byte = serial::receive_byte()) >= 0;) server::receive(byte);
        session::watch();
        if (life != Life::asked_to_quit) continue;
        session::quit();
        if (server::silence() < ticks_for_last_counts) continue;
        session::end();
        if (target::uninstall()) break;
    }
    serial::close();
    rem_int_server(vertical_blank_number, clock);
    // The process unloads this code, so it must not run before this task is gone.
    forbid();
    life = Life::ended;
    signal(session::process->task, session::wake);
}

/// Returns when the server has found where tasks' registers are saved, or has given up.
void start_server(int priority) {
    // The parked process never waits, so a server of a lower priority would never run.
    constexpr int8_t highest_priority = 127;
    server_task.node = {.type = Node::task, .priority = highest_priority, .name = agent_name};
    server_task.stack_begin = address_of(server_stack);
    server_task.stack_end = server_task.stack_begin + sizeof server_stack;
    server_task.stack_pointer = server_task.stack_end;
    List& memory = server_task.memory;
    memory = {reinterpret_cast<Node*>(&memory.tail), nullptr, reinterpret_cast<Node*>(&memory.head), 0};
    add_task(server_task, serve);
    add_int_server(vertical_blank_number, clock);
    park();
    set_task_pri(server_task, priority);
}

} // namespace

extern "C" void on_vertical_blank() {
    server::tick();
    signal(server_task, session::wake);
}

extern "C" u32 run_agent(const char* arguments, u32 size) {
    session::process = as_process(*exec->this_task);
    if (session::process->command_line.get() == nullptr) return failure;
    Words words(arguments, size);
    const bool asks = words.take("?");
    Options options;
    if (asks || !parse(words, options)) {
        print(asks ? "" : "pleat agent: bad arguments; the template is ");
        print("BAUD/N,PRI=PRIORITY/K/N\n");
        return asks ? 0 : failure;
    }

    target::install();
    start_server(options.priority);
    const char* trouble = nullptr;
    if (life != Life::serving)
        trouble = "pleat agent: cannot find where this system saves a task's registers\n";
    else if (!serial::open(options.baud, server_task, session::wake))
        trouble = "pleat agent: another program is using the serial port\n";
    print(trouble != nullptr ? trouble : "pleat agent: waiting on the serial port; Ctrl-C ends it\n");

    while (trouble == nullptr && (wait(session::wake | control_c) & control_c) == 0)
        command::proceed(*session::process);
    life = Life::asked_to_quit;
    while (life != Life::ended) {
        command::proceed(*session::process);
        wait(session::wake);
    }
    return trouble != nullptr ? failure : 0;
}

} // namespace pleat::m68020::amiga

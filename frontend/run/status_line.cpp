#include "frontend/run/status_line.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/report/summary.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

namespace pleat {
namespace {

constexpr Nanos draw_interval = 500 * millisecond;
constexpr std::string_view save_cursor = "\0337", restore_cursor = "\0338";
/// Some characters are two columns wide.
constexpr std::string_view cut_long_lines = "\033[?7l", wrap_long_lines = "\033[?7h";

winsize terminal_size() {
    winsize size{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col == 0) size = {24, 80, 0, 0};
    return size;
}

/// Editors and pagers take the terminal out of line mode.
bool terminal_is_free() {
    termios mode{};
    const int foreground = tcgetpgrp(STDERR_FILENO);
    return (foreground < 0 || foreground == getpgrp()) && tcgetattr(STDERR_FILENO, &mode) == 0 &&
           (mode.c_lflag & ICANON);
}

/// After Ctrl-S, or over a stalled connection, a write would hold up the whole run.
bool terminal_takes_output() {
    pollfd terminal{STDERR_FILENO, POLLOUT, 0};
    return poll(&terminal, 1, 0) == 1;
}

} // namespace

int terminal_columns() { return terminal_size().ws_col; }

void StatusLine::start() {
    const char* const kind = std::getenv("TERM");
    started_ = isatty(STDERR_FILENO) && !(kind && std::string_view(kind) == "dumb");
    if (started_) timer_.at(now() + draw_interval, [this] { draw(); });
}

void StatusLine::draw() {
    if (!started_) return;
    timer_.at(now() + draw_interval, [this] { draw(); });
    if (!terminal_takes_output()) return;
    const winsize size = terminal_size();
    const std::vector<std::string> lines = live_status(store_, size.ws_col - 1);
    const auto rows = static_cast<int>(lines.size());
    if (size.ws_row != screen_rows_ || rows != reserved_) hide();
    if (!terminal_is_free() || size.ws_row < 2 * rows) return hide();

    std::string text;
    if (reserved_ == 0) {
        if (!start_guard()) return;
        // Scrolls the rows free if need be, without moving the cursor out of its column.
        for (int row = 0; row < rows; ++row) text += "\033D";
        text += fmt::format("\033[{}A", rows);
    }
    reserved_ = rows;
    screen_rows_ = size.ws_row;
    text += fmt::format("{}\033[1;{}r{}", save_cursor, screen_rows_ - rows, cut_long_lines);
    for (int row = 0; row < rows; ++row)
        text += fmt::format("\033[{};1H\033[0m\033[2K{}{}", screen_rows_ - rows + 1 + row, row == 0 ? "\033[7m" : "",
                            lines[row]);
    text += fmt::format("\033[0m{}{}", wrap_long_lines, restore_cursor);
    std::fputs(text.c_str(), stderr);
}

void StatusLine::hide() {
    if (reserved_ == 0) return;
    const int first_row = screen_rows_ - reserved_ + 1;
    reserved_ = 0;
    std::fputs(fmt::format("{}\033[r\033[{};1H\033[J{}", save_cursor, first_row, restore_cursor).c_str(), stderr);
    write_all(guard_.get(), "\n");
    guard_ = Descriptor();
}

/// The scroll region would outlast a pleat that is killed. So a shell in a session of its own waits for a line, and
/// resets the terminal if its input ends without one.
bool StatusLine::start_guard() {
    // The escapes are left to printf, since ps would show them.
    const char* const script = R"(read -r line || printf '\0337\033[r\0338\033[J')";
    try {
        auto ends = wire::socket_pair();
        const auto prepare = [&] {
            setsid();
            dup2(ends.second.get(), STDIN_FILENO);
            dup2(STDERR_FILENO, STDOUT_FILENO);
        };
        children_.start_helper({"/bin/sh", "-c", script, "pleat-status"}, prepare, [](int) {});
        guard_ = std::move(ends.first);
    } catch (const Error&) {
        stop();
    }
    return started_;
}

void StatusLine::stop() {
    hide();
    timer_.cancel();
    started_ = false;
}

} // namespace pleat

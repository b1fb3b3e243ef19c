#pragma once

#include "common/event_loop.hpp"
#include "frontend/store/store.hpp"

namespace pleat {

/// The live figures in the bottom rows of the terminal. The rows above scroll without them, so the program's own
/// output is left as it is. It stands aside for a program that draws on the terminal itself, and in the background.
class StatusLine {
public:
    StatusLine(EventLoop& loop, const Store& store) : store_(store), timer_(loop) {}
    ~StatusLine() { stop(); }

    /// Does nothing unless standard error is a terminal.
    void start();
    void draw();
    /// Gives the rows back until the next draw().
    void hide();
    void stop();

private:
    const Store& store_;
    Timer timer_;
    bool started_ = false;
    int reserved_ = 0;
    int screen_rows_ = 0;
};

/// Of the terminal on standard error, or 0 if it is none.
int terminal_columns();

} // namespace pleat

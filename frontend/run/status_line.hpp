#pragma once

#include "frontend/process/children.hpp"
#include "frontend/store/store.hpp"

namespace pleat {

/// The live figures in the bottom rows of the terminal. The rows above scroll without them, so the program's own
/// output is left as it is. It stands aside for a program that draws on the terminal itself, and in the background.
class StatusLine {
public:
    StatusLine(EventLoop& loop, Children& children, const Store& store)
        : children_(children), store_(store), timer_(loop) {}
    ~StatusLine() { stop(); }

    /// Does nothing unless standard error is a terminal.
    void start();
    void draw();
    /// Gives the rows back until the next draw().
    void hide();
    void stop();

private:
    bool start_guard();

    Children& children_;
    const Store& store_;
    Timer timer_;
    Descriptor guard_; ///< to the helper that gives the rows back if pleat is killed
    bool started_ = false;
    int reserved_ = 0;
    int screen_rows_ = 0;
};

/// Of the terminal on standard error, or 0 if it is none.
int terminal_columns();

} // namespace pleat

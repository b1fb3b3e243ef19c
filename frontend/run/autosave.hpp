#pragma once

#include "frontend/hosts/hosts.hpp"
#include "frontend/recording/recorder.hpp"

namespace pleat {

/// A run's recording: names it, saves it once a second, and tells the user when that fails.
class Autosave {
public:
    /// `output` is as for -o: empty for a name of pleat's choosing, and /dev/null for no recording.
    Autosave(EventLoop& loop, Hosts& hosts, std::string output)
        : hosts_(hosts), timer_(loop), path_(std::move(output)) {}

    /// Creates the file. Only the first call counts.
    void open(std::string_view program, int pid);
    /// The same, for a run that has attached.
    void open_for_first_process();
    /// Empty if there is no recording.
    std::string path() const { return recorder_ ? path_ : ""; }
    void start();
    /// Saves for the last time. Returns whether the file holds the whole run.
    bool finish();
    /// Deletes the file, for a run that never began.
    void discard();

private:
    void save();

    Hosts& hosts_;
    Timer timer_;
    std::string path_;
    std::optional<Recorder> recorder_;
    bool opened_ = false;
    bool failing_ = false;
    bool told_of_replacing_ = false;
};

} // namespace pleat

#pragma once

#include "frontend/recording/changes.hpp"
#include "frontend/recording/writer.hpp"

#include <memory>

// Recordings: a store in an SQLite file that is whole at every moment of a run.
//
// RecordingChanges notes what changes in the store, and turns that into statements. RecordingWriter runs them as one
// transaction on a thread of its own. read_recording makes a store from a file of any format (format.hpp).
//
// Rules:
// - The store holds all that the file does, so a file that falls behind or is locked costs no memory and loses nothing.
// - The reader trusts no number in a file, and never writes to it.
// - A released format stays readable. tests/fixtures has a file of each.
namespace pleat {

/// Keeps a recording up to date with a store. Each save is one transaction, so the file opens whenever the process
/// is killed. If another program keeps the file locked, the whole store is written to a new file that takes its name.
class Recorder {
public:
    /// Creates the file, and starts the first save. A file that is in the way is first renamed PATH.N.
    Recorder(Store& store, const std::string& path);

    /// Starts writing what has changed, unless the last save is still under way. It never waits for the disk.
    void save();
    /// Why the file is behind, if saves are failing. They are tried again, and nothing is lost meanwhile.
    const std::string& problem() const { return writer_.problem(); }
    /// Writes all that has changed, and waits for it. Fails with the cause.
    void flush();
    /// Whether any save is known to have worked.
    bool has_saved() const { return writer_.has_written(); }
    /// Whether a locked file has had to be replaced.
    bool has_replaced_file() const { return writer_.has_replaced_file(); }
    /// Deletes the file, and gives the one that was in the way its name back.
    void discard() { writer_.discard(); }

private:
    void start_save();

    Store& store_;
    RecordingWriter writer_;
    std::optional<RecordingChanges> changes_;
};

/// Whether to read the samples with their times, which can be most of a file. Without them, it is as it was recorded.
enum class SampleTimes : std::uint8_t { always, if_needed };

/// Fails with the cause if the file is no recording, is damaged, or is of a later format.
std::unique_ptr<Store> read_recording(const std::string& path, SampleTimes sample_times = SampleTimes::always);

} // namespace pleat

#pragma once

#include "frontend/recording/database.hpp"

namespace pleat {

/// A new recording's file. Batches of statements are written to it one at a time, each as one transaction, on a
/// thread of their own: no disk, file server or reader holds up the caller. One that fails is kept and tried again,
/// unless another program has locked the file.
class RecordingWriter {
public:
    /// Creates the file. One that is in the way is first renamed PATH.N.
    explicit RecordingWriter(const std::string& path);
    ~RecordingWriter();

    /// Whether it has done with the last batch. Now and then this starts another try of one that failed.
    bool is_ready();
    /// Waits until it is ready, with one more try if need be. Fails with the problem.
    void wait();
    /// Only when it is ready.
    void start(Statements batch);
    /// Whether the last batch was given up because of a lock. The next one must then hold the whole recording. It goes
    /// into a new file, which takes the place of the locked one.
    bool is_locked_out() const { return locked_out_; }
    bool has_replaced_file() const { return has_replaced_file_; }
    /// Why the last try failed; empty if it worked.
    const std::string& problem() const { return problem_; }
    /// Whether any batch is known to be in the file.
    bool has_written() const { return has_written_; }

    /// From now on, no crash of the machine can damage the file. Until then, batches do not wait for the disk.
    void become_durable() { durable_ = true; }
    /// Deletes the file, and gives the one that was in the way its name back.
    void discard();

private:
    class File;
    struct Task;

    void try_writing();
    void take_outcome();

    std::string name_;
    std::unique_ptr<File> file_;
    std::unique_ptr<Task> task_; ///< the batch that is not yet known to be in the file
    std::string problem_;
    bool durable_ = false;
    bool has_written_ = false;
    bool locked_out_ = false;
    bool has_replaced_file_ = false;
};

} // namespace pleat

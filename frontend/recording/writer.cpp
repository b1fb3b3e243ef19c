#include "frontend/recording/writer.hpp"

#include "common/descriptor.hpp"
#include "common/files.hpp"
#include "frontend/recording/format.hpp"

#include <fcntl.h>
#include <future>
#include <malloc.h>
#include <sys/stat.h>

namespace pleat {
namespace {

/// Each try may take what room is left on a disk that the program needs too.
constexpr Nanos retry_interval = 10 * second;

/// A journal belongs to its file, and would otherwise be applied to the next one of that name.
bool rename_with_journal(const std::string& from, const std::string& to) {
    if (rename(from.c_str(), to.c_str()) != 0) return false;
    rename(journal_of(from).c_str(), journal_of(to).c_str());
    return true;
}

/// Returns the file's new name.
std::string move_aside(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
        fail("cannot record to {}: it is not a regular file. Name another with -o", path);
    std::string aside;
    for (int number = 1; aside.empty() || lstat(aside.c_str(), &status) == 0; ++number)
        aside = fmt::format("{}.{}", path, number);
    if (!rename_with_journal(path, aside)) fail_errno("cannot rename {} to {}", path, aside);
    return aside;
}

/// `aside` becomes the new name of the file that was in the way, if any.
Descriptor create_file(const std::string& name, std::string& aside) {
    // What a link leads to is moved aside, not the link, which may be /dev/stdout.
    const std::string path = real_path(name);
    for (;; aside = move_aside(path)) {
        if (Descriptor file{open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)}) return file;
        if (errno != EEXIST) fail("cannot record to {}: {}. Name another file with -o", name, std::strerror(errno));
    }
}

} // namespace

/// The part that the writing thread uses.
class RecordingWriter::File {
public:
    explicit File(const std::string& name) : descriptor_(create_file(name, aside_)), path_(real_path(name)) {}

    // The journal is SQLite's usual one. A write-ahead log would be faster, but it fails on network file systems and
    // in read-only folders, and after a kill the file would not be whole without it.
    void write(const Statements& batch, bool durable) {
        try {
            follow_renaming();
            if (!database_) {
                // Debian's SQLite would overwrite each deleted page, and a log gains nothing from a large cache.
                database_.emplace(path_, Database::Use::writing);
                database_->run_script("PRAGMA secure_delete = OFF; PRAGMA cache_size = 128");
            }
            database_->run_script(durable ? "PRAGMA synchronous = FULL; BEGIN" : "PRAGMA synchronous = OFF; BEGIN");
            if (!has_tables_)
                database_->run_script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                                  recording::application_id, recording::format, recording::schema)
                                          .c_str());
            database_->run(batch);
            database_->run_script("COMMIT");
            has_tables_ = true;
        } catch (const Error&) {
            database_.reset();
            throw;
        }
    }

    void remove() {
        database_.reset();
        if (!is_at(path_)) return;
        unlink(journal_of(path_).c_str());
        if (aside_.empty() || !rename_with_journal(aside_, path_)) unlink(path_.c_str());
    }

private:
    bool is_at(const std::string& path) const {
        struct stat own {};
        struct stat there {};
        return fstat(descriptor_.get(), &own) == 0 && lstat(path.c_str(), &there) == 0 && own.st_dev == there.st_dev &&
               own.st_ino == there.st_ino;
    }

    /// The user, or another run with the same -o, may rename the file, and SQLite finds the journal by that name.
    void follow_renaming() {
        if (is_at(path_)) return;
        database_.reset();
        const std::string path = real_path(fmt::format("/proc/self/fd/{}", descriptor_.get()));
        if (!is_at(path)) fail("it has been deleted");
        path_ = path;
        aside_.clear();
    }

    std::string aside_;     ///< where the file that had the name path_ is now, if there was one
    Descriptor descriptor_; ///< outlives database_, whose locks go when any descriptor of the file is closed
    std::string path_;
    std::optional<Database> database_;
    bool has_tables_ = false;
};

struct RecordingWriter::Task {
    Statements batch;
    Nanos next_try = 0;
    std::future<void> outcome; ///< valid from the start of a try until its outcome is taken
};

RecordingWriter::RecordingWriter(const std::string& path) : name_(path), file_(std::make_unique<File>(path)) {
    // Left to itself, malloc would put large batches between the histograms, and never give their room back.
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

RecordingWriter::~RecordingWriter() = default;

void RecordingWriter::start(Statements batch) {
    task_ = std::make_unique<Task>(Task{std::move(batch)});
    try_writing();
}

void RecordingWriter::try_writing() {
    task_->next_try = now() + retry_interval;
    // Where no thread can be started, this policy leaves the work to take_outcome().
    task_->outcome = std::async([&file = *file_, &batch = task_->batch, durable = durable_] {
        file.write(batch, durable);
        batch = {};
    });
}

void RecordingWriter::take_outcome() {
    try {
        task_->outcome.get();
        task_.reset();
        problem_.clear();
        has_written_ = true;
    } catch (const Error& error) {
        problem_ = fmt::format("cannot write the recording {}: {}", name_, error.what());
    }
}

bool RecordingWriter::is_ready() {
    if (!task_) return true;
    if (!task_->outcome.valid()) {
        if (now() >= task_->next_try) try_writing();
    } else if (task_->outcome.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) {
        take_outcome();
    }
    return !task_;
}

void RecordingWriter::wait() {
    if (task_ && task_->outcome.valid()) take_outcome();
    if (!task_) return;
    try_writing();
    take_outcome();
    if (task_) throw Error(problem_);
}

void RecordingWriter::discard() {
    task_.reset();
    file_->remove();
}

} // namespace pleat

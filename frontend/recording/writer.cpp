#include "frontend/recording/writer.hpp"

#include "common/descriptor.hpp"
#include "common/files.hpp"
#include "common/log.hpp"
#include "frontend/recording/format.hpp"
#include "frontend/recording/replaced_files.hpp"

#include <fcntl.h>
#include <future>
#include <malloc.h>
#include <sys/stat.h>
#include <tuple>

namespace pleat {
namespace {

/// Tries are rare, since each may fill what is left of a disk that the measured program needs too.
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

void copy_permissions(const Descriptor& from, const Descriptor& to) {
    struct stat status {};
    if (fstat(from.get(), &status) != 0) return;
    // Some file systems have neither owners nor modes.
    std::ignore = fchown(to.get(), status.st_uid, status.st_gid);
    fchmod(to.get(), status.st_mode & 0777);
}

// The journal is SQLite's usual one. A write-ahead log would be faster, but it fails on network file systems and in
// read-only folders, grows for as long as a reader stays, and after a kill the file would not be whole without it.
void commit(Database& database, const Statements& batch, bool durable, bool is_first) {
    // Debian's SQLite would overwrite each deleted page, and a log gains nothing from a large cache.
    database.run_script(durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = OFF");
    database.run_script("PRAGMA secure_delete = OFF; PRAGMA cache_size = 128; BEGIN EXCLUSIVE");
    if (is_first)
        database.run_script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                        recording::application_id, recording::format, recording::schema)
                                .c_str());
    database.run(batch);
    database.run_script("COMMIT");
}

} // namespace

/// The part that the writing thread uses.
class RecordingWriter::File {
public:
    explicit File(const std::string& name) : descriptor_(create_file(name, aside_)), path_(real_path(name)) {}

    /// Returns false if another program keeps the file locked.
    bool write(const Statements& batch, bool durable) {
        try {
            follow_renaming();
            replaced_.shield_journal();
            if (!database_) database_.emplace(path_, Database::Use::writing);
            commit(*database_, batch, durable, !has_tables_);
            has_tables_ = true;
            return true;
        } catch (const Error& error) {
            database_.reset();
            const auto* const inaccessible = dynamic_cast<const Database::Inaccessible*>(&error);
            if (inaccessible && inaccessible->locked) return false;
            throw;
        }
    }

    /// Writes a whole recording to a new file, which then takes this one's name in one step.
    void replace(const Statements& whole, bool durable) {
        follow_renaming();
        const std::string draft = fmt::format("{}.{}.new", path_, getpid());
        Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
        if (!file) fail_errno("cannot create {}", draft);
        try {
            copy_permissions(descriptor_, file);
            Database database(draft, Database::Use::writing);
            commit(database, whole, durable, true);
            // A journal here is that of the program with the lock, and would damage the new file.
            unlink(journal_of(path_).c_str());
            if (rename(draft.c_str(), path_.c_str()) != 0) fail_errno("cannot rename {}", draft);
        } catch (const Error&) {
            unlink(draft.c_str());
            throw;
        }
        std::swap(descriptor_, file);
        replaced_.add(std::move(file));
        has_tables_ = true;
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
    ReplacedFiles replaced_;
    bool has_tables_ = false;
};

struct RecordingWriter::Task {
    Statements batch;
    Nanos next_try = 0;
    /// Whether the batch was written. Valid from the start of a try until its outcome is taken.
    std::future<bool> outcome;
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
    task_->outcome = std::async([&file = *file_, &batch = task_->batch, durable = durable_, is_whole = locked_out_] {
        if (is_whole) file.replace(batch, durable);
        const bool written = is_whole || file.write(batch, durable);
        batch = {};
        return written;
    });
}

void RecordingWriter::take_outcome() {
    try {
        const bool written = task_->outcome.get();
        task_.reset();
        problem_.clear();
        if (!written) PLEAT_LOG("another program keeps {} locked", name_);
        has_written_ |= written;
        has_replaced_file_ |= locked_out_;
        locked_out_ = !written;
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

#include "frontend/recording/database.hpp"

#include "common/descriptor.hpp"

#include <fcntl.h>
#include <span>
#include <sqlite3.h>

namespace pleat {
namespace {

constexpr int reader_patience_ms = 10'000;
/// Enough for an ordinary query, and too short to be felt at the end of a run.
constexpr int writer_patience_ms = 250;

/// Lustre and NFS can be mounted without locks.
bool lacks_locks(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    flock question{.l_type = F_RDLCK};
    return file && fcntl(file.get(), F_GETLK, &question) != 0;
}

} // namespace

void Statements::put(std::string bytes, bool is_text) {
    items_.emplace_back(Bytes{static_cast<std::uint32_t>(strings_.size()), is_text});
    strings_.push_back(std::move(bytes));
}

std::int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Database::Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Database::Row::bytes(int column) const {
    const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(const std::string& path, Use use) : handle_(nullptr, sqlite3_close) {
    // "./" keeps a name such as ":memory:" or "file:x" a file's name.
    const std::string file = path.starts_with('/') ? path : "./" + path;
    // A reader writes only to undo the last save of a run that was killed, and only if it may. Without locks it
    // cannot tell such a save from one that is under way.
    const bool unlocked = lacks_locks(file);
    const int access = unlocked && use == Use::reading ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    sqlite3* opened = nullptr;
    const int result =
        sqlite3_open_v2(file.c_str(), &opened, access | SQLITE_OPEN_NOMUTEX, unlocked ? "unix-none" : nullptr);
    handle_.reset(opened);
    if (result != SQLITE_OK) fail_with_cause();
    // Recordings get passed around, and pleat's own have neither views nor triggers.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
    sqlite3_busy_timeout(opened, use == Use::reading ? reader_patience_ms : writer_patience_ms);
}

Database::~Database() {
    for (const auto& [text, statement] : prepared_) sqlite3_finalize(statement);
}

void Database::delete_cold_journal() {
    if (sqlite3_db_readonly(handle_.get(), "main") != 0) return;
    if (access(sqlite3_filename_journal(sqlite3_db_filename(handle_.get(), "main")), F_OK) != 0) return;
    // This change of mode deletes the journal, unless a writer has its lock.
    run_script("PRAGMA journal_mode = PERSIST; PRAGMA journal_mode = DELETE");
}

void Database::fail_with_cause() const {
    const int code = sqlite3_errcode(handle_.get());
    int cause = sqlite3_system_errno(handle_.get());
    // After a failed commit, only the file itself has kept it.
    if (cause == 0 && code == SQLITE_IOERR)
        sqlite3_file_control(handle_.get(), nullptr, SQLITE_FCNTL_LAST_ERRNO, &cause);
    const char* const words = sqlite3_errmsg(handle_.get());
    if (code == SQLITE_BUSY) throw Inaccessible("another program keeps it locked", true);
    if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
        throw Inaccessible(cause ? std::strerror(cause) : words, false);
    if (code == SQLITE_READONLY) throw Inaccessible(words, false);
    throw Error(words);
}

void Database::run_script(const char* statements) {
    if (sqlite3_exec(handle_.get(), statements, nullptr, nullptr, nullptr) != SQLITE_OK) fail_with_cause();
}

void Database::run(const Statements& statements) {
    auto values = statements.items_.begin();
    for (auto item = values; item != statements.items_.end(); ++item) {
        const auto* const text = std::get_if<const char*>(&*item);
        if (!text) continue;
        sqlite3_stmt* const statement = prepare(*text);
        for (auto value = values; value != item; ++value) {
            const auto index = static_cast<int>(value - values) + 1;
            if (const auto* const integer = std::get_if<std::int64_t>(&*value)) {
                sqlite3_bind_int64(statement, index, *integer);
            } else if (const auto* const real = std::get_if<double>(&*value)) {
                sqlite3_bind_double(statement, index, *real);
            } else {
                const auto [place, is_text] = std::get<Statements::Bytes>(*value);
                const std::string& bytes = statements.strings_[place];
                if (is_text)
                    sqlite3_bind_text64(statement, index, bytes.data(), bytes.size(), SQLITE_STATIC, SQLITE_UTF8);
                else
                    sqlite3_bind_blob64(statement, index, bytes.data(), bytes.size(), SQLITE_STATIC);
            }
        }
        values = item + 1;
        execute(statement, {});
    }
}

void Database::each_row(const char* query, const std::function<void(const Row&)>& visit) {
    execute(prepare(query), visit);
}

sqlite3_stmt* Database::prepare(const char* statement) {
    sqlite3_stmt*& prepared = prepared_[statement];
    if (!prepared && sqlite3_prepare_v2(handle_.get(), statement, -1, &prepared, nullptr) != SQLITE_OK)
        fail_with_cause();
    return prepared;
}

void Database::execute(sqlite3_stmt* statement, const std::function<void(const Row&)>& visit) {
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> reset(statement, sqlite3_reset);
    int result = sqlite3_step(statement);
    for (; result == SQLITE_ROW; result = sqlite3_step(statement)) visit(Row(statement));
    if (result != SQLITE_DONE) fail_with_cause();
}

} // namespace pleat

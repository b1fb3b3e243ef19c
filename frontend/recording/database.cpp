#include "frontend/recording/database.hpp"

#include "common/error.hpp"

#include <memory>
#include <sqlite3.h>

namespace pleat {

std::int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Database::Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Database::Row::bytes(int column) const {
    const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(const std::string& path, int patience_ms) {
    // "./" keeps a name such as ":memory:" or "file:x" a file's name. A reader needs to write only to undo the
    // last step of a run that was killed; SQLite opens the file read-only where it must.
    const std::string file = path.starts_with('/') ? path : "./" + path;
    if (sqlite3_open_v2(file.c_str(), &handle_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr) != SQLITE_OK) {
        const std::unique_ptr<sqlite3, int (*)(sqlite3*)> failed(handle_, sqlite3_close);
        fail_with_cause();
    }
    // Recordings get passed around, and pleat's own have neither views nor triggers.
    sqlite3_db_config(handle_, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_db_config(handle_, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
    set_patience(patience_ms);
}

Database::~Database() {
    for (const auto& [text, statement] : prepared_) sqlite3_finalize(statement);
    sqlite3_close(handle_);
}

void Database::set_patience(int patience_ms) { sqlite3_busy_timeout(handle_, patience_ms); }

void Database::fail_with_cause() const {
    const int code = sqlite3_errcode(handle_), cause = sqlite3_system_errno(handle_);
    const bool from_system = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0;
    fail("{}", from_system ? std::strerror(cause) : sqlite3_errmsg(handle_));
}

void Database::run_script(const char* statements) {
    if (sqlite3_exec(handle_, statements, nullptr, nullptr, nullptr) != SQLITE_OK) fail_with_cause();
}

sqlite3_stmt* Database::prepare(const char* statement) {
    sqlite3_stmt*& prepared = prepared_[statement];
    if (!prepared && sqlite3_prepare_v2(handle_, statement, -1, &prepared, nullptr) != SQLITE_OK) fail_with_cause();
    return prepared;
}

void Database::finish(sqlite3_stmt* statement, const std::function<void(const Row&)>& visit) {
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> reset(statement, sqlite3_reset);
    int result = SQLITE_OK;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) visit(Row(statement));
    if (result != SQLITE_DONE) fail_with_cause();
}

void Database::begin() {
    if (sqlite3_get_autocommit(handle_)) run("BEGIN");
}

bool Database::commit() {
    const int result = sqlite3_exec(handle_, "COMMIT", nullptr, nullptr, nullptr);
    if (result != SQLITE_OK && result != SQLITE_BUSY) fail_with_cause();
    return result == SQLITE_OK;
}

void Database::roll_back() { sqlite3_exec(handle_, "ROLLBACK", nullptr, nullptr, nullptr); }

void Database::bind_integer(sqlite3_stmt* statement, int index, std::int64_t value) {
    sqlite3_bind_int64(statement, index, value);
}

void Database::bind(sqlite3_stmt* statement, int index, double value) { sqlite3_bind_double(statement, index, value); }

void Database::bind(sqlite3_stmt* statement, int index, std::string_view value) {
    sqlite3_bind_text64(statement, index, value.data(), value.size(), SQLITE_STATIC, SQLITE_UTF8);
}

void Database::bind(sqlite3_stmt* statement, int index, Blob value) {
    sqlite3_bind_blob64(statement, index, value.bytes.data(), value.bytes.size(), SQLITE_STATIC);
}

} // namespace pleat

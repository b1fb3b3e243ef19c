#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace pleat {

/// An SQLite file. Failures are thrown as Error with SQLite's own words.
class Database {
public:
    struct Blob {
        std::string_view bytes;
    };

    class Row {
    public:
        explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
        std::int64_t integer(int column) const;
        double real(int column) const;
        /// Of a text or a blob; valid until the next row.
        std::string_view bytes(int column) const;
        std::string text(int column) const { return std::string(bytes(column)); }

    private:
        sqlite3_stmt* statement_;
    };

    /// The file must exist. `patience_ms` is how long to wait for another process's lock.
    Database(const std::string& path, int patience_ms);
    ~Database();
    Database(const Database&) = delete;
    Database& operator=(const Database&) = delete;

    void set_patience(int patience_ms);
    void run_script(const char* statements);
    /// Each statement is prepared once, so `statement` must be a literal.
    template <class... Values>
    void run(const char* statement, const Values&... values) {
        sqlite3_stmt* const prepared = prepare(statement);
        [[maybe_unused]] int index = 0;
        (bind(prepared, ++index, values), ...);
        finish(prepared, {});
    }
    void each_row(const char* query, const std::function<void(const Row&)>& visit) { finish(prepare(query), visit); }

    void begin();
    /// Returns false, and leaves the transaction open, while a reader is in the way.
    bool commit();
    void roll_back();

private:
    sqlite3_stmt* prepare(const char* statement);
    void finish(sqlite3_stmt* statement, const std::function<void(const Row&)>& visit);
    [[noreturn]] void fail_with_cause() const;

    template <class Value>
        requires std::integral<Value> || std::is_enum_v<Value>
    static void bind(sqlite3_stmt* statement, int index, Value value) {
        bind_integer(statement, index, static_cast<std::int64_t>(value));
    }
    static void bind_integer(sqlite3_stmt* statement, int index, std::int64_t value);
    static void bind(sqlite3_stmt* statement, int index, double value);
    static void bind(sqlite3_stmt* statement, int index, std::string_view value);
    static void bind(sqlite3_stmt* statement, int index, Blob value);

    sqlite3* handle_ = nullptr;
    std::map<const char*, sqlite3_stmt*> prepared_;
};

} // namespace pleat

#pragma once

#include "common/error.hpp"

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace pleat {

/// SQL statements with copies of their values, for a Database to run later.
class Statements {
public:
    struct Blob {
        std::string bytes;
    };

    /// Each statement is prepared once, so it must be a literal.
    template <class... Values>
    void add(const char* statement, Values&&... values) {
        (put(std::forward<Values>(values)), ...);
        items_.emplace_back(statement);
    }

private:
    friend class Database;

    struct Bytes {
        std::uint32_t index = 0; ///< in strings_
        bool is_text = true;
    };

    template <class Value>
        requires std::integral<Value> || std::is_enum_v<Value>
    void put(Value number) {
        items_.emplace_back(static_cast<std::int64_t>(number));
    }
    void put(double number) { items_.emplace_back(number); }
    void put(Blob blob) { put(std::move(blob.bytes), false); }
    void put(std::string bytes, bool is_text = true);

    /// Each statement follows its values.
    std::vector<std::variant<const char*, std::int64_t, double, Bytes>> items_;
    std::vector<std::string> strings_;
};

/// An SQLite file. Failures are thrown as Error.
class Database {
public:
    enum class Use : std::uint8_t { reading, writing };

    /// A failure that says nothing against what the file holds.
    struct Inaccessible : Error {
        Inaccessible(const char* cause, bool by_lock) : Error(cause), locked(by_lock) {}
        bool locked;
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

    /// The file must exist. A reader waits ten seconds for another program's lock on it, and a writer a quarter of one.
    Database(const std::string& path, Use use);
    ~Database();

    void run_script(const char* statements);
    void run(const Statements& statements);
    /// Deletes a journal that was left too early in a save to have anything to undo. SQLite would leave it lying.
    void delete_cold_journal();
    /// `query` must be a literal.
    void each_row(const char* query, const std::function<void(const Row&)>& visit);

private:
    sqlite3_stmt* prepare(const char* statement);
    void execute(sqlite3_stmt* statement, const std::function<void(const Row&)>& visit);
    [[noreturn]] void fail_with_cause() const;

    /// Closing it rolls back an open transaction.
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
    std::map<const char*, sqlite3_stmt*> prepared_;
};

/// The file that undoes an unfinished transaction. It exists only during one, or after a crash in one.
inline std::string journal_of(const std::string& path) { return path + "-journal"; }

} // namespace pleat

// Recordings that are sound as SQLite files and have the right checksums, but may hold anything in any cell.
#include "common/files.hpp"
#include "frontend/prometheus/open_metrics.hpp"
#include "frontend/recording/format.hpp"
#include "frontend/recording/recorder.hpp"
#include "frontend/report/comparison.hpp"
#include "frontend/report/exports.hpp"
#include "frontend/report/summary.hpp"
#include "frontend/visis/browsing.hpp"
#include "tests/fuzz/fuzzer.hpp"

#include <sqlite3.h>

namespace pleat::fuzz {
namespace {

/// Each piece of an input is a row: its table's name and its cells. A cell is its SQLite type and its bytes.
constexpr std::string_view cell_mark = "\xfc\xfb";

class Sqlite {
public:
    using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

    explicit Sqlite(const std::string& path) {
        require(sqlite3_open_v2(path.c_str(), &handle_, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK);
    }
    ~Sqlite() { sqlite3_close(handle_); }

    Statement prepare(const std::string& text) {
        sqlite3_stmt* statement = nullptr;
        sqlite3_prepare_v2(handle_, text.c_str(), -1, &statement, nullptr);
        return {statement, sqlite3_finalize};
    }
    void run(const std::string& script) { sqlite3_exec(handle_, script.c_str(), nullptr, nullptr, nullptr); }
    sqlite3* handle() { return handle_; }

private:
    sqlite3* handle_ = nullptr;
};

template <class Number>
std::string bytes_of(Number number) {
    const std::string bytes(reinterpret_cast<const char*>(&number), sizeof number);
    return bytes.substr(0, bytes.find_last_not_of('\0') + 1);
}

template <class Number>
Number number_in(std::string_view bytes) {
    Number number = 0;
    bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
}

std::string read_cell(sqlite3_stmt* row, int column) {
    const auto type = static_cast<char>(sqlite3_column_type(row, column));
    if (type == SQLITE_INTEGER) return type + bytes_of(sqlite3_column_int64(row, column));
    if (type == SQLITE_FLOAT) return type + bytes_of(sqlite3_column_double(row, column));
    return type + Database::Row(row).text(column);
}

void bind_cell(sqlite3_stmt* row, int place, std::string_view cell) {
    const unsigned type = take_byte(cell);
    const auto size = static_cast<int>(cell.size());
    switch (type) {
    case SQLITE_INTEGER: sqlite3_bind_int64(row, place, number_in<std::int64_t>(cell)); break;
    case SQLITE_FLOAT: sqlite3_bind_double(row, place, number_in<double>(cell)); break;
    case SQLITE_TEXT: sqlite3_bind_text(row, place, cell.data(), size, SQLITE_STATIC); break;
    case SQLITE_BLOB: sqlite3_bind_blob(row, place, cell.data(), size, SQLITE_STATIC); break;
    default: break;
    }
}

Inputs rows_of_fixture() {
    Sqlite file(scratch_file("fixture", read_whole_file(fixture("format2.pleat"), 1 << 20)));
    Inputs rows;
    const auto tables = file.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'");
    while (sqlite3_step(tables.get()) == SQLITE_ROW) {
        const std::string table = Database::Row(tables.get()).text(0);
        for (const auto row = file.prepare("SELECT * FROM " + table); sqlite3_step(row.get()) == SQLITE_ROW;) {
            std::string& cells = rows.emplace_back(table);
            for (int column = 0; column < sqlite3_column_count(row.get()); ++column)
                cells.append(cell_mark).append(read_cell(row.get(), column));
        }
    }
    return {from_pieces(rows)};
}

/// A row that SQLite refuses is left out.
void insert(Sqlite& file, std::string_view row) {
    const auto cells = pieces(row, cell_mark);
    if (cells[0].find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != row.npos) return;
    std::string places = "?";
    for (std::size_t cell = 2; cell < cells.size(); ++cell) places += ",?";
    const auto statement = file.prepare(fmt::format("INSERT INTO {} VALUES({})", cells[0], places));
    if (!statement) return;
    for (std::size_t cell = 1; cell < cells.size(); ++cell)
        bind_cell(statement.get(), static_cast<int>(cell), cells[cell]);
    sqlite3_step(statement.get());
}

void checksum_in_sql(sqlite3_context* result, int, sqlite3_value** data) {
    const auto* const bytes = static_cast<const char*>(sqlite3_value_blob(*data));
    sqlite3_result_int64(result, recording::checksum({bytes, static_cast<std::size_t>(sqlite3_value_bytes(*data))}));
}

std::string save_rows(std::string_view input) {
    const std::string path = scratch_file("rows.pleat", "");
    Sqlite file(path);
    sqlite3_create_function(file.handle(), "checksum", 1, SQLITE_UTF8, nullptr, checksum_in_sql, nullptr, nullptr);
    file.run(fmt::format("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA page_size = 512; BEGIN;"
                         "PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                         recording::application_id, recording::format, recording::schema));
    for (const std::string_view row : pieces(input)) insert(file, row);
    file.run("UPDATE slices SET checksum = checksum(data); COMMIT");
    return path;
}

void require_json(const std::string& text) {
    static Sqlite judge(":memory:");
    const auto question = judge.prepare("SELECT json_valid(?)");
    sqlite3_bind_text(question.get(), 1, text.data(), static_cast<int>(text.size()), SQLITE_STATIC);
    require(sqlite3_step(question.get()) == SQLITE_ROW && sqlite3_column_int(question.get(), 0) == 1);
}

std::string written(const std::function<void(std::FILE*)>& write) {
    char* bytes = nullptr;
    std::size_t size = 0;
    std::FILE* const out = open_memstream(&bytes, &size);
    accepts([&] { write(out); });
    std::fclose(out);
    const std::unique_ptr<char, void (*)(void*)> owner(bytes, std::free);
    return {bytes, size};
}

void read_and_present(std::string_view input) {
    static const auto original = read_recording(fixture("format1.pleat"));
    const auto store = read_recording(save_rows(input));
    present(*store);
    const Comparison comparison(*original, *store);
    comparison.text("before", "after", true);
    require_json(comparison.json());
}

const Fuzzer recording_rows("recording", read_and_present, rows_of_fixture);

} // namespace

void present(const Store& store) {
    constexpr int columns = 60;
    constexpr std::size_t limit = 10;
    for (std::size_t phase = 0; phase < store.phases().size(); ++phase) {
        text_report(store, phase);
        require_json(written([&](std::FILE* out) { write_json(store, phase, out); }));
        written([&](std::FILE* out) { write_csv(store, phase, out); });
        written([&](std::FILE* out) { write_folded(store, phase, out); });
    }
    summary(store, "a.pleat", columns);
    live_status(store, columns);
    for (OpenMetricsPage page(store); !page.next_piece().empty();) continue;
    encode_matches(store.resources, "", limit);
    encode_stacks(store, {}, 0, {.activities = ~0U});
    encode_findings(store.findings());
    encode_search(store.search());
}

} // namespace pleat::fuzz

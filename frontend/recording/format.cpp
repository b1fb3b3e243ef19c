#include "frontend/recording/format.hpp"

#include "common/error.hpp"

#include <zlib.h>

namespace pleat::recording {
namespace {

constexpr std::size_t longest_number = 10;

// Numbers are unsigned LEB128.
void put(char*& out, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
    *out++ = static_cast<char>(number);
}

std::uint64_t take(std::string_view& data) {
    std::uint64_t number = 0;
    for (std::size_t at = 0; at < std::min(data.size(), longest_number); ++at) {
        const auto byte = static_cast<unsigned char>(data[at]);
        number |= std::uint64_t{byte & 0x7fU} << 7 * at;
        if (byte >= 0x80) continue;
        data.remove_prefix(at + 1);
        return number;
    }
    fail("a histogram is cut short");
}

std::size_t take_count(std::string_view& data) {
    const std::uint64_t count = take(data);
    if (count > data.size()) fail("a histogram is cut short");
    return count;
}

} // namespace

const char* const schema = R"(
CREATE TABLE run(title TEXT, bins INT, width INT, opcodes INT, finished INT, release TEXT);
CREATE TABLE metrics(id INTEGER PRIMARY KEY, name TEXT, units TEXT, help TEXT, level INT, scale REAL);
CREATE TABLE resources(id INTEGER PRIMARY KEY, parent INT, name TEXT, host INT, system_id INT, rank INT, state INT,
                       library INT, start INT, stop INT);
CREATE TABLE histograms(id INTEGER PRIMARY KEY, metric INT, machine INT, process INT, procedure INT, opcode INT,
                        marks INT);
CREATE TABLE phases(id INTEGER PRIMARY KEY, name TEXT, start INT);
CREATE TABLE slices(id INTEGER PRIMARY KEY, phase INT, width INT, checksum INT, data BLOB);
CREATE TABLE calls(id INTEGER PRIMARY KEY, parent INT, procedure INT);
CREATE TABLE stacks(task INT, phase INT, call INT, computing INT, sync_wait INT, sync_spin INT, io_wait INT, idle INT,
                    PRIMARY KEY(task, phase, call)) WITHOUT ROWID;
CREATE TABLE trace(kind INT, machine TEXT, key INT, value INT, text TEXT, place TEXT,
                   PRIMARY KEY(kind, machine, key)) WITHOUT ROWID;
CREATE TABLE named(metric INT, focus TEXT, function TEXT);
CREATE TABLE resolutions(function TEXT, procedure INT);
CREATE TABLE modules(name TEXT, file TEXT, build_id TEXT, executable INT);
CREATE TABLE facts(subject TEXT, key TEXT, value TEXT);
CREATE TABLE notices(text TEXT);
CREATE TABLE findings(hypothesis TEXT, focus TEXT, share REAL, at INT, start INT, stop INT, text TEXT);
CREATE TABLE search(parent INT, hypothesis TEXT, focus TEXT, verdict INT, share REAL);
CREATE TABLE evidence(in_search INT, owner INT, metric TEXT, focus TEXT);
)";

void append_slice(std::string& data, std::uint64_t histogram, const Slice& slice) {
    const std::size_t start = data.size();
    data.resize(start + longest_number * (4 + slice.words.size() + 2 * slice.measured.size()));
    char* out = data.data() + start;
    put(out, histogram);
    put(out, slice.first);
    put(out, slice.words.size());
    for (const std::int64_t word : slice.words) put(out, word);
    put(out, slice.measured.size());
    for (const Span span : slice.measured) {
        put(out, span.begin);
        put(out, span.length());
    }
    data.resize(out - data.data());
}

std::uint64_t take_slice(std::string_view& data, Slice& slice) {
    const std::uint64_t histogram = take(data);
    slice.first = static_cast<int>(take(data));
    slice.words.resize(take_count(data));
    for (std::int64_t& word : slice.words) word = static_cast<std::int64_t>(take(data));
    slice.measured.resize(take_count(data));
    for (Span& span : slice.measured) {
        const std::uint64_t begin = take(data);
        span = {static_cast<Nanos>(begin), static_cast<Nanos>(begin + take(data))};
    }
    return histogram;
}

std::uint32_t checksum(std::string_view data) {
    return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()));
}

} // namespace pleat::recording

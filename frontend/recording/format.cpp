#include "frontend/recording/format.hpp"

#include "common/error.hpp"

#include <utility>
#include <zlib.h>

namespace pleat::recording {
namespace {

constexpr std::size_t longest_number = 10;
constexpr char end_of_group = 0;
constexpr std::uint64_t longest_time = std::uint64_t{1} << 60;

// Numbers are unsigned LEB128.
void put_number(char*& out, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
    *out++ = static_cast<char>(number);
}

[[gnu::always_inline]] inline std::uint64_t take_number(std::string_view& data) {
    std::uint64_t number = 0;
    for (std::size_t at = 0; at < std::min(data.size(), longest_number); ++at) {
        const auto byte = static_cast<unsigned char>(data[at]);
        number |= std::uint64_t{byte & 0x7fU} << 7 * at;
        if (byte >= 0x80) continue;
        data.remove_prefix(at + 1);
        return number;
    }
    fail("a histogram or a sample is cut short");
}

std::size_t take_count(std::string_view& data) {
    const std::uint64_t count = take_number(data);
    if (count > data.size()) fail("a histogram is cut short");
    return count;
}

/// So that what is decoded stays in proportion to the data.
bool can_share_spans(const Slice& slice) { return slice.measured.size() <= slice.words.size(); }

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
                    computing_squares REAL, sync_wait_squares REAL, sync_spin_squares REAL, io_wait_squares REAL,
                    idle_squares REAL, PRIMARY KEY(task, phase, call)) WITHOUT ROWID;
CREATE TABLE samples(activity INT, block INT, threshold REAL, checksum INT, data BLOB, PRIMARY KEY(activity, block));
CREATE TABLE sample_owners(id INTEGER PRIMARY KEY, task INT);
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

void SliceEncoder::add(std::uint64_t histogram, const Slice& slice) {
    const std::size_t start = data_.size();
    data_.resize(start + longest_number * (5 + slice.words.size() + 2 * slice.measured.size()));
    char* out = data_.data() + start;
    const bool alike = slice.first == first_ && slice.words.size() == buckets_ && slice.measured == measured_;
    if (start == 0 || !alike || !can_share_spans(slice)) {
        if (start > 0) *out++ = end_of_group;
        put_number(out, first_ = slice.first);
        put_number(out, buckets_ = slice.words.size());
        measured_ = slice.measured;
        put_number(out, measured_.size());
        for (const Span span : measured_) {
            put_number(out, span.begin);
            put_number(out, span.length());
        }
    }
    put_number(out, histogram);
    for (const std::int64_t word : slice.words) put_number(out, word);
    data_.resize(out - data_.data());
}

std::string SliceEncoder::take() { return std::exchange(data_ += end_of_group, {}); }

void decode_slices(std::string_view data, const std::function<void(std::uint64_t, const Slice&)>& visit) {
    for (Slice slice; !data.empty();) {
        slice.first = static_cast<int>(take_number(data));
        slice.words.resize(take_count(data));
        slice.measured.resize(take_count(data));
        for (Span& span : slice.measured) {
            const std::uint64_t begin = take_number(data);
            span = {static_cast<Nanos>(begin), static_cast<Nanos>(begin + take_number(data))};
        }
        for (int members = 0; const std::uint64_t histogram = take_number(data); ++members) {
            if (members > 0 && !can_share_spans(slice)) fail("histograms share more spans than buckets");
            for (std::int64_t& word : slice.words) word = static_cast<std::int64_t>(take_number(data));
            visit(histogram, slice);
        }
    }
}

std::string encode_samples(const KeptSamples::Pool& pool, std::size_t block) {
    constexpr std::size_t numbers_in_sample = 6;
    const std::size_t first = block * KeptSamples::block_size;
    const std::size_t end = std::min(first + KeptSamples::block_size, pool.samples.size());
    std::string data((end - first) * numbers_in_sample * longest_number, 0);
    char* out = data.data();
    Nanos earlier = 0;
    for (std::size_t place = first; place < end; ++place) {
        const KeptSamples::Sample& sample = pool.samples[place];
        const Nanos step = sample.end - earlier;
        earlier = sample.end;
        put_number(out, step < 0 ? -2 * step - 1 : 2 * step);
        for (const float time : {sample.length, sample.time, std::min(sample.weight, static_cast<float>(longest_time))})
            put_number(out, static_cast<std::uint64_t>(time));
        put_number(out, sample.owner);
        put_number(out, sample.call);
    }
    return data.substr(0, out - data.data());
}

void decode_samples(std::string_view data, const std::function<void(KeptSamples::Sample)>& visit) {
    const auto take_time = [&] {
        const std::uint64_t time = take_number(data);
        if (time > longest_time) fail("a sample has an impossible time");
        return static_cast<float>(time);
    };
    for (std::uint64_t end = 0; !data.empty();) {
        const std::uint64_t step = take_number(data);
        end += step % 2 == 0 ? step / 2 : ~(step / 2);
        if (end > longest_time) fail("a sample has an impossible time");
        KeptSamples::Sample sample{static_cast<Nanos>(end)};
        sample.length = take_time();
        sample.time = take_time();
        sample.weight = take_time();
        sample.owner = static_cast<std::uint32_t>(take_number(data));
        sample.call = static_cast<CallId>(take_number(data));
        visit(sample);
    }
}

std::uint32_t checksum(std::string_view data) {
    return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()));
}

} // namespace pleat::recording

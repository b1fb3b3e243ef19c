#include "frontend/recording/format.hpp"

#include "common/leb128.hpp"

#include <utility>
#include <zlib.h>

namespace pleat::recording {
namespace {

constexpr char end_of_group = 0;
constexpr std::uint64_t longest_time = std::uint64_t{1} << 60;

/// So that what is decoded stays in proportion to the data.
bool can_share_spans(const Slice& slice) { return slice.measured.size() <= slice.words.size(); }

} // namespace

const char* const schema = R"(
CREATE TABLE run(title TEXT, bins INT, width INT, traces_instructions INT, finished INT, release TEXT);
CREATE TABLE metrics(id INTEGER PRIMARY KEY, name TEXT, units TEXT, help TEXT, kind INT, scale REAL);
CREATE TABLE hierarchies(root INTEGER PRIMARY KEY, name TEXT, flat INT, always_named INT, why_unmeasured TEXT,
                         sampled INT, of_files INT);
CREATE TABLE hierarchy_metrics(root INT, metric TEXT);
CREATE TABLE resources(id INTEGER PRIMARY KEY, parent INT, name TEXT, host INT, system_id INT, rank INT, state INT,
                       library INT, start INT, stop INT, depth INT, code_kind INT, role INT, title TEXT);
CREATE TABLE refinements(id INT, node INT, PRIMARY KEY(id, node)) WITHOUT ROWID;
CREATE TABLE histograms(id INTEGER PRIMARY KEY, metric INT, machine INT, process INT, procedure INT, refinement INT,
                        marks INT);
CREATE TABLE phases(id INTEGER PRIMARY KEY, name TEXT, start INT);
CREATE TABLE slices(id INTEGER PRIMARY KEY, phase INT, width INT, checksum INT, data BLOB);
CREATE TABLE calls(id INTEGER PRIMARY KEY, parent INT, procedure INT, inlined INT);
CREATE TABLE node_lists(id INTEGER PRIMARY KEY, rest INT, node INT);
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
CREATE TABLE sources(file TEXT PRIMARY KEY, size INT, data BLOB);
CREATE TABLE notices(text TEXT);
CREATE TABLE findings(hypothesis TEXT, focus TEXT, share REAL, at INT, start INT, stop INT, text TEXT);
CREATE TABLE search(parent INT, hypothesis TEXT, focus TEXT, verdict INT, share REAL);
CREATE TABLE evidence(in_search INT, owner INT, metric TEXT, focus TEXT);
)";

void SliceEncoder::add(std::uint64_t histogram, const Slice& slice) {
    const std::size_t start = data_.size();
    data_.resize(start + leb128::longest * (6 + slice.words.size() + 2 * slice.measured.size()));
    char* out = data_.data() + start;
    const bool has_distributions = !slice.distributions.empty();
    const bool alike = slice.first == first_ && slice.words.size() == buckets_ &&
                       has_distributions == has_distributions_ && slice.measured == measured_;
    if (start == 0 || !alike || !can_share_spans(slice)) {
        first_ = slice.first;
        buckets_ = slice.words.size();
        has_distributions_ = has_distributions;
        measured_ = slice.measured;
        if (start > 0) leb128::put(out, end_of_group);
        leb128::put(out, has_distributions_ ? 1 : 0);
        leb128::put(out, first_);
        leb128::put(out, buckets_);
        leb128::put(out, measured_.size());
        for (const Span span : measured_) {
            leb128::put(out, span.begin);
            leb128::put(out, span.length());
        }
    }
    leb128::put(out, histogram);
    for (const std::int64_t word : slice.words) leb128::put(out, word);
    data_.resize(out - data_.data());
    for (const std::string& packed : slice.distributions) leb128::append_bytes(data_, packed);
}

std::string SliceEncoder::take() {
    data_ += end_of_group;
    return std::exchange(data_, {});
}

void decode_slices(std::string_view data, int data_format,
                   const std::function<void(std::uint64_t, const Slice&)>& visit) {
    for (Slice slice; !data.empty();) {
        const bool has_distributions = data_format > 1 && leb128::take(data) != 0;
        slice.first = static_cast<int>(leb128::take(data));
        slice.words.resize(leb128::take_count(data));
        slice.distributions.resize(has_distributions ? slice.words.size() : 0);
        slice.measured.resize(leb128::take_count(data));
        for (Span& span : slice.measured) {
            const std::uint64_t begin = leb128::take(data);
            span = {static_cast<Nanos>(begin), static_cast<Nanos>(begin + leb128::take(data))};
        }
        for (int members = 0; const std::uint64_t histogram = leb128::take(data); ++members) {
            if (members > 0 && !can_share_spans(slice)) fail("histograms share more spans than buckets");
            for (std::int64_t& word : slice.words) word = static_cast<std::int64_t>(leb128::take(data));
            for (std::string& packed : slice.distributions) packed = leb128::take_bytes(data);
            visit(histogram, slice);
        }
    }
}

std::string encode_samples(const KeptSamples::Pool& pool, std::size_t block) {
    constexpr std::size_t numbers_in_sample = 7;
    const std::size_t first = block * KeptSamples::block_size;
    const std::size_t end = std::min(first + KeptSamples::block_size, pool.samples.size());
    std::string data((end - first) * numbers_in_sample * leb128::longest, 0);
    char* out = data.data();
    Nanos earlier = 0;
    for (std::size_t place = first; place < end; ++place) {
        const KeptSamples::Sample& sample = pool.samples[place];
        const Nanos step = sample.end - earlier;
        earlier = sample.end;
        leb128::put(out, step < 0 ? -2 * step - 1 : 2 * step);
        for (const float time : {sample.length, sample.time, std::min(sample.weight, static_cast<float>(longest_time))})
            leb128::put(out, static_cast<std::uint64_t>(time));
        leb128::put(out, sample.owner);
        leb128::put(out, sample.call);
        leb128::put(out, sample.nodes);
    }
    return data.substr(0, out - data.data());
}

void decode_samples(std::string_view data, int data_format, const std::function<void(KeptSamples::Sample)>& visit) {
    const auto take_time = [&] {
        const std::uint64_t time = leb128::take(data);
        if (time > longest_time) fail("a sample has an impossible time");
        return static_cast<float>(time);
    };
    for (std::uint64_t end = 0; !data.empty();) {
        const std::uint64_t step = leb128::take(data);
        end += step % 2 == 0 ? step / 2 : ~(step / 2);
        if (end > longest_time) fail("a sample has an impossible time");
        KeptSamples::Sample sample{static_cast<Nanos>(end)};
        sample.length = take_time();
        sample.time = take_time();
        sample.weight = take_time();
        sample.owner = static_cast<std::uint32_t>(leb128::take(data));
        sample.call = static_cast<CallId>(leb128::take(data));
        if (data_format > 1) sample.nodes = static_cast<NodeListId>(leb128::take(data));
        visit(sample);
    }
}

std::string deflated(std::string_view bytes) {
    uLongf size = compressBound(bytes.size());
    std::string data(size, 0);
    if (compress2(reinterpret_cast<Bytef*>(data.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                  bytes.size(), Z_BEST_SPEED) != Z_OK)
        throw std::bad_alloc();
    data.resize(size);
    return data;
}

std::string inflated(std::string_view data, std::size_t size) {
    std::string bytes(size, 0);
    uLongf filled = size;
    const int status = uncompress(reinterpret_cast<Bytef*>(bytes.data()), &filled,
                                  reinterpret_cast<const Bytef*>(data.data()), data.size());
    if (status != Z_OK || filled != size) fail("a source file is damaged");
    return bytes;
}

std::uint32_t checksum(std::string_view data) {
    return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()));
}

} // namespace pleat::recording

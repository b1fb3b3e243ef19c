#include "common/histogram.hpp"

#include "common/error.hpp"

#include <bit>
#include <cmath>
#include <span>

namespace pleat {
namespace {

// A histogram keeps this many spans beyond what packing needs, and never packs the newest, where late data lands.
constexpr std::size_t spare_spans = 1024;
constexpr std::size_t newest_spans = 256;

// A level's word is a double: its mean times the nanoseconds measured, which would overflow an integer.
double as_level(std::int64_t word) { return std::bit_cast<double>(word); }
std::int64_t level_word(double level) { return std::bit_cast<std::int64_t>(level); }

/// Wraps around instead of overflowing.
std::int64_t add_integers(std::uint64_t left, std::uint64_t right) { return static_cast<std::int64_t>(left + right); }

std::int64_t add_words(MetricKind kind, std::int64_t left, std::int64_t right) {
    return kind == MetricKind::level ? level_word(as_level(left) + as_level(right)) : add_integers(left, right);
}

bool is_nonzero(std::int64_t word) { return word != 0; }

/// amount * part / whole, to the nearest integer.
std::int64_t share(std::int64_t amount, Nanos part, Nanos whole) {
    const __int128_t rounded = static_cast<__int128_t>(amount) * part + (amount < 0 ? -whole : whole) / 2;
    // Dividing 128 bits takes a library call.
    const auto narrow = static_cast<std::int64_t>(rounded);
    return narrow == rounded ? narrow / whole : static_cast<std::int64_t>(rounded / whole);
}

/// The spans that share some time with `window`.
std::span<const Span> touching(const std::vector<Span>& spans, Span window) {
    const auto from =
        std::partition_point(spans.begin(), spans.end(), [&](Span span) { return span.end <= window.begin; });
    return {from, std::partition_point(from, spans.end(), [&](Span span) { return span.begin < window.end; })};
}

Nanos time_within(const std::vector<Span>& spans, Span window) {
    Nanos time = 0;
    for (const Span span : touching(spans, window)) time += span.overlap(window).length();
    return time;
}

/// Adds a span that begins no earlier than the last one does.
void append(std::vector<Span>& spans, Span span) {
    if (span.length() == 0) return;
    if (spans.empty() || span.begin > spans.back().end)
        spans.push_back(span);
    else
        spans.back().end = std::max(spans.back().end, span.end);
}

void unite(std::vector<Span>& spans, Span span) {
    const auto from =
        std::partition_point(spans.begin(), spans.end(), [&](Span other) { return other.end < span.begin; });
    const auto to = std::partition_point(from, spans.end(), [&](Span other) { return other.begin <= span.end; });
    if (from == to) {
        spans.insert(from, span);
        return;
    }
    *from = {std::min(from->begin, span.begin), std::max(to[-1].end, span.end)};
    spans.erase(from + 1, to);
}

} // namespace

Histogram::Histogram(MetricKind kind, double scale, Nanos width) : kind_(kind), width_(width), scale_(scale) {
    // Taken later, this room would lie between the words' first blocks, and keep them from being used again.
    measured_.reserve(1);
}

// The usual case, a rate's span that goes on from the last and ends in the next bucket, needs no searching.
bool Histogram::add_next_tick(Span span, std::int64_t amount) {
    if (kind_ != MetricKind::rate || words_.empty() || amount == 0) return false;
    const Nanos edge = (first_ + static_cast<Nanos>(words_.size())) * width_;
    if (span.begin < edge - width_ || span.begin > edge || span.end <= edge || span.end > edge + width_) return false;
    if (measured_.empty() || measured_.back().end != span.begin) return false;
    measured_.back().end = span.end;
    const std::int64_t before = share(amount, edge - span.begin, span.length());
    const std::size_t last = words_.size() - 1;
    words_.set(last, add_integers(words_[last], before));
    words_.push_back(amount - before);
    total_ = add_integers(total_, amount);
    return true;
}

void Histogram::add(Span span, std::int64_t amount) {
    if (add_next_tick(span, amount)) return;
    span.begin = std::max<Nanos>(span.begin, 0);
    if (span.length() == 0) {
        if (amount == 0 || kind_ == MetricKind::level) return;
        span.end = std::max<Nanos>(span.end, 1); // an amount needs some time to be seen in
        span.begin = span.end - 1;
    }
    mark(span);
    if (amount == 0) return;

    std::int64_t given = 0;
    for (auto bucket = static_cast<int>(span.begin / width_); bucket * width_ < span.end; ++bucket) {
        const Span part = span.overlap(times(bucket, bucket));
        if (kind_ == MetricKind::level) {
            accumulate(bucket, level_word(static_cast<double>(amount) * static_cast<double>(part.length())));
        } else {
            const std::int64_t due =
                part.end == span.end ? amount : share(amount, part.end - span.begin, span.length());
            accumulate(bucket, due - given);
            given = due;
        }
    }
}

void Histogram::merge(const Histogram& other) {
    for (std::size_t i = 0; i < other.words_.size(); ++i)
        accumulate(other.first_ + static_cast<int>(i), other.words_[i]);
    for (const Span span : other.measured_) unite(measured_, span);
    bound_spans();
}

void Histogram::fold() {
    if (!words_.empty()) {
        const int last = last_word() / 2;
        std::size_t index = 0;
        for (int bucket = first_ / 2; bucket <= last; ++bucket)
            words_.set(index++, add_words(kind_, word(2 * bucket), word(2 * bucket + 1)));
        words_.truncate(index);
        first_ /= 2;
    }
    width_ *= 2;
    bound_spans();
}

Slice Histogram::slice(int first, int last) const {
    Slice slice;
    copy_slice(first, last, slice);
    return slice;
}

void Histogram::copy_slice(int first, int last, Slice& slice) const {
    slice.first = first;
    slice.words.assign(std::max(last - first + 1, 0), 0);
    slice.measured.clear();
    if (last < first) return;
    if (const int from = std::max(first, first_), to = std::min(last, last_word()); from <= to)
        words_.read(from - first_, std::span(slice.words).subspan(from - first, to - from + 1));
    const Span window = times(first, last);
    for (const Span span : touching(measured_, window)) slice.measured.push_back(span.overlap(window));
}

void Histogram::assign(const Slice& slice, int bins) {
    check(slice, bins);
    replace_words(slice.first, slice.words);
    replace_spans(times(slice.first, slice.first + static_cast<int>(slice.words.size()) - 1), slice.measured);
}

void Histogram::check(const Slice& slice, int bins) const {
    if (slice.first < 0 || slice.first + std::ssize(slice.words) > bins)
        fail("{} buckets from bucket {} do not fit a histogram of {}", slice.words.size(), slice.first, bins);
    const auto is_number = [](std::int64_t word) { return std::isfinite(as_level(word)); };
    if (kind_ == MetricKind::level && !std::all_of(slice.words.begin(), slice.words.end(), is_number))
        fail("a histogram's level is not a number");

    const Nanos end = slice.first + std::ssize(slice.words);
    Nanos earliest = slice.first * width_;
    const auto check_gap_until = [&](Nanos time) {
        for (Nanos bucket = (earliest + width_ - 1) / width_; (bucket + 1) * width_ <= time; ++bucket)
            if (slice.words[bucket - slice.first] != 0)
                fail("a histogram has an amount in bucket {}, where no time was measured", bucket);
    };
    for (const Span span : slice.measured) {
        if (span.begin < earliest || span.end <= span.begin || span.end > end * width_)
            fail("a histogram's measured times are out of order or outside its buckets");
        check_gap_until(span.begin);
        earliest = span.end;
    }
    check_gap_until(end * width_);
}

void Histogram::replace_words(int first, std::span<const std::int64_t> words) {
    // Zeros at either end need no room of their own.
    const auto head = std::find_if(words.begin(), words.end(), is_nonzero);
    const auto tail = std::find_if(words.rbegin(), std::reverse_iterator(head), is_nonzero).base();
    const int last = std::min(first + static_cast<int>(words.size()) - 1, last_word());
    for (int bucket = std::max(first, first_); bucket <= last; ++bucket) {
        total_ = add_integers(total_, -static_cast<std::uint64_t>(word(bucket)));
        words_.set(bucket - first_, 0);
    }
    if (head == tail) return;
    first += static_cast<int>(head - words.begin());
    make_room(first, first + static_cast<int>(tail - head) - 1);
    words_.write(first - first_, {head, tail});
    for (const std::int64_t word : std::span(head, tail)) total_ = add_integers(total_, word);
}

void Histogram::replace_spans(Span window, const std::vector<Span>& spans) {
    const auto ends_before = [](Span span, Nanos time) { return span.end <= time; };
    const auto first_touched = std::lower_bound(measured_.begin(), measured_.end(), window.begin, ends_before);
    const Span before = first_touched == measured_.end() ? Span{} : first_touched->overlap({0, window.begin});
    std::vector<Span> after;
    for (const Span span : std::span(first_touched, measured_.end()))
        append(after, span.overlap({window.end, span.end}));
    measured_.erase(first_touched, measured_.end());
    append(measured_, before);
    for (const Span span : spans) append(measured_, span);
    for (const Span span : after) append(measured_, span);
    bound_spans();
}

int Histogram::first_bucket() const {
    return measured_.empty() ? -1 : static_cast<int>(measured_.front().begin / width_);
}

int Histogram::last_bucket() const {
    return measured_.empty() ? -1 : static_cast<int>((measured_.back().end - 1) / width_);
}

Nanos Histogram::measured(int bucket) const { return time_within(measured_, times(bucket, bucket)); }

Nanos Histogram::measured() const {
    Nanos time = 0;
    for (const Span span : measured_) time += span.length();
    return time;
}

std::optional<double> Histogram::value(int bucket) const {
    const auto time = static_cast<double>(measured(bucket));
    if (time == 0) return std::nullopt;
    return value_over(bucket, time);
}

std::vector<double> Histogram::values(int first, int last) const {
    // Each holds its bucket's nanoseconds measured at first.
    std::vector<double> values(std::max(last - first + 1, 0));
    const Span window = times(first, last);
    for (const Span whole : touching(measured_, window)) {
        const Span span = whole.overlap(window);
        if (span.length() == 0) continue;
        const auto from = static_cast<int>(span.begin / width_), to = static_cast<int>((span.end - 1) / width_);
        values[from - first] += static_cast<double>(span.overlap(times(from, from)).length());
        if (from == to) continue;
        std::fill(&values[from + 1 - first], &values[to - first], static_cast<double>(width_));
        values[to - first] = static_cast<double>(span.end - to * width_);
    }
    for (int bucket = first; double& value : values) {
        value = value > 0 ? value_over(bucket, value) : NAN;
        ++bucket;
    }
    return values;
}

double Histogram::total() const {
    if (kind_ == MetricKind::rate) return static_cast<double>(total_) * scale_;
    double sum = 0;
    for (std::size_t i = 0; i < words_.size(); ++i) sum += as_level(words_[i]);
    return sum / second * scale_;
}

double Histogram::mean() const { return measured_.empty() ? 0 : total() / to_seconds(measured()); }

inline std::int64_t Histogram::word(int bucket) const {
    const auto index = static_cast<std::size_t>(bucket) - static_cast<std::size_t>(first_);
    return index < words_.size() ? words_[index] : 0;
}

// In this order of operations, round amounts give round values.
inline double Histogram::value_over(int bucket, double nanos) const {
    if (kind_ == MetricKind::level) return as_level(word(bucket)) / nanos / (1 / scale_);
    return static_cast<double>(word(bucket)) * (scale_ * second) / nanos;
}

void Histogram::make_room(int first, int last) {
    if (words_.empty()) first_ = first;
    const int before = std::max(first_ - first, 0), after = std::max(last - last_word(), 0);
    if (before + after > 0) words_.pad(before, after);
    first_ -= before;
}

void Histogram::accumulate(int bucket, std::int64_t amount) {
    if (amount == 0) return;
    make_room(bucket, bucket);
    words_.set(bucket - first_, add_words(kind_, word(bucket), amount));
    total_ = add_integers(total_, amount);
}

void Histogram::mark(Span span) {
    if (!measured_.empty() && span.begin >= measured_.back().begin && span.begin <= measured_.back().end) {
        measured_.back().end = std::max(measured_.back().end, span.end);
        return;
    }
    unite(measured_, span);
    bound_spans();
}

// Slides the time measured in each two neighbouring buckets together, which leaves one span for the pair.
void Histogram::bound_spans() {
    if (measured_.size() <= spare_spans + static_cast<std::size_t>(last_bucket() - first_bucket()) / 2) return;
    const auto newest = measured_.end() - newest_spans;
    const Span old{measured_.front().begin, newest->begin};
    std::vector<Span> packed;
    for (int bucket = first_bucket(); bucket * width_ < old.end; ++bucket) {
        const Span room = times(bucket, bucket).overlap(old);
        const Nanos time = time_within(measured_, room);
        append(packed, bucket % 2 == 0 ? Span{room.end - time, room.end} : Span{room.begin, room.begin + time});
    }
    for (const Span span : std::span(newest, measured_.end())) append(packed, span);
    measured_ = std::move(packed);
}

} // namespace pleat

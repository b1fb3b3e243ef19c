#include "common/model/histogram.hpp"

#include "common/error.hpp"

#include <bit>
#include <cmath>
#include <span>
#include <utility>

namespace pleat {
namespace {

// A level's word is a double: its mean times the nanoseconds measured, which would overflow an integer.
double as_level(std::int64_t word) { return std::bit_cast<double>(word); }
std::int64_t level_word(double level) { return std::bit_cast<std::int64_t>(level); }

/// Wraps around instead of overflowing.
std::int64_t add_integers(std::uint64_t left, std::uint64_t right) { return static_cast<std::int64_t>(left + right); }

std::int64_t add_words(MetricKind kind, std::int64_t left, std::int64_t right) {
    return kind == MetricKind::level ? level_word(as_level(left) + as_level(right)) : add_integers(left, right);
}

bool is_nonzero(std::int64_t word) { return word != 0; }

bool is_empty(const Slice& slice, std::size_t index) {
    return slice.words[index] == 0 && (slice.distributions.empty() || slice.distributions[index].empty());
}

/// amount * part / whole, to the nearest integer.
std::int64_t share(std::int64_t amount, Nanos part, Nanos whole) {
    const __int128_t rounded = static_cast<__int128_t>(amount) * part + (amount < 0 ? -whole : whole) / 2;
    // Dividing 128 bits takes a library call.
    const auto narrow = static_cast<std::int64_t>(rounded);
    return narrow == rounded ? narrow / whole : static_cast<std::int64_t>(rounded / whole);
}

} // namespace

Histogram::Histogram(MetricKind kind, double scale, Nanos width) : kind_(kind), width_(width), scale_(scale) {}

// The usual case, a rate's span that goes on from the last and ends in the next bucket, needs no searching.
bool Histogram::add_next_tick(Span span, std::int64_t amount) {
    if (kind_ != MetricKind::rate || words_.empty() || amount == 0) return false;
    const Nanos edge = (first_ + static_cast<Nanos>(words_.size())) * width_;
    if (span.begin < edge - width_ || span.begin > edge || span.end <= edge || span.end > edge + width_) return false;
    if (!measured_.extend(span)) return false;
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
    measured_.add(span, width_);
    // A distribution's sum comes only with its values.
    if (amount == 0 || kind_ == MetricKind::distribution) return;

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

void Histogram::add(Span span, const Distribution& values) {
    if (kind_ != MetricKind::distribution) fail("only a distribution takes single values");
    span.begin = std::max<Nanos>(span.begin, 0);
    if (values.count() > 0) span.end = std::max(span.end, span.begin + 1);
    add(span, 0);
    if (values.count() == 0) return;
    const auto bucket = static_cast<int>(span.middle() / width_);
    accumulate(bucket, static_cast<std::int64_t>(values.sum()));
    accumulate_values(bucket, values.pack());
}

void Histogram::merge(const Histogram& other) {
    for (std::size_t i = 0; i < other.words_.size(); ++i)
        accumulate(other.first_ + static_cast<int>(i), other.words_[i]);
    if (other.distributions_)
        for (const auto& [bucket, packed] : *other.distributions_) accumulate_values(bucket, packed);
    measured_.merge(other.measured_, width_);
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
    const auto unfolded = std::exchange(distributions_, {});
    if (unfolded)
        for (const auto& [bucket, packed] : *unfolded) accumulate_values(bucket / 2, packed);
    width_ *= 2;
    measured_.bound(width_);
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
    slice.distributions.clear();
    if (last < first) return;
    if (const int from = std::max(first, first_), to = std::min(last, last_word()); from <= to)
        words_.read(from - first_, std::span(slice.words).subspan(from - first, to - from + 1));
    const Span window = times(first, last);
    for (const Span span : measured_.touching(window)) slice.measured.push_back(span.overlap(window));
    if (kind_ != MetricKind::distribution) return;
    for (int bucket = first; bucket <= last; ++bucket) slice.distributions.emplace_back(packed_values(bucket));
}

void Histogram::assign(const Slice& slice, int bins) {
    check(slice, bins);
    replace_words(slice.first, slice.words);
    replace_distributions(slice);
    measured_.replace(times(slice.first, slice.first + static_cast<int>(slice.words.size()) - 1), slice.measured,
                      width_);
}

void Histogram::check(const Slice& slice, int bins) const {
    if (slice.first < 0 || slice.first + std::ssize(slice.words) > bins)
        fail("{} buckets from bucket {} do not fit a histogram of {}", slice.words.size(), slice.first, bins);
    const auto is_number = [](std::int64_t word) { return std::isfinite(as_level(word)); };
    if (kind_ == MetricKind::level && !std::all_of(slice.words.begin(), slice.words.end(), is_number))
        fail("a histogram's level is not a number");
    if (slice.distributions.size() != (kind_ == MetricKind::distribution ? slice.words.size() : 0))
        fail("a histogram's buckets are of another kind than its metric");
    for (std::size_t i = 0; i < slice.distributions.size(); ++i)
        if (Distribution::unpack(slice.distributions[i]).sum() != static_cast<std::uint64_t>(slice.words[i]))
            fail("a distribution's values do not add up to its amount");

    const Nanos end = slice.first + std::ssize(slice.words);
    Nanos earliest = slice.first * width_;
    const auto check_gap_until = [&](Nanos time) {
        for (Nanos bucket = (earliest + width_ - 1) / width_; (bucket + 1) * width_ <= time; ++bucket)
            if (!is_empty(slice, bucket - slice.first))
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

void Histogram::replace_distributions(const Slice& slice) {
    for (int bucket = slice.first; const std::string& packed : slice.distributions) {
        if (distributions_) distributions_->erase(bucket);
        if (!packed.empty()) accumulate_values(bucket, packed);
        ++bucket;
    }
}

int Histogram::first_bucket() const {
    return measured_.empty() ? -1 : static_cast<int>(measured_.spans().front().begin / width_);
}

int Histogram::last_bucket() const {
    return measured_.empty() ? -1 : static_cast<int>((measured_.spans().back().end - 1) / width_);
}

Nanos Histogram::measured(int bucket) const { return measured_.time_within(times(bucket, bucket)); }

Nanos Histogram::measured() const {
    Nanos time = 0;
    for (const Span span : measured_.spans()) time += span.length();
    return time;
}

std::optional<double> Histogram::value(int bucket) const {
    const auto time = static_cast<double>(measured(bucket));
    const double value = time > 0 ? value_over(bucket, time) : NAN;
    return std::isnan(value) ? std::nullopt : std::optional(value);
}

std::vector<double> Histogram::values(int first, int last) const {
    // Each holds its bucket's nanoseconds measured at first.
    std::vector<double> values(std::max(last - first + 1, 0));
    const Span window = times(first, last);
    for (const Span whole : measured_.touching(window)) {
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
    if (kind_ != MetricKind::level) return static_cast<double>(total_) * scale_;
    double sum = 0;
    for (std::size_t i = 0; i < words_.size(); ++i) sum += as_level(words_[i]);
    return sum / second * scale_;
}

double Histogram::mean() const {
    const double all = weight();
    return all > 0 ? total() / all : 0;
}

double Histogram::weight() const {
    if (kind_ != MetricKind::distribution) return to_seconds(measured());
    double count = 0;
    if (distributions_)
        for (const auto& [bucket, packed] : *distributions_)
            count += static_cast<double>(Distribution::count_of(packed));
    return count;
}

double Histogram::weight(int bucket) const {
    if (kind_ != MetricKind::distribution) return to_seconds(measured(bucket));
    return static_cast<double>(Distribution::count_of(packed_values(bucket)));
}

Distribution Histogram::distribution() const {
    Distribution all;
    if (distributions_)
        for (const auto& [bucket, packed] : *distributions_) all += Distribution::unpack(packed);
    return all;
}

double Histogram::in_units(double value) const {
    // 1e-9 is not exact in binary and 1e9 is, so dividing keeps round values round.
    const double divisor = std::round(1 / scale_);
    return divisor > 0 && 1 / divisor == scale_ ? value / divisor : value * scale_;
}

std::string_view Histogram::packed_values(int bucket) const {
    if (!distributions_) return {};
    const auto found = distributions_->find(bucket);
    return found == distributions_->end() ? std::string_view() : found->second;
}

inline std::int64_t Histogram::word(int bucket) const {
    const auto index = static_cast<std::size_t>(bucket) - static_cast<std::size_t>(first_);
    return index < words_.size() ? words_[index] : 0;
}

// In this order of operations, round amounts give round values.
inline double Histogram::value_over(int bucket, double nanos) const {
    if (kind_ == MetricKind::level) return as_level(word(bucket)) / nanos / (1 / scale_);
    if (kind_ == MetricKind::rate) return static_cast<double>(word(bucket)) * (scale_ * second) / nanos;
    const double count = weight(bucket);
    return count > 0 ? in_units(static_cast<double>(word(bucket)) / count) : NAN;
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

void Histogram::accumulate_values(int bucket, std::string_view packed) {
    std::string& kept = distributions_.get_or_make()[bucket];
    if (kept.empty()) {
        kept = packed;
        return;
    }
    Distribution sum = Distribution::unpack(kept);
    sum += Distribution::unpack(packed);
    kept = sum.pack();
    kept.shrink_to_fit();
}

} // namespace pleat

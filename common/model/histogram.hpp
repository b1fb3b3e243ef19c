#pragma once

#include "common/model/distribution.hpp"
#include "common/model/metric.hpp"
#include "common/model/span_set.hpp"
#include "common/model/word_array.hpp"

#include <map>
#include <optional>
#include <vector>

namespace pleat {

/// A run of buckets copied out of a histogram, to mirror it in a visi or a recording.
struct Slice {
    int first = 0;
    std::vector<std::int64_t> words; ///< one for each bucket, meaningful only to a Histogram of the same kind
    std::vector<Span> measured;      ///< the time measured within these buckets
    /// For a distribution, one for each bucket, as from Distribution::pack.
    std::vector<std::string> distributions;
};

/// Amounts over time, in buckets of equal width from time 0, with the spans of time that were measured.
/// Whoever owns a set of histograms folds them together, before adding anything past the last bucket.
///
/// Each kind of metric keeps something in a bucket that adds up: a rate its amount, a level its integral over time, and
/// a distribution the sum of its values and the counts of their bins. So all fold and merge without loss.
class Histogram {
public:
    Histogram(MetricKind kind, double scale, Nanos width);

    /// Marks `span` as measured and shares `amount` among its buckets by overlap, losing nothing. For a level,
    /// `amount` is the mean over the span. Spans may come late or overlap: amounts add up, time counts once.
    /// Past a thousand gaps, the older ones are known only by how much of each bucket they take.
    void add(Span span, std::int64_t amount);
    /// For a distribution: marks `span` as measured, and puts the values into the bucket that holds its middle.
    void add(Span span, const Distribution& values);
    /// For a loop over many histograms, which otherwise waits for memory: called a few ahead, it fetches the newest
    /// data. Unless it is inlined early, GCC takes it for a function without effect and drops the call.
    [[gnu::always_inline]] void prefetch() const {
        if (!words_.empty()) __builtin_prefetch(words_.last_address());
    }
    /// Adds all of `other`, which has the same kind and width.
    void merge(const Histogram& other);
    /// Doubles the width. The total and the time measured stay the same.
    void fold();

    Slice slice(int first, int last) const;
    /// The same, using the room that `slice` already has.
    void copy_slice(int first, int last, Slice& slice) const;
    /// Replaces the slice's buckets. Fails on a slice that no histogram of `bins` buckets could have given.
    void assign(const Slice& slice, int bins);

    MetricKind kind() const { return kind_; }
    Nanos width() const { return width_; }
    /// -1 before any data.
    int first_bucket() const;
    int last_bucket() const;
    Nanos measured(int bucket) const;
    Nanos measured() const;
    /// In the metric's units; nothing where no time was measured. A distribution's is the mean of its values, if any.
    std::optional<double> value(int bucket) const;
    /// The values of these buckets at once, with NaN where there is none.
    std::vector<double> values(int first, int last) const;
    /// The sum of each value times the seconds measured in its bucket, or the sum of a distribution's values.
    double total() const;
    /// A rate's total before scaling, exact.
    std::int64_t exact_total() const { return total_; }
    /// The mean value over the time measured, or over a distribution's values; 0 if there is none.
    double mean() const;
    /// What the bucket's value counts for in a mean: the seconds measured, or the number of a distribution's values.
    double weight(int bucket) const;
    double weight() const;
    /// All of a distribution's values, before scaling.
    Distribution distribution() const;
    /// One of a distribution's values in the metric's units.
    double in_units(double value) const;

private:
    Span times(int first, int last) const { return {first * width_, (last + 1) * width_}; }
    std::int64_t word(int bucket) const;
    double value_over(int bucket, double nanos) const;
    int last_word() const { return first_ + static_cast<int>(words_.size()) - 1; }
    void make_room(int first, int last);
    void check(const Slice& slice, int bins) const;
    void replace_words(int first, std::span<const std::int64_t> words);
    void replace_distributions(const Slice& slice);
    void accumulate(int bucket, std::int64_t amount);
    void accumulate_values(int bucket, std::string_view packed);
    std::string_view packed_values(int bucket) const;
    bool add_next_tick(Span span, std::int64_t amount);

    /// From bucket first_ on; those outside are 0. The next two members fit into its padding.
    [[no_unique_address]] WordArray words_;
    MetricKind kind_;
    int first_ = 0;
    SpanSet measured_;
    std::int64_t total_ = 0; ///< the sum of the words, except for a level
    Nanos width_;
    double scale_;
    Boxed<std::map<int, std::string>> distributions_; ///< packed, for the buckets that have values
};

} // namespace pleat

#pragma once

#include "common/model/boxed.hpp"
#include "common/time.hpp"

#include <span>
#include <vector>

namespace pleat {

/// The time that a histogram has measured. It is nearly always one span, which needs no memory of its own.
///
/// Past a thousand gaps, the older ones are known only by how much of each bucket they take. That is why some
/// functions need the buckets' width.
class SpanSet {
public:
    bool empty() const { return !several_ && single_.length() == 0; }
    /// In order, with a gap between each two.
    std::span<const Span> spans() const {
        return several_ ? std::span<const Span>(*several_) : std::span(&single_, empty() ? 0 : 1);
    }
    /// The spans that share some time with `window`.
    std::span<const Span> touching(Span window) const;
    Nanos time_within(Span window) const;

    /// Adds the span only if it begins where the last one ends. Returns whether it did.
    bool extend(Span span) {
        Span& last = several_ ? several_->back() : single_;
        if (last.end != span.begin || last.length() == 0) return false;
        last.end = span.end;
        return true;
    }
    /// The span must not be empty.
    void add(Span span, Nanos width);
    void merge(const SpanSet& other, Nanos width);
    /// `added` are in order, and lie within the window.
    void replace(Span window, std::span<const Span> added, Nanos width);
    /// Packs the older spans if there are too many for buckets of this width.
    void bound(Nanos width);

private:
    void append(Span span);
    void insert(Span span);
    void truncate(Nanos end);

    Span single_;
    Boxed<std::vector<Span>> several_; ///< in place of single_; never empty
};

} // namespace pleat

#include "common/model/span_set.hpp"

namespace pleat {
namespace {

// A set keeps this many spans beyond what packing needs, and never packs the newest, where late data lands.
constexpr std::size_t spare_spans = 1024;
constexpr std::size_t newest_spans = 256;

} // namespace

std::span<const Span> SpanSet::touching(Span window) const {
    const std::span<const Span> all = spans();
    const auto from = std::partition_point(all.begin(), all.end(), [&](Span span) { return span.end <= window.begin; });
    return {from, std::partition_point(from, all.end(), [&](Span span) { return span.begin < window.end; })};
}

Nanos SpanSet::time_within(Span window) const {
    if (!several_) return single_.overlap(window).length();
    Nanos time = 0;
    for (const Span span : touching(window)) time += span.overlap(window).length();
    return time;
}

void SpanSet::add(Span span, Nanos width) {
    insert(span);
    bound(width);
}

void SpanSet::merge(const SpanSet& other, Nanos width) {
    for (const Span span : other.spans()) insert(span);
    bound(width);
}

void SpanSet::replace(Span window, std::span<const Span> added, Nanos width) {
    SpanSet later;
    if (!empty())
        for (const Span span : touching({window.end, spans().back().end}))
            later.append(span.overlap({window.end, span.end}));
    truncate(window.begin);
    for (const Span span : added) append(span);
    for (const Span span : later.spans()) append(span);
    bound(width);
}

// Slides the time measured in each two neighbouring buckets together, which leaves one span for the pair.
void SpanSet::bound(Nanos width) {
    if (!several_ || several_->size() <= spare_spans) return;
    const std::span<const Span> all = spans();
    const Nanos first = all.front().begin / width, last = (all.back().end - 1) / width;
    if (all.size() <= spare_spans + static_cast<std::size_t>(last - first) / 2) return;
    const std::span<const Span> newest = all.last(newest_spans);
    const Span old{all.front().begin, newest.front().begin};
    SpanSet packed;
    for (Nanos bucket = first; bucket * width < old.end; ++bucket) {
        const Span room = old.overlap({bucket * width, (bucket + 1) * width});
        const Nanos time = time_within(room);
        packed.append(bucket % 2 == 0 ? Span{room.end - time, room.end} : Span{room.begin, room.begin + time});
    }
    for (const Span span : newest) packed.append(span);
    *this = std::move(packed);
}

/// For a span that begins no earlier than the last one does.
void SpanSet::append(Span span) {
    if (span.length() == 0) return;
    Span& last = several_ ? several_->back() : single_;
    if (empty())
        single_ = span;
    else if (span.begin <= last.end)
        last.end = std::max(last.end, span.end);
    else if (several_)
        several_->push_back(span);
    else
        several_.get_or_make() = {single_, span};
}

void SpanSet::insert(Span span) {
    if (empty() || span.begin >= spans().back().begin) return append(span);
    if (!several_ && span.end >= single_.begin) {
        single_ = {span.begin, std::max(span.end, single_.end)};
        return;
    }
    std::vector<Span>& all = several_.get_or_make();
    if (all.empty()) all.push_back(single_);
    const auto from = std::partition_point(all.begin(), all.end(), [&](Span other) { return other.end < span.begin; });
    const auto to = std::partition_point(from, all.end(), [&](Span other) { return other.begin <= span.end; });
    if (from == to) {
        all.insert(from, span);
        return;
    }
    *from = {std::min(from->begin, span.begin), std::max(to[-1].end, span.end)};
    all.erase(from + 1, to);
}

/// Keeps only the time before `end`.
void SpanSet::truncate(Nanos end) {
    const std::size_t kept = touching({0, end}).size();
    if (kept == 0) {
        *this = {};
        return;
    }
    if (several_) several_->resize(kept);
    Span& last = several_ ? several_->back() : single_;
    last.end = std::min(last.end, end);
}

} // namespace pleat

#include "frontend/visis/visi_feed.hpp"

#include "common/error.hpp"
#include "frontend/store/sampled_past.hpp"

#include <utility>

namespace pleat {
namespace {

constexpr std::size_t most_queued = 256 << 10;
constexpr std::size_t bytes_per_message = 800'000;
/// So many fit one message, whatever their values.
constexpr int most_distributions_in_slice = 256;
/// What one turn sends of histograms that go whole; the rest follow as the visi reads.
constexpr std::size_t most_words_at_once = 4'000'000;

/// Gathers slices into messages.
class SliceWriter {
public:
    explicit SliceWriter(std::string& output) : output_(output) {}

    void add(HistogramId id, const Histogram& histogram, int first, int last) {
        const int step = histogram.kind() == MetricKind::distribution ? most_distributions_in_slice : VISI_MAX_BINS;
        for (; first <= last; first += step) {
            histogram.copy_slice(first, std::min(last, first + step - 1), slice_);
            const wire::EncodedSlice& encoded = encoded_.emplace_back(slice_);
            batch_.push_back(encoded.lend(id));
            bytes_ += encoded.bytes();
            if (batch_.size() == WIRE_MAX_BATCH || bytes_ >= bytes_per_message) flush();
        }
    }

    void flush() {
        if (batch_.empty()) return;
        to_visi message{VISI_SLICES};
        wire::lend(message.to_visi_u.slices, batch_);
        output_ += wire::encode(message);
        batch_.clear();
        encoded_.clear();
        bytes_ = 0;
    }

private:
    std::string& output_;
    Slice slice_;
    std::vector<visi_slice> batch_;
    std::deque<wire::EncodedSlice> encoded_;
    std::size_t bytes_ = 0;
};

/// That of the process, also for one of its threads.
int rank_of(const Resources& resources, const FocusNodes& focus) {
    const Node& task = resources[focus[root::process]];
    return task.parent < root::count ? task.rank : resources[task.parent].rank;
}

} // namespace

VisiFeed::VisiFeed(EventLoop& loop, Store& store, Hosts* hosts, wire::Channel& channel)
    : store_(store), hosts_(hosts), channel_(channel), timer_(loop) {
    store_.observe(*this);
}

VisiFeed::~VisiFeed() {
    store_.forget(*this);
    for (const auto& [selection, request] : selections_)
        if (request) hosts_->release(*request);
}

void VisiFeed::greet(const std::vector<Selection>& first, std::size_t phase) {
    put({VISI_RUN, {.run = {wire::text(store_.title()), hosts_ == nullptr, store_.traces_instructions()}}});
    phase_ = phase;
    for (const Selection& selection : first) start(selection);
    greeted_ = true;
    catch_up();
}

void VisiFeed::start(const Selection& selection) {
    const auto [entry, added] = selections_.try_emplace(selection);
    if (added && !selection.is_concrete()) patterns_.push_back(&entry->first);
    if (added && hosts_ && !store_.ended()) {
        entry->second = hosts_->request(selection, false);
        // It is valid at once, though the daemons open its series only when there is something to count.
        if (selection.is_concrete() && store_.resources.has_nodes_of(selection.focus))
            store_.histogram({selection.metric, store_.add_focus(selection.focus)});
    }
    if (store_.ended() && store_.has_sample_times()) add_sampled_past(store_, selection);
    for (const HistogramId id : store_.select(selection)) {
        stopped_.erase(id);
        if (!valid_.contains(id)) note_change(id);
    }
    end_sent_ = false;
}

void VisiFeed::stop(const Selection& histogram) {
    const std::vector<HistogramId> ids = store_.select(histogram);
    if (ids.size() != 1 || !invalidate(ids.front())) return;
    const HistogramId id = ids.front();
    stopped_.insert(id);
    // It may have been asked for by a former name.
    std::vector<Selection> named;
    for (const auto& [selection, request] : selections_)
        if (selection.is_concrete() && store_.selects(selection, id)) named.push_back(selection);
    for (const Selection& selection : named) drop(selection);
    // A pattern goes with the last of its histograms.
    std::erase_if(patterns_, [&](const Selection* pattern) {
        const auto selected = [&](const auto& shown) { return store_.selects(*pattern, shown.first); };
        if (!store_.selects(*pattern, id) || std::any_of(valid_.begin(), valid_.end(), selected)) return false;
        drop(*pattern);
        return true;
    });
}

void VisiFeed::drop(const Selection& selection) {
    const auto entry = selections_.extract(selection);
    if (entry && entry.mapped()) hosts_->release(*entry.mapped());
}

bool VisiFeed::invalidate(HistogramId id) {
    if (valid_.erase(id) == 0) return false;
    forget_change(id);
    invalid_.push_back(id);
    return true;
}

Selection VisiFeed::selection_of(HistogramId id) const {
    return {store_.infos()[id].metric, store_.resources.focus(store_.infos()[id].focus)};
}

void VisiFeed::show_phase(std::size_t phase) {
    if (phase >= store_.phases().size()) fail("there is no phase {}", phase);
    phase_ = phase;
    width_ = 0;
    end_sent_ = false;
}

bool VisiFeed::is_wanted(HistogramId id) const {
    if (valid_.contains(id)) return true;
    if (stopped_.contains(id)) return false;
    const auto selects = [&](const Selection* pattern) { return store_.selects(*pattern, id); };
    return std::any_of(patterns_.begin(), patterns_.end(), selects) ||
           (selections_.size() > patterns_.size() && selections_.contains(selection_of(id)));
}

void VisiFeed::note_change(HistogramId id) {
    configuration_stale_ = true;
    const bool is_new = changed_.insert(id).second;
    if (is_new) change_order_.push_back(id);
}

void VisiFeed::forget_change(HistogramId id) {
    if (changed_.erase(id) > 0) std::erase(change_order_, id);
}

void VisiFeed::histogram_changed(HistogramId id) {
    if (!is_wanted(id)) return;
    if (changed_.empty()) catch_up_soon();
    note_change(id);
}

void VisiFeed::histogram_removing(HistogramId id) {
    if (stopped_.erase(id) > 0 || invalidate(id)) merged_.push_back(selection_of(id));
    forget_change(id);
}

void VisiFeed::announce_again(HistogramId id) {
    if (!invalidate(id)) return;
    note_change(id);
    catch_up_soon();
}

void VisiFeed::histogram_renaming(HistogramId id) {
    if (valid_.contains(id)) renamed_.push_back(selection_of(id));
    announce_again(id);
}

void VisiFeed::names_changed() {
    names_changed_ = true;
    catch_up_soon();
}

void VisiFeed::phase_started() {
    phases_changed_ = true;
    catch_up_soon();
}

void VisiFeed::catch_up_soon() {
    timer_.at(0, [this] { catch_up(); });
}

bool VisiFeed::is_behind() const { return channel_.queued() > most_queued; }

void VisiFeed::catch_up() {
    if (!greeted_ || is_behind()) return;
    const Phase& phase = store_.phases()[phase_];
    if (names_changed_) {
        names_changed_ = false;
        put_metrics();
        put_hierarchies();
    }
    if (phases_changed_) put_phases();
    if (width_ == 0) {
        width_ = phase.width;
        stale_from_ = 0;
        sent_up_to_ = 0;
        put({VISI_GRID, {.grid = {static_cast<u_int>(phase_), static_cast<u_int>(store_.bins), width_}}});
        for (const auto& [id, marks] : valid_) note_change(id);
    }
    for (; width_ < phase.width; width_ *= 2) put({VISI_FOLD});
    put_configuration();
    put_data();
    if (store_.ended() && changed_.empty() && !end_sent_) {
        end_sent_ = true;
        put({VISI_END});
    }
    std::string records = std::exchange(output_, {});
    if (!records.empty()) channel_.send(std::move(records));
}

void VisiFeed::put_metrics() {
    std::vector<wire_metric> metrics;
    for (const Metric& metric : store_.metrics.all()) metrics.push_back(wire::to_wire(metric));
    to_visi message{VISI_METRICS};
    wire::lend(message.to_visi_u.metrics, metrics);
    put(message);
}

void VisiFeed::put_hierarchies() {
    std::vector<wire_hierarchy> hierarchies;
    for (const Hierarchy& hierarchy : store_.hierarchies().all()) hierarchies.push_back(wire::to_wire(hierarchy));
    to_visi message{VISI_HIERARCHIES};
    wire::lend(message.to_visi_u.hierarchies, hierarchies);
    put(message);
}

void VisiFeed::put_phases() {
    phases_changed_ = false;
    std::vector<visi_phase> phases;
    for (const Phase& phase : store_.phases())
        phases.push_back({wire::text(phase.name), phase.span.begin, phase.span.end == forever ? -1 : phase.span.end});
    to_visi message{VISI_PHASES};
    wire::lend(message.to_visi_u.phases, phases);
    put(message);
}

bool VisiFeed::put_valid(HistogramId id) {
    const HistogramInfo& info = store_.infos()[id];
    const auto [known, added] = valid_.try_emplace(id, info.marks);
    if (!added && known->second == info.marks) return false;
    known->second = info.marks;
    const Focus focus = store_.resources.focus(info.focus);
    const int rank = rank_of(store_.resources, info.focus);
    put({VISI_VALID, {.valid = {id, info.metric, wire::to_wire(focus), rank, info.marks}}});
    return true;
}

void VisiFeed::put_configuration() {
    bool changed = !configured_ || !invalid_.empty() || !merged_.empty();
    configured_ = true;
    for (const HistogramId id : std::exchange(invalid_, {})) put({VISI_INVALID, {.invalid = id}});
    const auto put_gone = [this](const Selection& gone) {
        put({VISI_MERGED, {.merged = {wire::text(store_.metrics[gone.metric].name), wire::to_wire(gone.focus)}}});
    };
    for (const Selection& renamed : std::exchange(renamed_, {})) put_gone(renamed);
    for (const Selection& merged : std::exchange(merged_, {})) {
        put_gone(merged);
        drop(merged);
    }
    if (configuration_stale_)
        for (const HistogramId id : change_order_) changed |= put_valid(id);
    configuration_stale_ = false;
    if (changed) put({VISI_CONFIGURED});
}

/// Also moves sent_up_to_ on. A bucket goes when it is full, or each second while a wider one fills.
int VisiFeed::last_bucket_to_send() {
    const Phase& phase = store_.phases()[phase_];
    const Nanos complete =
        std::min(std::min(store_.complete(), phase.span.end) - phase.span.begin, width_ * store_.bins);
    const bool over = store_.ended() || store_.complete() >= phase.span.end;
    const Nanos due = over ? complete : complete - complete % width_;
    const Nanos sent = std::max<Nanos>(sent_up_to_ - phase.span.begin, 0);
    const Nanos until = std::max({sent, due, width_ > second && complete / second > sent / second ? complete : 0});
    sent_up_to_ = phase.span.begin + until;
    return static_cast<int>((until + width_ - 1) / width_) - 1;
}

/// Sends the buckets from `stale` to `last`, and changed histograms whole. Returns the first bucket sent, if any.
std::optional<int> VisiFeed::put_slices(int stale, int last) {
    SliceWriter slices(output_);
    std::optional<int> first;
    std::size_t words = 0;
    const auto send_from = [&](HistogramId id, int from) {
        const Histogram& histogram = store_.data(id, phase_);
        from = std::max(from, histogram.first_bucket());
        const int to = std::min(last, histogram.last_bucket());
        if (from > to) return;
        first = std::min(first.value_or(from), from);
        words += to - from + 1;
        slices.add(id, histogram, from, to);
    };
    if (stale <= last) {
        for (const auto& [id, marks] : valid_) {
            if (changed_.contains(id)) continue;
            if (words < most_words_at_once)
                send_from(id, stale);
            else
                note_change(id);
        }
    }
    for (; !change_order_.empty() && words < most_words_at_once; change_order_.pop_front()) {
        send_from(change_order_.front(), 0);
        changed_.erase(change_order_.front());
    }
    slices.flush();
    return first;
}

void VisiFeed::put_data() {
    const Phase& phase = store_.phases()[phase_];
    const int last = last_bucket_to_send();
    const int stale = std::max(stale_from_, phase.span.begin) < sent_up_to_ ? phase.bucket_at(stale_from_) : last + 1;
    stale_from_ = sent_up_to_;

    std::optional<int> first = put_slices(stale, last);
    // Time goes on through a gap in every histogram, so that old values do not pass for current ones.
    const auto has_begun = [&](const auto& entry) {
        const int begun = store_.data(entry.first, phase_).first_bucket();
        return begun >= 0 && begun < stale;
    };
    if (!first && stale <= last && !store_.ended() && std::any_of(valid_.begin(), valid_.end(), has_begun))
        first = stale;
    if (first) put({VISI_BUCKETS, {.buckets = {*first, last}}});
    if (stale > last || !resources_changed_) return;
    resources_changed_ = false;
    put({VISI_RESOURCES_CHANGED});
}

} // namespace pleat

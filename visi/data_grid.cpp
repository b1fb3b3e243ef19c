#include "visi/data_grid.hpp"

#include <boost/container_hash/hash.hpp>
#include <utility>

namespace pleat::visi {

// Resources that were made together lie together, so a walk over many seldom waits for memory.
std::size_t DataGrid::Hash::operator()(Cell cell) const noexcept {
    constexpr std::size_t far_apart = 1'000'003;
    return static_cast<std::size_t>(cell.metric) * far_apart + static_cast<std::size_t>(cell.resource);
}

std::size_t DataGrid::Hash::operator()(const Focus& focus) const {
    return boost::hash_value(std::tie(focus.machine, focus.process, focus.procedure, focus.further));
}

const Resource& DataGrid::resource(int id) const {
    static const Resource forgotten{{.process = {"(ended)"}}};
    const auto found = resources_.find(id);
    return found == resources_.end() ? forgotten : found->second.resource;
}

std::optional<int> DataGrid::find_metric(std::string_view name) const {
    const auto found =
        std::find_if(metrics_.begin(), metrics_.end(), [&](const Metric& metric) { return metric.name == name; });
    if (found == metrics_.end()) return std::nullopt;
    return static_cast<int>(found - metrics_.begin());
}

std::optional<int> DataGrid::find_resource(const Focus& focus) const {
    const auto found = resource_ids_.find(focus);
    if (found == resource_ids_.end()) return std::nullopt;
    return found->second;
}

std::vector<const Entry*> DataGrid::valid_entries() const {
    std::vector<const Entry*> valid;
    for (const Entry& entry : entries_)
        if (entry.valid) valid.push_back(&entry);
    return valid;
}

const Entry* DataGrid::find(Cell cell) const {
    const auto found = places_.find(cell);
    return found == places_.end() ? nullptr : &*found->second;
}

Entry* DataGrid::find(Cell cell) { return const_cast<Entry*>(std::as_const(*this).find(cell)); }

const Entry* DataGrid::find(std::string_view metric, const Focus& focus) const {
    return find({find_metric(metric).value_or(-1), find_resource(focus).value_or(-1)});
}

Entry& DataGrid::place(const Metric& metric, Resource resource) {
    const auto metric_count = static_cast<int>(metrics_.size());
    const Cell cell{find_metric(metric.name).value_or(metric_count), place_resource(std::move(resource))};
    if (cell.metric == metric_count) metrics_.push_back(metric);
    if (Entry* const entry = find(cell)) return *entry;

    Named& named = resources_.at(cell.resource);
    ++named.entries;
    entries_.push_back({cell, named.resource, Histogram(metric.kind, metric.scale, width_)});
    places_.emplace(cell, std::prev(entries_.end()));
    return entries_.back();
}

int DataGrid::place_resource(Resource resource) {
    if (const std::optional<int> id = find_resource(resource.focus)) {
        resources_.at(*id).resource.rank = resource.rank;
        return *id;
    }
    const int id = resource_count_;
    ++resource_count_;
    Named& named = resources_[id];
    named.resource = std::move(resource);
    resource_ids_.emplace(named.resource.focus, id);
    return id;
}

void DataGrid::remove(Cell cell) {
    const auto place = places_.extract(cell);
    if (!place) return;
    entries_.erase(place.mapped());
    Named& named = resources_.at(cell.resource);
    --named.entries;
    if (named.entries == 0) unused_.push_back(cell.resource);
    if (unused_.size() > unused_names_kept) forget_oldest_unused();
}

void DataGrid::forget_oldest_unused() {
    const auto found = resources_.find(unused_.front());
    unused_.pop_front();
    if (found == resources_.end() || found->second.entries > 0) return; // it came back meanwhile
    resource_ids_.erase(found->second.resource.focus);
    resources_.erase(found);
}

void DataGrid::reset(int bins, Nanos width) {
    bins_ = bins;
    width_ = width;
    last_bucket_ = -1;
    for (Entry& entry : entries_) clear(entry);
}

void DataGrid::clear(Entry& entry) const {
    const Metric& metric = metrics_[static_cast<std::size_t>(entry.cell.metric)];
    entry.histogram = Histogram(metric.kind, metric.scale, width_);
}

void DataGrid::fold() {
    for (Entry& entry : entries_) entry.histogram.fold();
    width_ *= 2;
    if (last_bucket_ > 0) last_bucket_ /= 2;
}

} // namespace pleat::visi

#include "visi/data_grid.hpp"

#include <utility>

namespace pleat::visi {

std::vector<const Entry*> DataGrid::valid_entries() const {
    std::vector<const Entry*> valid;
    for (const int place : valid_places_) valid.push_back(&entries_[static_cast<std::size_t>(place)]);
    return valid;
}

const Entry* DataGrid::find(Cell cell) const {
    const auto metric = static_cast<std::size_t>(cell.metric);
    const auto resource = static_cast<std::size_t>(cell.resource);
    if (metric >= places_.size() || resource >= places_[metric].size()) return nullptr;
    const int place = places_[metric][resource];
    return place < 0 ? nullptr : &entries_[static_cast<std::size_t>(place)];
}

Entry* DataGrid::find(Cell cell) { return const_cast<Entry*>(std::as_const(*this).find(cell)); }

Entry& DataGrid::place(const Metric& metric, const Focus& resource) {
    const auto known =
        std::find_if(metrics_.begin(), metrics_.end(), [&](const Metric& other) { return other.name == metric.name; });
    const auto [named, is_new] = resource_ids_.try_emplace(resource, static_cast<int>(resources_.size()));
    const Cell cell{static_cast<int>(known - metrics_.begin()), named->second};
    if (is_new) resources_.push_back(resource);
    if (known == metrics_.end()) {
        metrics_.push_back(metric);
        places_.emplace_back();
    }
    if (Entry* const entry = find(cell)) return *entry;

    std::vector<int>& row = places_[static_cast<std::size_t>(cell.metric)];
    row.resize(resources_.size(), -1);
    row[static_cast<std::size_t>(cell.resource)] = static_cast<int>(entries_.size());
    return entries_.emplace_back(Entry{cell, Histogram(metric.kind, metric.scale, width_)});
}

bool DataGrid::set_valid(Entry& entry, bool valid) {
    const int place =
        places_[static_cast<std::size_t>(entry.cell.metric)][static_cast<std::size_t>(entry.cell.resource)];
    entry.valid = valid;
    return valid ? valid_places_.insert(place).second : valid_places_.erase(place) > 0;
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

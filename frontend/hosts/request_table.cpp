#include "frontend/hosts/request_table.hpp"

#include "common/log.hpp"

namespace pleat {

RequestId RequestTable::add(const Selection& selection, bool optional) {
    RequestId& id = ids_[{selection, optional}];
    if (id == 0) {
        id = ++last_id_;
        PLEAT_LOG("request {}: {} for {} {}", id, store_.metrics[selection.metric].name, selection.focus.name(),
                  selection.function);
        requests_[id] = {selection, optional};
        if (!optional && selection.can_be_withheld())
            for (const HistogramId named : store_.select(selection)) store_.stop_withholding(named);
    }
    ++requests_[id].users;
    return id;
}

bool RequestTable::release(RequestId id) {
    Request& request = requests_.at(id);
    --request.users;
    if (request.users > 0) return false;
    PLEAT_LOG("request {} is withdrawn", id);
    if (!request.optional && request.selection.can_be_withheld())
        for (const HistogramId named : store_.select(request.selection))
            once_named_.insert(store_.infos()[named].serial);
    ids_.erase({request.selection, request.optional});
    requests_.erase(id);
    return true;
}

void RequestTable::resolve(RequestId request, HistogramId histogram) {
    const auto found = requests_.find(request);
    if (found != requests_.end() && !found->second.selection.function.empty())
        store_.resolve_histogram(found->second.selection.function, histogram);
}

void RequestTable::withhold(HistogramId histogram) {
    store_.withhold(histogram, once_named_.contains(store_.infos()[histogram].serial));
}

} // namespace pleat

#pragma once

#include "common/model/source.hpp"
#include "frontend/store/store.hpp"

namespace pleat {

/// What the daemons are to measure at present. Equal requests share one entry, which counts its users.
class RequestTable {
public:
    struct Request {
        Selection selection;
        /// pleat asked for it by itself. The user's own requests are not optional.
        bool optional = false;
        int users = 0;
    };

    explicit RequestTable(Store& store) : store_(store) {}

    /// Counts one more user. The request is new if that is its only one.
    RequestId add(const Selection& selection, bool optional);
    /// Counts one user less. Returns whether that was the last, so that the request is gone.
    bool release(RequestId id);
    const std::map<RequestId, Request>& all() const { return requests_; }

    /// A daemon has found that this histogram is of a function that the request names.
    void resolve(RequestId request, HistogramId histogram);
    /// A daemon has found that it cannot give this histogram whole.
    void withhold(HistogramId histogram);

private:
    Store& store_;
    std::map<RequestId, Request> requests_;
    std::map<std::pair<Selection, bool>, RequestId> ids_;
    RequestId last_id_ = 0;
    /// The serials of histograms that the user had asked for. Probes counted what they hold, so it is never withheld.
    std::set<std::uint64_t> once_named_;
};

} // namespace pleat

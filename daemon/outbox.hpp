#pragma once

#include "common/wire/daemon_protocol.hpp"

#include <utility>

namespace pleat {

/// Gathers messages for the frontend, so that a tick and all that belongs to it leave in one write.
class Outbox {
public:
    void put(const from_daemon& message) { records_ += wire::encode(message); }
    bool empty() const { return records_.empty(); }
    std::string take() { return std::exchange(records_, {}); }

private:
    std::string records_;
};

/// Programs choose their names, and may choose longer ones than the wire takes.
inline std::string bounded(const std::string& name, std::size_t limit = WIRE_MAX_NAME) { return name.substr(0, limit); }

/// Calls `send` with each run of at most `limit` elements.
template <class Element, class Send>
void in_batches(const std::vector<Element>& elements, std::size_t limit, Send send) {
    for (std::span rest(elements); !rest.empty();) {
        const std::size_t count = std::min(rest.size(), limit);
        send(rest.first(count));
        rest = rest.subspan(count);
    }
}

} // namespace pleat

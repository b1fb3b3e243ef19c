#pragma once

#include "common/wire/daemon_protocol.hpp"

#include <utility>
#include <vector>

namespace pleat {

/// Gathers messages for the frontend, so that a tick and all that belongs to it leave in one write, or in few.
class Outbox {
public:
    void put(const from_daemon& message) { put_record(wire::encode(message)); }
    void put_record(std::string record) {
        if (pieces_.empty() || pieces_.back().size() + record.size() > piece_size)
            pieces_.push_back(std::move(record));
        else
            pieces_.back() += record;
    }
    std::vector<std::string> take() { return std::exchange(pieces_, {}); }

private:
    /// One string of many megabytes would take long to grow.
    static constexpr std::size_t piece_size = 128 << 10;

    std::vector<std::string> pieces_;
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

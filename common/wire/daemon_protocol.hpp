#pragma once

#include "common/wire/codec.hpp"
#include "wire/daemon.h"

#include <cstring>
#include <endian.h>

PLEAT_WIRE_MESSAGE(to_daemon);
PLEAT_WIRE_MESSAGE(from_daemon);

namespace pleat::wire {

/// The tick borrows `amounts`, which are left in the wire's byte order.
inline void lend_amounts(daemon_tick& tick, std::span<std::int64_t> amounts) {
    for (std::int64_t& amount : amounts) amount = static_cast<std::int64_t>(htobe64(amount));
    tick.amounts = {static_cast<u_int>(amounts.size_bytes()), reinterpret_cast<char*>(amounts.data())};
}

inline std::int64_t amount_of(const daemon_tick& tick, std::size_t series) {
    std::int64_t amount = 0;
    if (series < tick.amounts.amounts_len / sizeof amount)
        std::memcpy(&amount, tick.amounts.amounts_val + series * sizeof amount, sizeof amount);
    return static_cast<std::int64_t>(be64toh(amount));
}

} // namespace pleat::wire

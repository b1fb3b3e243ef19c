#pragma once

#include "platforms/runtimes/mpi/injected/message_size.hpp"

#include <atomic>

namespace pleat::mpi {

/// What each persistent request sends when it is started: an open hash table that all threads share.
///
/// Nothing is removed. Libraries use a freed request's handle again, and the call that makes it anew replaces its
/// entry.
class RequestTable {
public:
    /// Entries of other epochs count as empty.
    RequestTable(std::uint64_t address, std::uint8_t epoch)
        : entries_(reinterpret_cast<Entry*>(address)), epoch_(epoch) {}

    /// If there is no room, the request stays unknown.
    void set(Handle request, Size size) const {
        for (int step = 0; step < longest_search; ++step) {
            Entry& entry = entry_for(request, step);
            std::uint64_t key = entry.key;
            const bool taken = is_empty(key) && entry.key.compare_exchange_strong(key, key_of(request));
            if (!taken && key != key_of(request)) continue;
            entry.size = size;
            return;
        }
    }

    Size get(Handle request) const {
        for (int step = 0; step < longest_search; ++step) {
            const Entry& entry = entry_for(request, step);
            if (entry.key == key_of(request)) return entry.size;
            if (is_empty(entry.key)) break;
        }
        return maybe_message;
    }

private:
    static constexpr int longest_search = 256;
    static constexpr int epoch_shift = 56; ///< above all the bits of an address

    struct Entry {
        std::atomic<std::uint64_t> key;
        Size size;
    };
    static_assert(sizeof(Entry) << request_table_bits == request_table_size);

    std::uint64_t key_of(Handle request) const { return request << 8 >> 8 | std::uint64_t{epoch_} << epoch_shift; }
    bool is_empty(std::uint64_t key) const { return key >> epoch_shift != epoch_; }

    Entry& entry_for(Handle request, int step) const {
        const std::uint64_t first = request * 0x9e37'79b9'7f4a'7c15 >> (64 - request_table_bits);
        return entries_[(first + static_cast<std::uint64_t>(step)) % (1U << request_table_bits)];
    }

    Entry* entries_;
    std::uint8_t epoch_;
};

} // namespace pleat::mpi

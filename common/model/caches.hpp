#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

struct wire_caches;

namespace pleat {

/// One cache, as one processor sees it. A figure that is not known is empty.
struct Cache {
    enum class Kind : std::uint8_t { data, instruction, unified };

    Kind kind = Kind::unified;
    std::uint32_t level = 1;
    std::optional<std::uint64_t> size; ///< in bytes, like the line size
    std::optional<std::uint32_t> line_size;
    std::optional<std::uint32_t> associativity;

    /// `data`, `instruction` or `unified`.
    const char* kind_name() const;
    bool operator==(const Cache&) const = default;
};

/// A host's caches, in terms that fit any architecture.
struct CacheSystem {
    /// 0 for a processor without caches; empty if nothing is known of them.
    std::optional<std::uint32_t> levels;
    /// By level and then kind, with at most one of a kind on a level.
    std::vector<Cache> caches;
    /// Whether changed code takes effect without anybody invalidating the instruction caches.
    std::optional<bool> icache_coherent;

    /// On one line: "L1d 48 KiB 12-way 64 B lines, ...; instruction caches coherent".
    std::string summary() const;
    bool operator==(const CacheSystem&) const = default;
};

namespace wire {
wire_caches to_wire(const CacheSystem& system);
/// Fails on a description that no daemon gives.
CacheSystem from_wire(const wire_caches& system);
} // namespace wire

} // namespace pleat

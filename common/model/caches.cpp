#include "common/model/caches.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"
#include "wire/shared.h"

#include <algorithm>

namespace pleat {
namespace {

std::string exact_size(std::uint64_t bytes) {
    constexpr std::uint64_t kibibyte = 1024, mebibyte = kibibyte * kibibyte;
    if (bytes % mebibyte == 0) return fmt::format("{} MiB", bytes / mebibyte);
    return bytes % kibibyte == 0 ? fmt::format("{} KiB", bytes / kibibyte) : fmt::format("{} B", bytes);
}

template <class Number>
std::optional<Number> unless_zero(Number number) {
    return number == 0 ? std::nullopt : std::optional(number);
}

} // namespace

const char* Cache::kind_name() const {
    return kind == Kind::data ? "data" : kind == Kind::instruction ? "instruction" : "unified";
}

std::string CacheSystem::summary() const {
    std::vector<std::string> parts;
    for (const Cache& cache : caches)
        parts.push_back(fmt::format(
            "L{}{} {} {} {}", cache.level, cache.kind == Cache::Kind::unified ? "" : std::string(cache.kind_name(), 1),
            cache.size ? exact_size(*cache.size) : "(size unknown)",
            cache.associativity ? fmt::format("{}-way", *cache.associativity) : "(associativity unknown)",
            cache.line_size ? exact_size(*cache.line_size) + " lines" : "(line size unknown)"));
    if (parts.empty()) return levels ? "no caches" : "caches unknown";
    if (!icache_coherent) return joined(parts, ", ") + "; coherence of instruction caches unknown";
    return joined(parts, ", ") +
           (*icache_coherent ? "; instruction caches coherent" : "; instruction caches not coherent");
}

wire_caches wire::to_wire(const CacheSystem& system) {
    wire_caches sent{.levels = system.levels ? static_cast<int>(*system.levels) : -1,
                     .icache_coherent = system.icache_coherent ? int{*system.icache_coherent} : -1,
                     .count = static_cast<u_int>(std::min<std::size_t>(system.caches.size(), WIRE_MAX_CACHES))};
    for (u_int i = 0; i < sent.count; ++i) {
        const Cache& cache = system.caches[i];
        sent.caches[i] = {static_cast<u_int>(cache.kind), cache.level, cache.size.value_or(0),
                          cache.line_size.value_or(0), cache.associativity.value_or(0)};
    }
    return sent;
}

CacheSystem wire::from_wire(const wire_caches& system) {
    if (system.count > WIRE_MAX_CACHES) fail("a host claims to have {} caches", system.count);
    CacheSystem received;
    if (system.levels >= 0) received.levels = system.levels;
    if (system.icache_coherent >= 0) received.icache_coherent = system.icache_coherent != 0;
    for (const wire_cache& cache : std::span(system.caches, system.count)) {
        if (cache.kind > static_cast<u_int>(Cache::Kind::unified))
            fail("there is no kind of cache numbered {}", cache.kind);
        received.caches.push_back({static_cast<Cache::Kind>(cache.kind), cache.level,
                                   unless_zero<std::uint64_t>(cache.size), unless_zero(cache.line_size),
                                   unless_zero(cache.associativity)});
    }
    return received;
}

} // namespace pleat

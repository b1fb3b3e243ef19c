#include "platforms/linux/host_caches.hpp"

#include "platforms/arch/arch.hpp"

#include <algorithm>
#include <cstdlib>
#include <hwloc.h>
#include <memory>
#include <sys/utsname.h>

namespace pleat {
namespace {

Cache describe(const hwloc_obj_attr_u::hwloc_cache_attr_s& found) {
    Cache cache{.level = found.depth};
    if (found.type == HWLOC_OBJ_CACHE_DATA) cache.kind = Cache::Kind::data;
    if (found.type == HWLOC_OBJ_CACHE_INSTRUCTION) cache.kind = Cache::Kind::instruction;
    if (found.size > 0) cache.size = found.size;
    if (found.linesize > 0) cache.line_size = found.linesize;
    if (found.associativity > 0) cache.associativity = found.associativity;
    const bool fully_associative = found.associativity < 0;
    if (fully_associative && cache.size && cache.line_size) cache.associativity = found.size / found.linesize;
    return cache;
}

CacheSystem query() {
    // Its plug-ins find only devices, and take longer to load than all the rest of our start.
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    hwloc_topology_t topology = nullptr;
    if (hwloc_topology_init(&topology) != 0) return {};
    const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(topology, hwloc_topology_destroy);
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                           HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
    if (hwloc_topology_load(topology) != 0) return {};

    CacheSystem system;
    for (hwloc_obj_t part = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); part; part = part->parent)
        if (hwloc_obj_type_is_cache(part->type)) system.caches.push_back(describe(part->attr->cache));
    std::ranges::sort(system.caches, {}, [](const Cache& cache) { return std::pair(cache.level, cache.kind); });
    if (!system.caches.empty()) system.levels = system.caches.back().level;
    utsname names{};
    uname(&names);
    // A saved topology may be that of another processor.
    const char* const processor = hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), "Architecture");
    if (arch::has_coherent_instruction_cache && processor && std::string_view(processor) == names.machine)
        system.icache_coherent = true;
    return system;
}

} // namespace

const CacheSystem& host_caches() {
    static const CacheSystem system = query();
    return system;
}

} // namespace pleat

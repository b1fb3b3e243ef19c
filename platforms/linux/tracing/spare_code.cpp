#include "platforms/linux/tracing/spare_code.hpp"

namespace pleat {
namespace {

std::optional<SpareCode> find_in(const LoadedModule& loaded) {
    constexpr std::size_t size = SpareCode::errand_size + SpareCode::transfer_size;
    const auto segments = loaded.module->segments();
    for (std::size_t i = 0; i < segments.size(); ++i) {
        const Address used = segments[i].address + segments[i].bytes.size();
        const Address end = (used + PAGE_SIZE - 1) & PAGE_MASK;
        if (!segments[i].executable || segments[i].writable || end - used < size) continue;
        if (i + 1 < segments.size() && segments[i + 1].address < end) continue;
        return SpareCode{loaded.bias + end - size, loaded.bias + end - SpareCode::transfer_size};
    }
    return std::nullopt;
}

} // namespace

std::optional<SpareCode> SpareCode::find(const Process& process) {
    // The program and the vDSO come first, as they are never unloaded.
    for (const bool permanent : {true, false})
        for (const LoadedModule& loaded : process.space.modules())
            if ((loaded.executable || loaded.inode == 0) == permanent)
                if (const auto spare = find_in(loaded)) return spare;
    return std::nullopt;
}

} // namespace pleat

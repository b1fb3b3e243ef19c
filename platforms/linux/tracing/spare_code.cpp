#include "platforms/linux/tracing/spare_code.hpp"

#include "platforms/elf/elf_file.hpp"
#include "platforms/runtimes/libc/libc.hpp"

namespace pleat {
namespace {

std::optional<SpareCode> find_in(const LoadedModule& loaded) {
    constexpr std::size_t size = SpareCode::remote_size + SpareCode::chain_size;
    const auto segments = loaded.module->segments();
    for (std::size_t i = 0; i < segments.size(); ++i) {
        LinkAddress used = segments[i].address + segments[i].bytes.size();
        // Debuggers read the vDSO's section headers from memory.
        if (const auto header = records<Elf64_Ehdr>(segments[i].bytes); loaded.inode == 0 && !header.empty())
            used = std::max(used, LinkAddress(header[0].e_shoff) + header[0].e_shnum * sizeof(Elf64_Shdr));
        const LinkAddress end((used.value() + PAGE_SIZE - 1) & PAGE_MASK);
        if (!segments[i].executable || segments[i].writable || end - used < size) continue;
        if (i + 1 < segments.size() && segments[i + 1].address < end) continue;
        return SpareCode{loaded.bias + end - size, loaded.bias + end - SpareCode::chain_size};
    }
    return std::nullopt;
}

} // namespace

std::optional<SpareCode> SpareCode::find(const Process& process) {
    // The vDSO is best, since it comes from no file. The others are the modules that are never unloaded.
    const auto rank = [](const LoadedModule& loaded) {
        if (loaded.inode == 0) return 0;
        if (loaded.executable) return 1;
        return libc::is_loader(*loaded.module) || libc::is_c_library(*loaded.module) ? 2 : 3;
    };
    for (const int wanted : {0, 1, 2})
        for (const LoadedModule& loaded : process.space.modules())
            if (const auto spare = rank(loaded) == wanted ? find_in(loaded) : std::nullopt) return spare;
    return std::nullopt;
}

} // namespace pleat

#include "platforms/linux/symbols/mpich.hpp"

#include "platforms/linux/symbols/elf_file.hpp"

#include <algorithm>
#include <cstring>

namespace pleat {
namespace {

/// MPIR_Object_alloc_t, of which there is one for each kind of handle.
struct Allocator {
    std::array<std::uint32_t, 9> in_use; ///< all 0 until the first object is made
    std::uint32_t kind;
    std::uint64_t object_size;
    Address first_objects;
    std::uint64_t first_count;
};
constexpr std::uint32_t datatype_kind = 3;

bool is_for_datatypes(const Allocator& allocator, const ElfFile& file) {
    const auto holds_first_objects = [&](const Elf64_Phdr& part) {
        const Address offset = allocator.first_objects - part.p_vaddr;
        return part.p_type == PT_LOAD && part.p_flags & PF_W && offset < part.p_memsz &&
               allocator.first_count * allocator.object_size <= part.p_memsz - offset;
    };
    return allocator.kind == datatype_kind && allocator.in_use == decltype(allocator.in_use){} &&
           allocator.object_size >= 128 && allocator.object_size <= 1024 && allocator.object_size % 8 == 0 &&
           allocator.first_count > 0 && allocator.first_count <= 1024 &&
           std::ranges::any_of(file.program_headers(), holds_first_objects);
}

} // namespace

std::optional<Address> find_mpich_datatypes(const Module& module) {
    const Section* const data = module.elf().section(".data");
    if (!data || !module.symbol("MPIR_Dup_fn")) return std::nullopt;
    std::vector<Address> found;
    for (std::size_t at = 0; at + sizeof(Allocator) <= data->bytes.size(); at += alignof(Allocator)) {
        Allocator allocator;
        std::memcpy(&allocator, &data->bytes[at], sizeof allocator);
        if (is_for_datatypes(allocator, module.elf())) found.push_back(data->header.sh_addr + at);
    }
    return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

} // namespace pleat

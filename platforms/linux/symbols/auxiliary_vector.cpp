#include "platforms/linux/symbols/auxiliary_vector.hpp"

#include "common/descriptor.hpp"

#include <algorithm>
#include <array>
#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>

namespace pleat {

std::uint64_t auxiliary_value(int tid, std::uint64_t type) {
    std::array<Elf64_auxv_t, 128> entries{};
    const Descriptor file(open(fmt::format("/proc/{}/auxv", tid).c_str(), O_RDONLY | O_CLOEXEC));
    if (read(file.get(), entries.data(), sizeof entries) < 0) return 0;
    const auto* const found = std::ranges::find(entries, type, &Elf64_auxv_t::a_type);
    return found == entries.end() ? 0 : found->a_un.a_val;
}

} // namespace pleat

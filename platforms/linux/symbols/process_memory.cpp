#include "platforms/linux/symbols/process_memory.hpp"

#include <algorithm>
#include <sys/uio.h>

namespace pleat {

std::size_t read_memory(int tid, Address address, std::span<std::uint8_t> bytes) {
    const iovec local{bytes.data(), bytes.size()};
    const iovec remote{reinterpret_cast<void*>(address), bytes.size()};
    return static_cast<std::size_t>(std::max<ssize_t>(process_vm_readv(tid, &local, 1, &remote, 1, 0), 0));
}

} // namespace pleat

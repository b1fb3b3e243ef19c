#include "platforms/runtimes/jit/stream_buffer.hpp"

#include "common/descriptor.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/uio.h>

namespace pleat::jit {
namespace {

constexpr int most_streams = 256;
/// Enough of a buffer's start to know it again in the file.
constexpr std::size_t telling_bytes = 128;

/// Not through the process's MemoryReader, which belongs to the daemon's own thread.
bool copy_from(int pid, Address address, void* bytes, std::size_t size) {
    const iovec local{bytes, size}, remote{reinterpret_cast<void*>(address), size};
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
}

/// These members of FILE are part of glibc's ABI.
struct Stream {
    Address begin = 0; ///< of what is not yet flushed
    Address end = 0;
    Address next = 0;
    int descriptor = -1;
};

Stream stream_at(int pid, Address address) {
    FILE file;
    if (!copy_from(pid, address, &file, offsetof(FILE, _flags2))) return {};
    return {reinterpret_cast<Address>(file._IO_write_base), reinterpret_cast<Address>(file._IO_write_ptr),
            reinterpret_cast<Address>(file._chain), file._fileno};
}

} // namespace

std::optional<StreamBuffer> StreamBuffer::find(int pid, Address streams, int file) {
    struct stat wanted {};
    Address address = 0;
    if (fstat(file, &wanted) != 0 || !copy_from(pid, streams, &address, sizeof address)) return std::nullopt;
    for (int count = 0; address != 0 && count < most_streams; ++count) {
        const Stream stream = stream_at(pid, address);
        struct stat status {};
        if (stat(fmt::format("/proc/{}/fd/{}", pid, stream.descriptor).c_str(), &status) == 0 &&
            status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino && stream.begin != 0)
            return StreamBuffer(pid, address, stream.descriptor);
        address = stream.next;
    }
    return std::nullopt;
}

off_t StreamBuffer::position() const {
    const Descriptor facts(open(fmt::format("/proc/{}/fdinfo/{}", pid_, descriptor_).c_str(), O_RDONLY | O_CLOEXEC));
    constexpr std::string_view label = "pos:\t";
    std::array<char, 32> text{};
    off_t position = -1;
    if (facts && ::read(facts.get(), text.data(), text.size()) > 0)
        std::from_chars(text.data() + label.size(), text.data() + text.size(), position);
    return position;
}

std::optional<std::string> StreamBuffer::read(int file, off_t offset, std::size_t most) const {
    const off_t flushed = position();
    const Stream before = stream_at(pid_, stream_);
    // A process that is killed never flushes, and its last samples come after that.
    if (char byte = 0; flushed < 0 && !copy_from(pid_, stream_, &byte, 1)) return std::nullopt;
    if (flushed < 0 || before.descriptor != descriptor_ || before.end < before.begin) return "";
    if (offset < flushed) return std::nullopt;
    const std::size_t held = before.end - before.begin, skipped = static_cast<std::size_t>(offset - flushed);
    std::string bytes(std::min(most, held - std::min(held, skipped)), 0);
    std::string start(std::min(held, telling_bytes), 0);
    if (!copy_from(pid_, before.begin + skipped, bytes.data(), bytes.size()) ||
        !copy_from(pid_, before.begin, start.data(), start.size()))
        return std::nullopt;

    // For a moment after its write, the buffer still holds what the file now ends with.
    std::string written(start.size(), 0);
    const bool is_written = held > 0 && held <= static_cast<std::size_t>(flushed) &&
                            pread(file, written.data(), written.size(), flushed - static_cast<off_t>(held)) > 0 &&
                            written == start;
    const Stream after = stream_at(pid_, stream_);
    if (is_written || after.begin != before.begin || after.end < before.end || position() != flushed)
        return std::nullopt;
    return bytes;
}

} // namespace pleat::jit

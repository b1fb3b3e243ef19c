#pragma once

#include "platforms/elf/address.hpp"

#include <optional>
#include <string>
#include <sys/types.h>

namespace pleat::jit {

/// The end of a file that a process has written through glibc's stdio, and that has not yet been flushed. V8 keeps up
/// to 2 MiB of its jitdump file there, which is all that most programs compile before they end.
class StreamBuffer {
public:
    /// `streams` is the address of glibc's _IO_list_all. Nothing unless one of those streams writes to `file`.
    static std::optional<StreamBuffer> find(int pid, Address streams, int file);

    /// Up to `most` bytes from `offset` on, which is at or past the file's end. Nothing while the stream is flushing.
    std::optional<std::string> read(int file, off_t offset, std::size_t most) const;

private:
    StreamBuffer(int pid, Address stream, int descriptor) : pid_(pid), stream_(stream), descriptor_(descriptor) {}

    /// That of the stream's descriptor, which a write moves only once it is over. -1 if that is closed.
    off_t position() const;

    int pid_;
    Address stream_;
    int descriptor_;
};

} // namespace pleat::jit

#pragma once

#include "common/descriptor.hpp"
#include "common/model/trace.hpp"

#include <memory>

namespace pleat::m68020 {

/// A stream of bytes to an agent, which may lose some and may break. Its descriptors never block.
class Line {
public:
    virtual ~Line() = default;

    /// For messages.
    virtual std::string name() const = 0;
    /// -1 while the line is broken.
    virtual int input() const = 0;
    virtual int output() const { return input(); }
    /// Tries once to open it anew, and returns why it is still broken. Fails if it never can be opened.
    virtual std::string reopen() = 0;
};

/// A serial device, or a TCP port that stands for one.
std::unique_ptr<Line> open_line(const std::string& address, unsigned baud);

/// The addresses that a program is linked for.
struct Extent {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
};

/// Starts an emulator with the bare-metal agent in it. The emulator ends with the line, or with this thread.
std::unique_ptr<Line> start_emulator(const TraceSettings& settings, Extent program);

} // namespace pleat::m68020

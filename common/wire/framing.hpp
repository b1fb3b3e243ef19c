#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace pleat::wire {

constexpr std::size_t max_frame_size = std::size_t{16} << 20;

/// Cuts a byte stream, in any chunking, into ONC RPC records.
class FrameReader {
public:
    void feed(std::string_view bytes);
    /// The next whole record, valid until the next call of either method. Fails as soon as one is too large.
    std::optional<std::string_view> next();

private:
    std::string buffer_;
    std::size_t consumed_ = 0;
};

} // namespace pleat::wire

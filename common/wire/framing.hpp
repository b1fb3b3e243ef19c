#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pleat::wire {

constexpr std::size_t max_frame_size = std::size_t{16} << 20;

/// Each record starts with a big-endian word: its length and this bit.
constexpr std::uint32_t last_fragment = 1U << 31;
constexpr std::size_t record_mark_size = 4;

/// Cuts a byte stream, in any chunking, into ONC RPC records. Only those of one fragment are taken, which is all
/// that pleat writes; so stray text, whose first bit is 0, is refused at once.
class FrameReader {
public:
    void feed(std::string_view bytes);
    /// The next whole record, valid until the next call of either method. Fails as soon as one is too large.
    std::optional<std::string_view> next();
    bool within_record() const { return consumed_ < buffer_.size(); }

private:
    std::string buffer_;
    std::size_t consumed_ = 0;
};

} // namespace pleat::wire

#include "common/wire/framing.hpp"

#include "common/error.hpp"

#include <arpa/inet.h>

namespace pleat::wire {

void FrameReader::feed(std::string_view bytes) {
    buffer_.erase(0, consumed_);
    consumed_ = 0;
    buffer_ += bytes;
}

std::optional<std::string_view> FrameReader::next() {
    const std::string_view rest = std::string_view(buffer_).substr(consumed_);
    if (rest.empty()) {
        // With a thousand connections, none may keep the room that its largest message took.
        std::string().swap(buffer_);
        consumed_ = 0;
    }
    if (rest.size() < record_mark_size) return std::nullopt;

    std::uint32_t mark = 0;
    std::memcpy(&mark, rest.data(), sizeof mark);
    mark = ntohl(mark);
    if ((mark & last_fragment) == 0) fail("it sent something that is not a pleat message");
    const std::size_t size = mark & ~last_fragment;
    if (size > max_frame_size) fail("it sent a message of {} bytes, and the limit is {}", size, max_frame_size);
    if (rest.size() < record_mark_size + size) return std::nullopt;

    consumed_ += record_mark_size + size;
    return rest.substr(record_mark_size, size);
}

} // namespace pleat::wire

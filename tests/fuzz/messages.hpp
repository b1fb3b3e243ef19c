#pragma once

#include "common/event_loop.hpp"
#include "common/wire/channel.hpp"
#include "common/wire/codec.hpp"
#include "common/wire/framing.hpp"
#include "tests/fuzz/fuzzer.hpp"

#include <set>

// For the fuzzers of the wire, whose inputs have a message in each piece.
namespace pleat::fuzz {

/// For the fields of a seed.
inline char* operator""_text(const char* text, std::size_t) { return const_cast<char*>(text); }

inline wire_path path(char* first = ""_text, char* below = ""_text) {
    static std::set<Path> kept;
    const auto entry = kept.insert(*below ? Path{first, below} : *first ? Path{first} : Path{});
    return wire::to_wire(*entry.first);
}

inline wire_focus focus(wire_path process = path(), wire_path procedure = path()) {
    return {path(), process, procedure, {}};
}

template <class Message>
std::string from_messages(std::initializer_list<Message> messages) {
    Inputs frames;
    for (const Message& message : messages) frames.push_back(wire::encode(message).substr(wire::record_mark_size));
    return from_pieces(frames);
}

/// The records of those pieces that decode. A spoilt one would only end the connection, and hide those after it.
template <class Message>
Inputs records(std::string_view input) {
    Inputs sound;
    for (const std::string_view frame : pieces(input))
        accepts([&] { sound.push_back(wire::encode(*wire::Received<Message>(frame))); });
    return sound;
}

inline std::string_view frame_of(const std::string& record) {
    return std::string_view(record).substr(wire::record_mark_size);
}

/// Whatever it was told, one side must say only what the other can read. Returns how many messages there are.
template <class Message>
std::size_t require_readable(std::string_view stream) {
    wire::FrameReader reader;
    reader.feed(stream);
    std::size_t count = 0;
    require(accepts([&] {
        for (; const auto frame = reader.next(); ++count) wire::Received<Message>{*frame};
    }));
    require(!reader.within_record());
    return count;
}

template <class Message>
class CheckedChannel final : public wire::Channel {
public:
    void send(std::string stream) override { require_readable<Message>(stream); }
    std::size_t queued() const override { return 0; }
};

/// Lets the loop do all that is ready, and what that leads to, without waiting.
inline void settle(EventLoop& loop) {
    constexpr int turns = 6;
    for (int turn = 0; turn < turns; ++turn) {
        loop.post([&] { loop.stop(); });
        loop.run();
    }
}

} // namespace pleat::fuzz

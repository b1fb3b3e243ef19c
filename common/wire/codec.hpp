#pragma once

#include "common/model/focus.hpp"
#include "common/model/metric.hpp"
#include "wire/shared.h"

#include <span>
#include <string>
#include <string_view>

// The wire: how pleat talks to daemons, visis and its other commands, whatever their hosts' byte order.
//
// The *.x files define the messages in XDR, and rpcgen makes C structures and codecs of them. framing.hpp cuts a byte
// stream into messages, and connection.hpp moves them over a socket.
//
// Rules:
// - Every field has a bound, and a message that breaks one fails as a whole.
// - A message being sent borrows its strings and arrays (text, lend). One received owns them until its Received goes.
// - Each side begins with a hello. Both must have the same WIRE_VERSION.
// - Sending never blocks.
namespace pleat::wire {

/// Each protocol's header specialises this with the `codec` of its messages.
template <class Message>
struct Protocol;

/// 0 if it is too long to send.
std::size_t encoded_size(xdrproc_t codec, const void* message);
std::string encode_record(xdrproc_t codec, const void* message);
void decode_record(xdrproc_t codec, std::string_view frame, void* message);

/// The message as one record, ready to write. Fails if a field is past its bound.
template <class Message>
std::string encode(const Message& message) {
    return encode_record(Protocol<Message>::codec(), &message);
}

template <class Message>
bool fits(const Message& message) {
    return encoded_size(Protocol<Message>::codec(), &message) > 0;
}

template <class Message>
class Received {
public:
    /// Fails on a malformed frame.
    explicit Received(std::string_view frame) { decode_record(Protocol<Message>::codec(), frame, &message_); }
    ~Received() { xdr_free(Protocol<Message>::codec(), &message_); }
    Received(const Received&) = delete;
    Received& operator=(const Received&) = delete;

    const Message& operator*() const { return message_; }
    const Message* operator->() const { return &message_; }

private:
    /// The decoder writes through any pointer that is not null, and `{}` need clear only a union's first member.
    Message message_ = Message();
};

/// The text ends at its first NUL, if it has one.
inline char* text(const std::string& string) { return const_cast<char*>(string.c_str()); }

/// The elements of a variable-length XDR array.
template <class Array>
auto items(const Array& array) {
    const auto& [length, elements] = array;
    return std::span(elements, length);
}

/// Points a variable-length XDR array at a contiguous range.
template <class Array, class Range>
void lend(Array& array, const Range& range) {
    auto& [length, elements] = array;
    length = static_cast<u_int>(std::size(range));
    elements = const_cast<std::remove_reference_t<decltype(elements)>>(std::data(range));
}

/// These borrow their argument.
inline wire_path to_wire(const Path& path) { return {&path}; }
inline wire_refinement to_wire(const Refinement& refinement) { return {&refinement}; }
wire_focus to_wire(const Focus& focus);
wire_hierarchy to_wire(const Hierarchy& hierarchy);
wire_metric to_wire(const Metric& metric);
Path from_wire(const wire_path& path);
Refinement from_wire(const wire_refinement& refinement);
Focus from_wire(const wire_focus& focus);
Hierarchy from_wire(const wire_hierarchy& hierarchy);
Metric from_wire(const wire_metric& metric);

/// The first message of each side of every connection.
wire_hello hello();
/// Fails, naming `peer`, unless it is pleat and speaks this version.
void check_hello(const wire_hello& hello, std::string_view peer);

} // namespace pleat::wire

#define PLEAT_WIRE_MESSAGE(Message)                                                                                    \
    template <>                                                                                                        \
    struct pleat::wire::Protocol<Message> {                                                                            \
        static xdrproc_t codec() { return reinterpret_cast<xdrproc_t>(xdr_##Message); }                                \
    }

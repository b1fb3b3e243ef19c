#include "common/wire/codec.hpp"

#include "common/error.hpp"
#include "common/wire/framing.hpp"

namespace pleat::wire {

std::string encode_record(xdrproc_t codec, const void* message) {
    void* const fields = const_cast<void*>(message);
    const std::size_t size = xdr_sizeof(codec, fields);
    if (size == 0 || size > max_frame_size) fail("a name, text or list is too long to send");

    std::string record(record_mark_size + size, '\0');
    XDR stream;
    xdrmem_create(&stream, record.data(), static_cast<u_int>(record.size()), XDR_ENCODE);
    u_int mark = last_fragment | static_cast<u_int>(size);
    xdr_u_int(&stream, &mark);
    codec(&stream, fields);
    return record;
}

void decode_record(xdrproc_t codec, std::string_view frame, void* message) {
    XDR stream;
    xdrmem_create(&stream, const_cast<char*>(frame.data()), static_cast<u_int>(frame.size()), XDR_DECODE);
    if (codec(&stream, message) && xdr_getpos(&stream) == frame.size()) return;
    xdr_free(codec, message);
    fail("it sent a malformed message");
}

wire_path to_wire(const Path& path) {
    if (path.size() > WIRE_MAX_DEPTH) fail("no resource lies below {}/{}", path[0], path[1]);
    static const std::string unused;
    wire_path result{static_cast<u_int>(path.size()), {}};
    for (std::size_t i = 0; i < WIRE_MAX_DEPTH; ++i) result.nodes[i] = text(i < path.size() ? path[i] : unused);
    return result;
}

wire_focus to_wire(const Focus& focus) {
    return {to_wire(focus.machine), to_wire(focus.process), to_wire(focus.procedure), to_wire(focus.opcode)};
}

Path from_wire(const wire_path& path) {
    if (path.depth > WIRE_MAX_DEPTH) fail("it sent a resource {} levels deep", path.depth);
    return {path.nodes, path.nodes + path.depth};
}

Focus from_wire(const wire_focus& focus) {
    return {from_wire(focus.machine), from_wire(focus.process), from_wire(focus.procedure), from_wire(focus.opcode)};
}

wire_hello hello() { return {WIRE_MAGIC, WIRE_VERSION, const_cast<char*>(PLEAT_VERSION)}; }

void check_hello(const wire_hello& hello, std::string_view peer) {
    if (hello.magic != WIRE_MAGIC) fail("{} does not speak pleat's protocol", peer);
    if (hello.protocol != WIRE_VERSION)
        fail("{} is release {} with protocol {}, but this is release {} with protocol {}; install the same release "
             "on both sides",
             peer, hello.release, hello.protocol, PLEAT_VERSION, WIRE_VERSION);
}

} // namespace pleat::wire

#include "common/wire/codec.hpp"

#include "common/error.hpp"
#include "common/wire/framing.hpp"

#include <algorithm>

namespace pleat::wire {
namespace {

bool put(XDR* stream, const std::string& name) {
    char* characters = text(name);
    return xdr_string(stream, &characters, WIRE_MAX_NAME);
}

bool take(XDR* stream, std::string& name) {
    u_int length = 0;
    if (!xdr_u_int(stream, &length) || length > WIRE_MAX_NAME) return false;
    name.resize(length);
    return xdr_opaque(stream, name.data(), length) && name.find('\0') == name.npos;
}

bool put(XDR* stream, const Path& path) {
    auto depth = static_cast<u_int>(path.size());
    return depth <= WIRE_MAX_DEPTH && xdr_u_int(stream, &depth) &&
           std::ranges::all_of(path, [&](const std::string& node) { return put(stream, node); });
}

bool take(XDR* stream, Path& path) {
    u_int depth = 0;
    if (!xdr_u_int(stream, &depth) || depth > WIRE_MAX_DEPTH) return false;
    path.resize(depth);
    return std::ranges::all_of(path, [&](std::string& node) { return take(stream, node); });
}

bool put(XDR* stream, const Refinement& refinement) {
    auto count = static_cast<u_int>(refinement.size());
    return xdr_u_int(stream, &count) && std::ranges::all_of(refinement, [&](const auto& node) {
               return put(stream, node.first) && put(stream, node.second);
           });
}

bool take(XDR* stream, Refinement& refinement) {
    u_int count = 0;
    if (!xdr_u_int(stream, &count) || count > Hierarchies::most) return false;
    for (; count > 0; --count) {
        std::string hierarchy;
        Path path;
        if (!take(stream, hierarchy) || !take(stream, path) || path.empty()) return false;
        refinement[hierarchy] = std::move(path);
    }
    return true;
}

template <class Object>
const Object& object_at(const void* address) {
    static const Object empty;
    return address ? *static_cast<const Object*>(address) : empty;
}

/// The codec for a type of names.h.
template <class Object>
bool_t code_object(XDR* stream, const void*& address) {
    if (stream->x_op == XDR_ENCODE) return put(stream, object_at<Object>(address));
    delete static_cast<const Object*>(address);
    address = nullptr;
    if (stream->x_op == XDR_FREE) return true;
    Object decoded;
    if (!take(stream, decoded)) return false;
    if (!decoded.empty()) address = new Object(std::move(decoded));
    return true;
}

} // namespace

extern "C" bool_t xdr_wire_names(XDR* stream, wire_names* names) { return code_object<Path>(stream, names->object); }

extern "C" bool_t xdr_wire_refinement(XDR* stream, wire_refinement* refinement) {
    return code_object<Refinement>(stream, refinement->object);
}

std::size_t encoded_size(xdrproc_t codec, const void* message) {
    const std::size_t size = xdr_sizeof(codec, const_cast<void*>(message));
    return size > max_frame_size ? 0 : size;
}

std::string encode_record(xdrproc_t codec, const void* message) {
    void* const fields = const_cast<void*>(message);
    const std::size_t size = encoded_size(codec, message);
    if (size == 0) fail("a name, text or list is too long to send");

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

wire_focus to_wire(const Focus& focus) {
    return {to_wire(focus.machine), to_wire(focus.process), to_wire(focus.procedure), to_wire(focus.further)};
}

wire_hierarchy to_wire(const Hierarchy& hierarchy) {
    return {text(hierarchy.name), to_wire(hierarchy.metrics), text(hierarchy.why_unmeasured),
            hierarchy.flat,       hierarchy.always_named,     hierarchy.sampled,
            hierarchy.of_files};
}

wire_metric to_wire(const Metric& metric) {
    return {text(metric.name), text(metric.units), text(metric.help), static_cast<wire_metric_kind>(metric.kind),
            metric.scale};
}

Path from_wire(const wire_path& path) { return object_at<Path>(path.object); }

Refinement from_wire(const wire_refinement& refinement) { return object_at<Refinement>(refinement.object); }

Focus from_wire(const wire_focus& focus) {
    return {from_wire(focus.machine), from_wire(focus.process), from_wire(focus.procedure), from_wire(focus.further)};
}

Hierarchy from_wire(const wire_hierarchy& hierarchy) {
    return {hierarchy.name,         from_wire(hierarchy.metrics), hierarchy.why_unmeasured,
            hierarchy.flat != 0,    hierarchy.always_named != 0,  hierarchy.sampled != 0,
            hierarchy.of_files != 0};
}

Metric from_wire(const wire_metric& metric) {
    return {metric.name, metric.units, metric.help, static_cast<MetricKind>(metric.kind), metric.scale};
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

#include "platforms/m68020/agent/server.hpp"

#include "platforms/m68020/agent/core.hpp"

namespace pleat::m68020::server {
namespace {

frame::Decoder decoder;
Packet packet;
u8 last_answer[max_frame];
u32 last_answer_size;
u32 last_sequence;
constexpr u32 never_heard = 0xffffffff;
volatile u32 silent_ticks = never_heard;

void begin_packet(u32 sequence, Message message) {
    packet.size = 0;
    packet.put(sequence);
    packet.put(static_cast<u32>(message));
}

/// The host has its answer to such a request already, and would ignore the counts in a second one.
bool is_stale(u32 sequence) {
    const u32 age = last_sequence >= sequence ? last_sequence - sequence : last_sequence + sequences - sequence;
    return last_sequence != 0 && age > 0 && age < sequences / 2;
}

void answer(u32 sequence, Message message, PacketReader& request) {
    begin_packet(sequence, Message::answer);
    if (message == Message::report) {
        core::report(packet);
    } else if (const char* const refusal = handle(message, request, packet)) {
        begin_packet(sequence, Message::refusal);
        packet.put_text(refusal);
    }
    last_sequence = sequence;
    last_answer_size = frame::encode(packet, last_answer);
}

} // namespace

void receive(u8 byte) {
    const Packet* const received = decoder.feed(byte);
    if (received == nullptr) return;
    PacketReader request(*received);
    const u32 sequence = request.get();
    const auto message = static_cast<Message>(request.get());
    // A line that echoes brings back our own answers.
    if (request.overrun() || message >= Message::answer) return;
    silent_ticks = 0;
    if (message != Message::hello && is_stale(sequence)) return;
    if (sequence != last_sequence || message == Message::hello) answer(sequence, message, request);
    send(last_answer, last_answer_size);
}

void ask_for_attention() {
    u8 bytes[2 * (2 + checksum_size) + 2];
    begin_packet(0, Message::attention);
    send(bytes, frame::encode(packet, bytes));
}

void tick() {
    if (silent_ticks != never_heard) silent_ticks = silent_ticks + 1;
}

u32 silence() { return silent_ticks; }

bool left_alone() { return silent_ticks > core::settings.patience; }

void introduce(Packet& answer, System system, const char* board, u32 processor) {
    answer.put(protocol_version);
    answer.put(static_cast<u32>(system));
    answer.put_text(board);
    answer.put(processor);
    answer.put(core::abilities.exact_modes);
}

} // namespace pleat::m68020::server

// The compiler calls these for large copies even in freestanding code.
extern "C" void* memset(void* destination, int byte, __SIZE_TYPE__ size) {
    auto* next = static_cast<char*>(destination);
    for (; size >= 4; size -= 4, next += 4) *reinterpret_cast<uint32_t*>(next) = (byte & 0xffU) * 0x01010101U;
    while (size-- > 0) *next++ = static_cast<char>(byte);
    return destination;
}

extern "C" void* memcpy(void* destination, const void* source, __SIZE_TYPE__ size) {
    for (__SIZE_TYPE__ i = 0; i < size; ++i) static_cast<char*>(destination)[i] = static_cast<const char*>(source)[i];
    return destination;
}

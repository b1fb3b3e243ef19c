#pragma once

#include "platforms/m68020/protocol.hpp"

// The agent's end of the serial line.
namespace pleat::m68020::server {

/// Answers the request that this byte completes, if any.
void receive(u8 byte);
void ask_for_attention();
/// Call it ticks_per_second times a second.
void tick();
/// The ticks since the host was last heard.
u32 silence();
/// Whether the host has been silent for longer than the session's patience.
bool left_alone();

/// The start of the answer to hello.
void introduce(Packet& answer, System system, const char* board, u32 processor);

// Each agent defines these two.

/// Returns the reason if it refuses.
const char* handle(Message message, PacketReader& request, Packet& answer);
/// Returns when the bytes are on their way.
void send(const u8* bytes, u32 size);

} // namespace pleat::m68020::server

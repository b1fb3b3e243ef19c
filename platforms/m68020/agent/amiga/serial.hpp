#pragma once

#include "platforms/m68020/agent/amiga/system.hpp"

// The built-in serial port, driven directly, since neither Kickstart 1.3 nor AROS has serial.device in ROM.
namespace pleat::m68020::amiga::serial {

/// Wakes `reader` with `signals` when a frame has come or gone. Returns false if another program has the port.
bool open(u32 baud, Task& reader, u32 signals);
void close();
/// The next byte that has arrived, or -1.
int receive_byte();

} // namespace pleat::m68020::amiga::serial

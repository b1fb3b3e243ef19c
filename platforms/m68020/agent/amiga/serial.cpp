#include "platforms/m68020/agent/amiga/serial.hpp"

#include "platforms/m68020/agent/server.hpp"

namespace pleat::m68020::amiga::serial {
namespace {

enum Register : u8 { serdatr = 0x18, intenar = 0x1c, serdat = 0x30, serper = 0x32, intena = 0x9a, intreq = 0x9c };
volatile u16& paula(Register offset) { return *at<volatile u16>(0xdff000 + offset); }

constexpr u32 transmitted = 0;
constexpr u32 received = 11;
constexpr u16 both_interrupts = 1 << transmitted | 1 << received;
constexpr u16 set_bits = 0x8000;
constexpr u16 stop_bit = 0x100;
/// Between PAL's and NTSC's, which differ by less than a serial line minds.
constexpr u32 colour_clock = 3'563'220;
constexpr char owner[] = "pleat";

Task* task;
u32 wake;
void* misc_resource;
Interrupt* earlier_transmitted;
Interrupt* earlier_received;
u16 earlier_enabled;

/// When it is full, bytes are lost and the host asks again.
constexpr u32 ring_size = 4096;
volatile u8 ring[ring_size];
volatile u32 ring_in;
u32 ring_out;

const u8* volatile to_send;
const u8* volatile send_end;

void on_received() {
    const u8 byte = paula(serdatr);
    paula(intreq) = 1 << received;
    ring[ring_in] = byte;
    ring_in = (ring_in + 1) % ring_size;
    if (byte == frame::flag) signal(*task, wake);
}

void on_transmitted() {
    paula(intreq) = 1 << transmitted;
    if (to_send == send_end) return;
    paula(serdat) = stop_bit | *to_send;
    to_send = to_send + 1;
    if (to_send == send_end) signal(*task, wake);
}

Interrupt receiver = {{.type = Node::interrupt, .name = owner}, nullptr, on_received};
Interrupt transmitter = {{.type = Node::interrupt, .name = owner}, nullptr, on_transmitted};

bool claim_port() { return misc_resource == nullptr || call_library(misc_resource, -6, {.a1 = owner}) == 0; }

/// serial.device may keep the port after its last user has closed it. One that is still open stays.
void expunge_serial_device() {
    forbid();
    if (Node* const device = find_name(exec->devices, "serial.device")) rem_device(*device);
    permit();
}

} // namespace

bool open(u32 baud, Task& reader, u32 signals) {
    misc_resource = open_resource("misc.resource");
    if (!claim_port()) {
        expunge_serial_device();
        if (!claim_port()) return false;
    }
    task = &reader;
    wake = signals;
    const Exclusion exclusion;
    earlier_enabled = paula(intenar) & both_interrupts;
    earlier_transmitted = set_int_vector(transmitted, &transmitter);
    earlier_received = set_int_vector(received, &receiver);
    paula(serper) = (colour_clock + baud / 2) / baud - 1;
    paula(intreq) = both_interrupts;
    paula(intena) = set_bits | both_interrupts;
    return true;
}

void close() {
    if (task == nullptr) return;
    const Exclusion exclusion;
    paula(intena) = both_interrupts & ~earlier_enabled;
    set_int_vector(transmitted, earlier_transmitted);
    set_int_vector(received, earlier_received);
    if (misc_resource != nullptr) call_library(misc_resource, -12, {});
}

int receive_byte() {
    if (ring_out == ring_in) return -1;
    const u8 byte = ring[ring_out];
    ring_out = (ring_out + 1) % ring_size;
    return byte;
}

} // namespace pleat::m68020::amiga::serial

void pleat::m68020::server::send(const u8* bytes, u32 size) {
    using namespace amiga::serial;
    constexpr u16 buffer_empty = 1 << 13;
    {
        const amiga::Exclusion exclusion;
        to_send = bytes;
        send_end = bytes + size;
        if ((paula(serdatr) & buffer_empty) != 0) paula(intreq) = set_bits | 1 << transmitted;
    }
    while (to_send != send_end) amiga::wait(wake);
}

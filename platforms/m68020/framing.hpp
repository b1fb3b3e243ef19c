#pragma once

#include <stdint.h>

// Packets and their frames on the serial line. The agents and the host compile this same code, so it uses no library.
namespace pleat::m68020 {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;

constexpr u32 max_packet = 1100;
constexpr u32 checksum_size = 4;
/// Every byte escaped, between two flags.
constexpr u32 max_frame = 2 * (max_packet + checksum_size) + 2;

/// Numbers take seven bits a byte, lowest first. What does not fit is dropped; writers check `size` beforehand.
struct Packet {
    u32 size = 0;
    u8 bytes[max_packet + checksum_size] = {};

    void put_byte(u8 byte) {
        if (size < max_packet) bytes[size++] = byte;
    }
    void put(u32 number) {
        for (; number >= 0x80; number >>= 7) put_byte(static_cast<u8>(number | 0x80));
        put_byte(static_cast<u8>(number));
    }
    /// Short for small differences of either sign.
    void put_difference(u32 difference) { put((difference << 1) ^ (0 - (difference >> 31))); }
    void put_raw(const void* data, u32 length) {
        for (u32 i = 0; i < length; ++i) put_byte(static_cast<const u8*>(data)[i]);
    }
    void put_block(const void* data, u32 length) {
        put(length);
        put_raw(data, length);
    }
    void put_text(const char* text, u32 longest = 255) {
        u32 length = 0;
        while (text != nullptr && length < longest && text[length] != 0) ++length;
        put_block(text, length);
    }
};

/// Past the packet's end it gives zeros and empty blocks, and `overrun` turns true.
class PacketReader {
public:
    struct Block {
        const u8* bytes;
        u32 size;
    };

    explicit PacketReader(const Packet& packet) : next_(packet.bytes), end_(packet.bytes + packet.size) {}

    u32 get() {
        u32 number = 0;
        for (u32 shift = 0; shift < 32 && next_ != end_; shift += 7) {
            const u8 byte = *next_++;
            number |= u32{byte & 0x7fU} << shift;
            if (byte < 0x80) return number;
        }
        overrun_ = true;
        return 0;
    }
    u32 get_difference() {
        const u32 number = get();
        return (number >> 1) ^ (0 - (number & 1));
    }
    Block get_raw(u32 size) {
        if (size > static_cast<u32>(end_ - next_)) {
            overrun_ = true;
            size = 0;
        }
        next_ += size;
        return {next_ - size, size};
    }
    Block get_block() { return get_raw(get()); }
    bool at_end() const { return next_ == end_; }
    bool overrun() const { return overrun_; }

private:
    const u8* next_;
    const u8* end_;
    bool overrun_ = false;
};

/// As in HDLC, a flag byte stands around each frame and nowhere inside, so a reader finds its way back after any loss.
namespace frame {

constexpr u8 flag = 0x7e;
constexpr u8 escape = 0x7d;
constexpr u8 escaped_bit = 0x20;

struct CrcTable {
    u32 entries[256] = {};

    constexpr CrcTable() {
        for (u32 byte = 0; byte < 256; ++byte) {
            u32 crc = byte;
            for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xedb88320 : 0);
            entries[byte] = crc;
        }
    }
};
inline constexpr CrcTable crc_table;

inline u32 crc32(const u8* bytes, u32 size) {
    u32 crc = 0xffffffff;
    while (size-- > 0) crc = crc_table.entries[static_cast<u8>(crc ^ *bytes++)] ^ (crc >> 8);
    return ~crc;
}

/// `out` has room for max_frame bytes. Returns how many were written.
inline u32 encode(const Packet& packet, u8* out) {
    u8* next = out;
    const auto put = [&next](u8 byte) {
        if (byte == flag || byte == escape) {
            *next++ = escape;
            byte ^= escaped_bit;
        }
        *next++ = byte;
    };
    *next++ = flag;
    for (u32 i = 0; i < packet.size; ++i) put(packet.bytes[i]);
    const u32 crc = crc32(packet.bytes, packet.size);
    for (u32 shift = 0; shift < 32; shift += 8) put(static_cast<u8>(crc >> shift));
    *next++ = flag;
    return static_cast<u32>(next - out);
}

/// Takes the line's bytes one at a time and drops whatever is not a sound frame.
class Decoder {
public:
    /// The packet that this byte completes, if any. It lasts until the next call.
    const Packet* feed(u8 byte) {
        if (byte == flag) return finish();
        if (byte == escape) {
            flip_ = escaped_bit;
        } else {
            if (size_ < sizeof packet_.bytes) packet_.bytes[size_++] = byte ^ flip_;
            flip_ = 0;
        }
        return nullptr;
    }

private:
    const Packet* finish() {
        // The checksum of any bytes followed by their own.
        constexpr u32 residue = 0x2144df1c;
        const bool sound = size_ > checksum_size && crc32(packet_.bytes, size_) == residue;
        packet_.size = sound ? size_ - checksum_size : 0;
        size_ = 0;
        flip_ = 0;
        return sound ? &packet_ : nullptr;
    }

    Packet packet_;
    u32 size_ = 0;
    u8 flip_ = 0;
};

} // namespace frame
} // namespace pleat::m68020

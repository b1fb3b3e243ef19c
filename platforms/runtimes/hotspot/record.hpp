#pragma once

#include "platforms/elf/memory_reader.hpp"

#include <algorithm>
#include <cstring>

namespace pleat::hotspot {

/// A number or a pointer in one of the JVM's structures. The offset of a static field is its address.
struct Field {
    Address offset = 0;
    std::size_t size = 0; ///< 0 if this version lacks it

    explicit operator bool() const { return size > 0; }
};

/// A copy of some of the JVM's memory. What could not be read, or lies outside it, is 0.
class Record {
public:
    Record(const MemoryReader& memory, Address address, std::size_t size) : bytes_(size) {
        bytes_.resize(address == 0 ? 0 : memory(address, bytes_));
    }

    std::span<const std::uint8_t> bytes() const { return bytes_; }

    std::uint64_t operator[](Field field) const {
        std::uint64_t value = 0;
        if (field.offset < bytes_.size() && field.size <= std::min(sizeof value, bytes_.size() - field.offset))
            std::memcpy(&value, &bytes_[field.offset], field.size);
        return value;
    }

    std::int64_t signed_at(Field field) const {
        const std::size_t spare_bits = field.size > 0 && field.size < 8 ? 64 - 8 * field.size : 0;
        return static_cast<std::int64_t>((*this)[field] << spare_bits) >> spare_bits;
    }

    std::span<const std::uint8_t> up_to_zero() const { return {bytes_.begin(), std::ranges::find(bytes_, 0)}; }

private:
    std::vector<std::uint8_t> bytes_;
};

/// One field of the structure at `base`, or a static field; 0 if it cannot be read.
inline std::uint64_t read_field(const MemoryReader& memory, Field field, Address base = 0) {
    return Record(memory, base + field.offset, std::min(field.size, sizeof(Address)))[{0, field.size}];
}

inline Address read_pointer(const MemoryReader& memory, Address address) {
    return read_field(memory, {address, sizeof(Address)});
}

} // namespace pleat::hotspot

#include "platforms/x86_64/references.hpp"

#include "common/fiber.hpp"
#include "platforms/elf/elf_file.hpp"

#include <algorithm>
#include <cstring>
#include <emmintrin.h>
#include <numeric>

namespace pleat::x86 {
namespace {

constexpr int group_bits = 7;
constexpr Offset short_reach = 130;

bool is_short_jump(std::uint8_t opcode) { return opcode == 0xeb || opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2; }

/// A byte that is `value` under `mask`, so many bytes after a place.
struct WantedByte {
    std::size_t after;
    char value;
    char mask = '\xff';
};

/// Calls `found` with each place that has all of the bytes and `room` bytes from there on.
template <std::size_t count>
void each_place(Bytes code, const std::array<WantedByte, count> wanted, std::size_t room, const auto& found) {
    constexpr std::size_t step = sizeof(__m128i);
    std::size_t at = 0;
    for (; at + step + room <= code.size(); at += step) {
        int hits = -1;
#pragma GCC unroll 3
        for (const auto [after, value, mask] : wanted) {
            const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&code[at + after]));
            hits &= _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8(mask)), _mm_set1_epi8(value)));
        }
        for (; hits != 0; hits &= hits - 1)
            found(at + static_cast<std::size_t>(std::countr_zero(static_cast<unsigned>(hits))));
    }
    for (; at + room <= code.size(); ++at)
        if (std::ranges::all_of(wanted, [&](WantedByte one) {
                return static_cast<char>(code[at + one.after] & one.mask) == one.value;
            }))
            found(at);
}

/// The calls and jumps with a 32-bit distance: e8, e9 and 0f 8x.
void each_long_opcode(Bytes code, const auto& found) {
    each_place(code, std::array{WantedByte{0, '\xe8', '\xfe'}}, 5, found);
    each_place(code, std::array{WantedByte{0, '\x0f'}, WantedByte{1, '\x80', '\xf0'}}, 6, found);
}

} // namespace

std::vector<std::size_t> occurrences(Bytes code, std::string_view pattern) {
    return occurrences(code, std::span(&pattern, 1));
}

std::vector<std::size_t> occurrences(Bytes code, std::span<const std::string_view> patterns) {
    constexpr std::size_t stretch = 32 << 10; // stays in the cache from one pattern to the next
    std::vector<std::size_t> found;
    for (std::size_t begin = 0; begin < code.size(); begin += stretch) {
        yield_if_due();
        for (const std::string_view pattern : patterns) {
            // Bytes that lie apart tell more than the first three, which are often a common opcode.
            const auto byte = [&](std::size_t at) { return WantedByte{at, pattern[at]}; };
            const Bytes part = clipped(code, begin, stretch + pattern.size() - 1);
            each_place(part, std::array{byte(0), byte(pattern.size() / 2), byte(pattern.size() - 1)}, pattern.size(),
                       [&](std::size_t at) {
                           if (std::memcmp(&part[at], pattern.data(), pattern.size()) == 0) found.push_back(begin + at);
                       });
        }
    }
    return found;
}

References::References(const Module& module) : module_(module) {
    for (const Segment& segment : module.segments()) {
        if (!segment.executable) continue;
        code_begin_ = std::min(code_begin_, static_cast<Offset>(segment.address));
        code_end_ = std::max(code_end_, static_cast<Offset>(segment.address + segment.bytes.size()));
    }
    code_begin_ = std::min(code_begin_, code_end_);
    index_transfers();
    index_pointers();
}

void References::index_transfers() {
    std::vector<Transfer> found;
    groups_.resize(((code_end_ - code_begin_) >> group_bits) + 2);
    for (const Segment& segment : module_.segments()) {
        if (!segment.executable) continue;
        each_long_opcode(segment.bytes, [&](std::size_t at) {
            const std::size_t operand = at + (segment.bytes[at] == 0x0f ? 2 : 1);
            Offset distance = 0;
            std::memcpy(&distance, &segment.bytes[operand], sizeof distance);
            const auto target = static_cast<Offset>(segment.address + operand + sizeof distance) + distance;
            if (target < code_begin_ || target >= code_end_) return;
            found.push_back({target, static_cast<Offset>(segment.address + at)});
            ++groups_[(target - code_begin_) >> group_bits];
        });
    }
    std::partial_sum(groups_.begin(), groups_.end(), groups_.begin());
    transfers_.resize(found.size());
    for (const Transfer& transfer : found) {
        std::uint32_t& start = groups_[(transfer.target - code_begin_) >> group_bits];
        --start;
        transfers_[start] = transfer;
    }
}

void References::index_pointers() {
    for (const LinkAddress target : module_.relocation_targets()) pointers_.push_back(static_cast<Offset>(target));
    // At a fixed address, pointers need no relocation.
    if (module_.segments().empty() || module_.segments().front().address == LinkAddress()) return;
    for (const Segment& segment : module_.segments())
        for (const Address word : records<Address>(clipped(segment.bytes, -segment.address.value() % sizeof(Address))))
            if (word >= code_begin_ && word < code_end_) pointers_.push_back(static_cast<Offset>(word));
    std::ranges::sort(pointers_);
}

std::vector<References::Transfer> References::transfers_into(Offset begin, Offset end) const {
    std::vector<Transfer> found;
    end = std::min(end, code_end_);
    if (begin < code_begin_ || begin >= end) return found;
    const auto consider = [&](Transfer transfer) {
        const auto inside = [&](Offset address) { return address >= begin && address < end; };
        if (inside(transfer.target) && !inside(transfer.source)) found.push_back(transfer);
    };
    const std::size_t last = groups_[((end - 1 - code_begin_) >> group_bits) + 1];
    for (std::size_t i = groups_[(begin - code_begin_) >> group_bits]; i < last; ++i) consider(transfers_[i]);

    for (const Offset first : {begin - std::min(begin - code_begin_, short_reach), end}) {
        const Bytes near = clipped(module_.bytes_at(first), 0, short_reach + 1);
        for (Offset i = 0; i + 1 < near.size(); ++i)
            if (is_short_jump(near[i]))
                consider({first + i + 2 + static_cast<Offset>(static_cast<std::int8_t>(near[i + 1])), first + i});
    }
    return found;
}

std::span<const Offset> References::pointers_into(Offset begin, Offset end) const {
    return {std::ranges::lower_bound(pointers_, begin), std::ranges::lower_bound(pointers_, end)};
}

bool References::is_taken(Offset address) const {
    bool taken = false;
    for (const Segment& segment : module_.segments()) {
        taken |= !occurrences(segment.bytes, {reinterpret_cast<const char*>(&address), sizeof address}).empty();
        if (!segment.executable) continue;
        constexpr std::size_t lea_size = 6; // lea reg, [rip + distance]
        each_place(segment.bytes, std::array{WantedByte{0, '\x8d'}, WantedByte{1, '\x05', '\xc7'}}, lea_size,
                   [&](std::size_t at) {
                       Offset distance = 0;
                       std::memcpy(&distance, &segment.bytes[at + 2], sizeof distance);
                       taken |= static_cast<Offset>(segment.address + at + lea_size + distance) == address;
                   });
    }
    return taken;
}

} // namespace pleat::x86

#include "platforms/x86_64/code.hpp"
#include "platforms/x86_64/function_code.hpp"

#include <catch2/catch.hpp>
#include <random>

using namespace pleat;
using namespace pleat::x86;

namespace {

constexpr Offset start = 0x1000;

std::size_t differences_from_zydis(std::span<const std::uint8_t> bytes) {
    std::size_t count = 0;
    for (Offset at = 0; at < bytes.size(); ++at)
        count += decode(bytes.subspan(at), at) != decode_afresh(bytes.subspan(at), at);
    return count;
}

/// Where the instructions of a function of `size` bytes, and its padding, begin.
std::vector<Offset> boundaries(const Code& bytes, std::size_t size) {
    std::vector<Offset> found;
    for (const Instruction& instruction : decode_function(code_bytes(bytes), start, size, bytes.size()))
        found.push_back(instruction.address - start);
    return found;
}

} // namespace

TEST_CASE("remembered shapes give what Zydis gives, at every byte of real code and of noise") {
    const auto module = Module::open("/proc/self/exe");
    for (const Segment& segment : module->segments())
        if (segment.executable) CHECK(differences_from_zydis(segment.bytes.first(500'000)) == 0);

    std::mt19937 random;
    std::vector<std::uint8_t> noise(1'000'000);
    constexpr std::uint8_t prefixes[] = {0x66, 0xf2, 0xf3, 0x41, 0x48, 0x0f, 0x0f};
    for (std::uint8_t& byte : noise)
        byte = random() % 3 == 0 ? prefixes[random() % std::size(prefixes)] : static_cast<std::uint8_t>(random());
    CHECK(differences_from_zydis(noise) == 0);
}

TEST_CASE("targets are read from each kind of operand") {
    const auto target = [](const Code& bytes) { return decode(code_bytes(bytes + Code(15, '\xcc')), start).target; };
    CHECK(target("\xeb\xfe"_code) == start);                         // jmp .
    CHECK(target("\xe8\x10\0\0\0"_code) == start + 0x15);            // call
    CHECK(target("\x48\x8d\x05\xf0\xff\xff\xff"_code) == start - 9); // lea rax, [rip - 16]
    CHECK(target("\x83\x3d\x20\0\0\0\x07"_code) == start + 0x27);    // cmp dword [rip + 32], 7
    CHECK(target("\xff\x24\xc5\x00\x20\x40\x00"_code) == 0x402000);  // jmp [0x402000 + rax * 8]
    CHECK(target("\xb8\x34\x12\0\0"_code) == 0x1234);                // mov eax, 0x1234
    CHECK(target("\x48\x8b\x47\x08"_code) == 0);                     // mov rax, [rdi + 8]
}

TEST_CASE("data that looks like a jump does not cut an instruction") {
    // jmp over `jbe +2`; mov eax, 0xc3c3c3c3; ret
    CHECK(boundaries("\xeb\x02\x76\x02\xb8\xc3\xc3\xc3\xc3\xc3"_code, 10) == std::vector<Offset>{0, 2, 4, 9});
    // The same after another instruction.
    CHECK(boundaries("\x50\xeb\x02\x76\x02\xb8\xc3\xc3\xc3\xc3\xc3"_code, 11) == std::vector<Offset>{0, 1, 3, 5, 10});
}

TEST_CASE("a jump over data or over a prefix sets the decoding right") {
    CHECK(boundaries("\xeb\x01\xb8\x50\x50\x50\xc3"_code, 7) == std::vector<Offset>{0, 2, 3, 4, 5, 6});
    CHECK(boundaries("\x74\x01\xf0\xff\x07\xc3"_code, 6) == std::vector<Offset>{0, 2, 3, 5});
}

TEST_CASE("padding must lead up to the next function or an aligned address") {
    CHECK(boundaries("\xc3\xcc\xcc"_code, 1).size() == 3);
    CHECK(boundaries("\xc3\xcc\xcc\x01\x02"_code, 1).size() == 1);
    CHECK(boundaries('\xc3' + Code(17, '\xcc') + "\x01\x02", 1).size() == 16);
}

#include "common/error.hpp"
#include "common/files.hpp"
#include "platforms/m68020/host/guest_memory.hpp"
#include "platforms/m68020/host/profile.hpp"
#include "platforms/m68020/host/tasks.hpp"

#include <catch2/catch.hpp>
#include <random>
#include <sys/mman.h>
#include <zlib.h>

using namespace pleat;
using namespace pleat::m68020;
using Catch::Matchers::Contains;
using Names = std::vector<std::string>;

namespace {

Names labels(const Templates& templates, std::vector<u16> code) {
    Names names;
    for (const std::size_t place : templates.match(code)) names.push_back(templates.labels()[place].text);
    return names;
}

Templates default_templates() {
    return {"ISAN.config", read_whole_file(installed_file("share/pleat/ISAN.config"), 1 << 20)};
}

} // namespace

TEST_CASE("a frame comes through any garbage before it, and a spoilt one is dropped") {
    std::mt19937 random(1);
    frame::Decoder decoder;
    for (int round = 0; round < 300; ++round) {
        Packet packet;
        const u32 number = static_cast<u32>(random()) >> random() % 32;
        packet.put(number);
        packet.put_difference(0 - number);
        for (auto size = random() % max_block; size > 0; --size) packet.put_byte(static_cast<u8>(0x7c + random() % 4));
        REQUIRE(frame::crc32(packet.bytes, packet.size) == ::crc32(0, packet.bytes, packet.size));

        std::vector<u8> line(max_frame);
        line.resize(frame::encode(packet, line.data()));
        const bool spoilt = round % 2 != 0;
        if (spoilt) line[1 + random() % (line.size() - 2)] ^= 1 << random() % 8;
        for (auto size = random() % 3000; size > 0; --size) decoder.feed(static_cast<u8>(random() % frame::flag));
        const Packet* received = nullptr;
        for (const u8 byte : line) received = decoder.feed(byte);

        REQUIRE((received == nullptr) == spoilt);
        if (spoilt) continue;
        REQUIRE(
            std::equal(packet.bytes, packet.bytes + packet.size, received->bytes, received->bytes + received->size));
        PacketReader reader(*received);
        REQUIRE(reader.get() == number);
        REQUIRE(reader.get_difference() == 0 - number);
        REQUIRE(reader.get_raw(max_packet).size == 0);
        REQUIRE(reader.overrun());
    }
}

TEST_CASE("templates read the same however they were saved") {
    const auto text = GENERATE(as<std::string>(), "$7000,$0EFF,\"MOVEQ\"\n$4E75,$0000,\"RTS\"\n",
                               "\xef\xbb\xbf$7000,$0EFF,\"MOVEQ\"\r\n\r\n$4E75,$0000,\"RTS\"\r\n\x1a",
                               "; f\xfcr ISAN\r$7000,$0eff,\"MOVEQ\" ; quick\r$4e75,$0,RTS",
                               "  $7EFF ,\t$0EFF , \"MOVEQ\"\n$7001,$0,\"MOVEQ\"\n$4E75,$0000,\"RTS\"");
    const Templates templates("file", text);
    CHECK(templates.labels().size() == 2);
    CHECK(labels(templates, {0x7001}) == Names{"MOVEQ"});
    CHECK(labels(templates, {0x4e75}) == Names{"RTS"});
    CHECK(labels(templates, {0x7101}).empty());
}

TEST_CASE("a bad template is named by file and line") {
    const auto [line, cause] = GENERATE(table<std::string, std::string>({
        {"$17000,$0,\"A\"", "$17000 is not a word"},
        {"$70G0,$0,\"A\"", "$70G0 is not a word"},
        {"$7000 $0 \"A\"", "with a comma after it"},
        {"$", "$ is not a word"},
        {"$7000,0EFF,\"A\"", "has no mask"},
        {"$7000,$0", "has no label"},
        {"$7000,$0,\"A", "no closing quote"},
    }));
    CHECK_THROWS_WITH(Templates("my.config", "title\r\n\r\n" + line), Contains("my.config:3: ") && Contains(cause));
    CHECK_THROWS_WITH(Templates("my.config", "title\n"), Contains("holds no template"));
}

TEST_CASE("the default templates give each integer instruction one label, which Capstone agrees with") {
    const Templates templates = default_templates();
    Names disagreements;
    int instructions = 0;
    for (u32 opcode = 0; opcode < opcode_count; ++opcode) {
        const std::vector<u16> code{static_cast<u16>(opcode)};
        const std::string text = disassemble(code, 0);
        if (text.starts_with("dc.") || opcode >= 0xf000) continue;
        ++instructions;
        Names names = labels(templates, code);
        std::erase_if(names, [](const std::string& name) { return name == "68020 only" || name.starts_with("JSR "); });
        std::string mnemonic = text.substr(0, text.find_first_of(". "));
        for (char& letter : mnemonic) letter = static_cast<char>(std::toupper(letter));
        // A label's small letters stand for any ending.
        const auto agrees = [&](const std::string& name) {
            const std::size_t stem = name.find_first_of("cx");
            return stem != name.npos ? mnemonic.starts_with(name.substr(0, stem))
                                     : (' ' + name + ' ').find(' ' + mnemonic + ' ') != name.npos;
        };
        if (names.size() != 1 || !agrees(names[0])) disagreements.push_back(fmt::format("{:04x} {}", opcode, text));
    }
    CHECK(instructions > 45000);
    CHECK(disagreements == Names{});
}

TEST_CASE("the default groups") {
    const Templates templates = default_templates();
    CHECK(labels(templates, {0x49c0}) == Names{"EXTB", "68020 only"});
    CHECK(labels(templates, {0x66ff}) == Names{"BNE", "68020 only"});
    CHECK(labels(templates, {0x4eb8}) == Names{"JSR", "JSR short absolute"});
    CHECK(labels(templates, {0x4eb9}) == Names{"JSR"});
    CHECK(labels(templates, {0xf200}) == Names{"FPU operation", "FPU"});
}

TEST_CASE("tasks are found by name, command, number or address") {
    const std::vector<AmigaTask> tasks{
        {0x1000, 0, "input.device"}, {0x2000, 2, "Background CLI", "Work:bin/Render"}, {0x3000, 3, "Background CLI"}};
    for (const char* const wanted : {"render", "work:bin/render", "2", "$2000", "0x00002000"})
        CHECK(find_task(tasks, wanted).address == 0x2000);
    CHECK_THROWS_WITH(find_task(tasks, "Background CLI"), Contains("0x00002000 or 0x00003000"));
    CHECK_THROWS_WITH(find_task(tasks, "0"), Contains("there is no task 0"));
}

TEST_CASE("the prefixes that Amiga compilers give to C names are left out") {
    std::string file;
    for (const u32 value : {0x3f3, 0, 1, 0, 0, 1, 0x3e9, 1, 0x4e754e75, 0x3f0}) file += big_endian({value});
    file += big_endian({2}) + std::string("_main\0\0\0", 8) + big_endian({0, 1}) + "@sum" + big_endian({2, 0, 0x3f2});
    const Descriptor stored(memfd_create("hunks", 0));
    write_all(stored.get(), file);
    const Routines routines(
        read_hunk_symbols(fmt::format("/dev/fd/{}", stored.get()), std::vector<Extent>{{100, 104}}));
    CHECK(routines.names() == Names{"main", "sum"});
    CHECK(routines.find("_main").size() == 1);
}

TEST_CASE("relative relocations and advisory hunks are passed over") {
    std::string file = big_endian({0x3f3, 0, 1, 0, 0, 1, 0x3e9, 1, 0x4e754e75});
    file += big_endian({0x3fd, 0x00010000, 0}) + big_endian({0x20000500, 1, 0x3f5});
    file += big_endian({0x3f0, 1}) + "draw" + big_endian({0, 0, 0x3f2});
    const Descriptor stored(memfd_create("hunks", 0));
    write_all(stored.get(), file);
    const Routines routines(
        read_hunk_symbols(fmt::format("/dev/fd/{}", stored.get()), std::vector<Extent>{{100, 104}}));
    CHECK(routines.names() == Names{"draw"});
}

TEST_CASE("arguments are quoted for an Amiga shell") {
    CHECK(argument_line(Names{"#?.c", "", "a \"b\" *"}) == "#?.c \"\" \"a *\"b*\" **\"\n");
}

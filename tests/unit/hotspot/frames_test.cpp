#include "processor/hotspot_frames.hpp"
#include "tests/support/jvm_image.hpp"

#include <catch2/catch.hpp>

using namespace pleat;
using namespace pleat::jvm_image;
using Names = std::vector<std::string>;

namespace {

constexpr Address junk = 0x1234;
constexpr std::uint8_t first_register = 0;

/// These frames, and then those from main outwards.
Names from_main(Names inner) {
    inner.insert(inner.end(), {"shop.Main.main:4", "StubRoutines (1)", "native"});
    return inner;
}

Names walk(const Shop& shop) { return Reader(shop.bytes).walk(); }

} // namespace

TEST_CASE("a stub, an inlined method, a compiled and an interpreted one have their names and lines") {
    Shop shop(GENERATE(11, 17, 21));
    shop.stop_at(shop.copy_stub + 1, {junk, shop.in_total, junk, junk, Shop::main_frame, shop.in_main});
    shop.set_register(dwarf_register::frame_pointer, junk);
    Reader reader(shop.bytes);
    CHECK(reader.walk() == from_main({"StubRoutines (2)", "[shop.Cart.price:2]", "shop.Cart.total:7"}));
    CHECK(reader.notices.empty());
    const auto total = std::ranges::find(reader.functions, Path{"shop.Cart", "total"}, &RuntimeFunction::procedure);
    CHECK(total->file == "shop/Cart.java");
    CHECK(total->kind.owner == CodeKind::Owner::user);
}

TEST_CASE("a compiled method has its caller at each instruction of its prologue and epilogue") {
    Shop shop;
    const std::vector<Address> none{shop.in_main}, half{Shop::main_frame, shop.in_main};
    // An old return address lies where the frame would end if it were whole.
    const std::vector<Address> whole{shop.in_total, shop.in_total, Shop::main_frame, shop.in_main};
    for (const auto& [offset, words] : {std::pair{0, none}, {1, half}, {13, whole}, {17, half}, {18, none}}) {
        CAPTURE(offset);
        shop.stop_at(shop.total_code + offset, words);
        CHECK(walk(shop) == from_main({"shop.Cart.total"}));
    }
}

TEST_CASE("between safepoints, compiled code is named by the next, and the user is told") {
    Shop shop;
    shop.stop_at(shop.total_code + 5, {junk, junk, Shop::main_frame, shop.in_main});
    Reader reader(shop.bytes);
    CHECK(reader.walk() == from_main({"[shop.Cart.price:2]", "shop.Cart.total:7"}));
    reader.walk();
    REQUIRE(reader.notices.size() == 1);
    CHECK_THAT(reader.notices[0], Catch::Contains("-XX:+DebugNonSafepoints"));
}

TEST_CASE("a frame that awaits deoptimisation keeps its place in the code") {
    Shop shop;
    shop.stop_at(shop.copy_stub, {shop.total_code + 20, shop.in_total, junk, Shop::main_frame, shop.in_main});
    CHECK(walk(shop) == from_main({"StubRoutines (2)", "[shop.Cart.price:2]", "shop.Cart.total:7"}));
}

TEST_CASE("the interpreter's register tells its line") {
    Shop shop;
    shop.stop_at(shop.interpreter + 10, {}, false);
    shop.set_register(hotspot::bytecode_register, shop.bytecodes_of(shop.main) + 2);
    CHECK(walk(shop) == Names{"shop.Main.main:3", "StubRoutines (1)", "native"});
}

TEST_CASE("an interpreted method that is entered or left keeps its compiled caller") {
    // The frame pointer is main's all along, since total does not use it.
    Shop shop;
    const Names callers = from_main({"[shop.Cart.price:2]", "shop.Cart.total:7"});
    const auto stop_at = [&](Address offset, std::vector<Address> words) {
        const Address sender_sp = Shop::stack + (words.size() + 1) * sizeof(Address);
        words.insert(words.end(), {junk, junk, junk, Shop::main_frame, shop.in_main}); // an argument, and total's frame
        shop.stop_at(shop.interpreter + offset, words);
        shop.set_register(hotspot::sender_sp_register, sender_sp);
        shop.set_register(hotspot::method_register, shop.price);
        shop.set_register(first_register, shop.in_total);
        return sender_sp;
    };
    const auto check = [&](const std::string& innermost) {
        Names expected = callers;
        expected.insert(expected.begin(), innermost);
        CHECK(walk(shop) == expected);
    };
    stop_at(0, {shop.in_total});
    check("shop.Cart.price:2");
    stop_at(3, {0});
    check("shop.Cart.price:2");
    stop_at(8, {Shop::main_frame, shop.in_total, 0});
    shop.set_register(dwarf_register::frame_pointer, Shop::stack);
    check("shop.Cart.price:2");
    shop.set_register(hotspot::method_register, stop_at(22, {shop.in_total, 0}));
    check("Interpreter");
}

TEST_CASE("the frame of a blocked thread's native method is found without a frame pointer") {
    Shop shop;
    shop.stop_at(shop.in_main, {junk, shop.total, shop.in_total});
    shop.set_register(dwarf_register::frame_pointer, 0);
    CHECK(Reader(shop.bytes).walk(false) == from_main({}));
}

TEST_CASE("where no return address is to be found, no caller is given") {
    Shop shop;
    // That is in a method, but follows no call. And the frame pointer would lead past the unknown frames to main.
    shop.stop_at(shop.copy_stub + 1, {junk, shop.total_code + 5});
    CHECK(walk(shop) == Names{"StubRoutines (2)", "?"});
    shop.stop_at(shop.total_code + 18, {junk, junk, junk, junk});
    CHECK(walk(shop) == Names{"shop.Cart.total", "?"});
}

TEST_CASE("a virtual thread whose outer frames are on the heap does not get its carrier's as callers") {
    Shop shop(21);
    const Address barrier = shop.stub("StubRoutines (continuation stubs)", {0xff, 0xd1, 0xc3}) + 2; // call; ret
    shop.stop_at(shop.total_code + 18, {barrier, shop.in_main});
    CHECK(walk(shop) == Names{"shop.Cart.total", "?"});
}

TEST_CASE("classes and code that take the place of unloaded ones get their own names") {
    Shop shop;
    shop.stop_at(shop.total_code, {shop.in_main});
    Reader reader(shop.bytes);
    REQUIRE(reader.walk() == from_main({"shop.Cart.total"}));

    shop.collect_garbage();
    shop.rename_class(shop.main, "blog/Main");
    shop.free_code(shop.total_code);
    REQUIRE(shop.compiled({.method = shop.method("blog/Post", "render"), .code = {0xc3}}) == shop.total_code);
    CHECK(reader.walk() == Names{"blog.Post.render", "blog.Main.main:4", "StubRoutines (1)", "native"});
}

TEST_CASE("a JVM that cannot be read is named once, with the reason and a remedy") {
    const auto [version, lacking, reason] =
        GENERATE(table<int, std::string, std::string>({{25, "CodeCache::_heaps", "Java 8"},
                                                       {10, "", "Java 10"},
                                                       {26, "", "Java 26"},
                                                       {17, "Klass::_name", "Klass"}}));
    Writer writer(version, lacking);
    writer.set_stack({});
    writer.set_register(dwarf_register::program_counter, writer.call_stub_return);
    Reader reader(writer.bytes);
    CHECK(reader.walk() == Names{"native"});
    reader.walk();
    REQUIRE(reader.notices.size() == 1);
    CHECK_THAT(reader.notices[0], Catch::Contains(reason) && Catch::Contains("-XX:+PreserveFramePointer"));
}

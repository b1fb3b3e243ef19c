#include "platforms/runtimes/hotspot/encodings.hpp"

#include <catch2/catch.hpp>

using namespace pleat::hotspot;
using Bytes = std::vector<std::uint8_t>;

namespace {

std::uint32_t number(const Bytes& bytes, bool excludes_zero) {
    NumberStream stream(bytes, excludes_zero);
    const std::uint32_t value = stream.number();
    CHECK(!stream.failed());
    return value;
}

} // namespace

// The limits are those that Pack200's specification and HotSpot's unsigned5.hpp give.
TEST_CASE("each length of a number ends where the coding says") {
    CHECK(number({191}, false) == 191);
    CHECK(number({192, 0}, false) == 192);
    CHECK(number({255, 191}, false) == 12479);
    CHECK(number({255, 252, 252, 252, 252}, false) == UINT32_MAX);

    CHECK(number({1}, true) == 0);
    CHECK(number({191}, true) == 0xbe);
    CHECK(number({255, 191}, true) == 0x307e);
    CHECK(number({255, 255, 191}, true) == 0xc207e);
    CHECK(number({255, 255, 255, 191}, true) == 0x308207e);
}

TEST_CASE("a number that is cut short, or has an excluded byte, fails") {
    for (const Bytes& bytes : {Bytes{}, Bytes{200}, Bytes{0}, Bytes{200, 0}}) {
        NumberStream stream(bytes, true);
        CHECK(stream.number() == 0);
        CHECK(stream.failed());
    }
}

TEST_CASE("a line table has short and long steps, in any order") {
    // Line 300 from bytecode 0, 301 from 4, 299 from 20, and 310 from 10.
    const Bytes bytes{0xff, 0, 216, 6, 0x21, 0xff, 32, 3, 0xff, 19, 22, 0};
    const LineTable table({bytes, false});
    CHECK(table.line_at(0) == 300);
    CHECK(table.line_at(3) == 300);
    CHECK(table.line_at(4) == 301);
    CHECK(table.line_at(19) == 310);
    CHECK(table.line_at(500) == 299);
    CHECK(LineTable({std::span(bytes).first(bytes.size() - 1), false}).line_at(0) == 0);
}

TEST_CASE("names become UTF-8") {
    CHECK(decode_name(Bytes{'g', 0xc3, 0xb6, 0xe2, 0x82, 0xac}) == "g\u00f6\u20ac");
    CHECK(decode_name(Bytes{0xed, 0xa0, 0xb5, 0xed, 0xb1, 0xa5}) == "\U0001d465");
    for (const Bytes& bytes : {Bytes{0}, Bytes{0x80}, Bytes{0xc3}, Bytes{0xc3, 'a'}, Bytes{0xf0, 0x9d, 0x91, 0xa5}})
        CHECK(!decode_name(bytes));
}

TEST_CASE("generated classes have the same names in each run") {
    CHECK(class_name("com/shop/Cart$1") == "com.shop.Cart$1");
    CHECK(class_name("com/shop/Cart$$Lambda$14") == "com.shop.Cart$$Lambda");
    CHECK(class_name("com/shop/Cart$$Lambda$14+0x0000000800c03000") == "com.shop.Cart$$Lambda");
    CHECK(class_name("com/shop/Cart$$Lambda+0x00007f1c54000a00") == "com.shop.Cart$$Lambda");
    CHECK(class_name("java/lang/invoke/LambdaForm$MH+0x0000000800c01400") == "java.lang.invoke.LambdaForm$MH");
    CHECK(class_name("jdk/proxy2/$Proxy31") == "jdk.proxy.$Proxy");
    CHECK(class_name("jdk/internal/reflect/GeneratedMethodAccessor7") ==
          "jdk.internal.reflect.GeneratedMethodAccessor");
    CHECK(class_name("Base64") == "Base64");
    CHECK(class_name("$1") == "$1");
}

TEST_CASE("the JDK's classes, and those that it generates, are not the user's") {
    CHECK(is_runtime_class("java.util.HashMap"));
    CHECK(is_runtime_class("sun.nio.ch.Net"));
    CHECK(is_runtime_class("com.shop.Cart$$Lambda"));
    CHECK(!is_runtime_class("com.shop.Cart"));
    CHECK(!is_runtime_class("javalin.Router"));
}

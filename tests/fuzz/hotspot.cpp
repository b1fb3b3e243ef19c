// A JVM's memory, which changes while it is read.
#include "tests/fuzz/fuzzer.hpp"
#include "tests/support/jvm_image.hpp"

namespace pleat::fuzz {
namespace {

/// Each piece is the whole memory at one sample. What has been kept from the earlier ones no longer fits it.
void walk_stacks(std::string_view input) {
    std::string memory;
    jvm_image::Reader reader(memory);
    bool is_whole = true;
    for (const std::string_view piece : pieces(input)) {
        memory = piece;
        reader.walk(false);
        is_whole = reader.walk().back() == "native";
    }
    for (const RuntimeFunction& function : reader.functions)
        require(!function.procedure.front().empty() && !function.procedure.back().empty());
    if (!is_whole || reader.functions.empty()) fail("the stack is not whole");
}

Inputs stopped_shops() {
    Inputs seeds;
    for (const int version : {17, 21}) {
        jvm_image::Shop shop(version);
        shop.stop_at(shop.copy_stub + 1, {0, shop.in_total, 0, 0, shop.main_frame, shop.in_main});
        const std::string in_stub = shop.bytes;
        shop.stop_at(shop.total_code + 1, {shop.main_frame, shop.in_main});
        shop.collect_garbage();
        seeds.push_back(from_pieces({in_stub, shop.bytes}));
        shop.stop_at(shop.in_main, {});
        seeds.push_back(shop.bytes);
    }
    return seeds;
}

const Fuzzer hotspot("hotspot", walk_stacks, stopped_shops);

} // namespace
} // namespace pleat::fuzz

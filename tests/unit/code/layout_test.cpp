// Where the planner puts a probe's jump, in functions whose every byte is given.
#include "platforms/arch/layout.hpp"
#include "tests/support/assembled_library.hpp"

#include <catch2/catch.hpp>
#include <fmt/core.h>

using namespace pleat;
using namespace pleat::arch;
using Link = Region::Link;

namespace {

/// The function `f`, and then `after`. Offsets count from its start.
class Planned {
public:
    explicit Planned(const std::string& body, const std::string& after = "")
        : library_(fmt::format(".text\n.p2align 6\n.globl f\n.type f, @function\nf: .cfi_startproc\n{}\n"
                               ".cfi_endproc\n.size f, . - f\n{}\n"
                               ".type next, @function\nnext: mov eax, 1; ret\n.size next, . - next\n",
                               body, after)),
          map_(CodeMap::of(library_.module())), function_(*map_->module().find("f").at(0)) {}

    Claims claims;
    Layout layout;

    auto builder() { return LayoutBuilder::of(*map_, function_, claims, layout); }
    Offset at(Offset offset) const { return static_cast<Offset>(function_.address) + offset; }

private:
    AssembledLibrary library_;
    std::shared_ptr<CodeMap> map_;
    const Function& function_;
};

/// Its second instruction, at offset 2, is the head of a loop.
const std::string early_loop = "xor eax, eax; 1: inc eax; dec edi; jg 1b;";

} // namespace

TEST_CASE("a jump replaces the fewest whole instructions that have five bytes") {
    Planned f("mov rax, rdi; add rax, rsi; add rax, rdx; ret");
    REQUIRE(f.builder()->add_entry());
    REQUIRE(f.layout.regions.size() == 1);
    CHECK(f.layout.regions[0].link == Link::jump);
    CHECK(f.layout.regions[0].begin() == f.at(0));
    CHECK(f.layout.regions[0].end == f.at(6));
}

TEST_CASE("a function shorter than a jump borrows the padding after it") {
    Planned f("ret", ".p2align 4");
    REQUIRE(f.builder()->add_entry());
    REQUIRE(f.builder()->add_exits());
    REQUIRE(f.layout.regions.size() == 1);
    CHECK(f.layout.regions[0].link == Link::jump);
    CHECK(f.layout.regions[0].end == f.at(5));
}

TEST_CASE("a branch target among the first five bytes calls for a short jump to padding") {
    Planned f(early_loop + "ret", ".p2align 4");
    REQUIRE(f.builder()->add_entry());
    REQUIRE(f.layout.regions.size() == 1);
    const Region& region = f.layout.regions[0];
    CHECK(region.link == Link::hop);
    CHECK(region.end == f.at(2));
    CHECK(region.landing >= f.at(9));
    CHECK(region.landing + jump_size <= f.at(16));
}

TEST_CASE("without padding, ten bytes of other instructions move to make room for the landing") {
    Planned f(early_loop + "mov ecx, 1; mov edx, 2; mov esi, 3; ret");
    REQUIRE(f.builder()->add_entry());
    REQUIRE(f.layout.regions.size() == 2);
    CHECK(f.layout.regions[0].begin() == f.at(8));
    CHECK(f.layout.regions[0].end == f.at(18));
    CHECK(f.layout.regions[1].link == Link::hop);
    CHECK(f.layout.regions[1].landing == f.at(13));
}

TEST_CASE("with no room for a landing, the jump shares the bytes that follow") {
    Planned f(early_loop + "ret");
    REQUIRE(f.builder()->add_entry());
    REQUIRE(f.layout.regions.size() == 1);
    CHECK(f.layout.regions[0].link == Link::pun);
    CHECK(f.layout.regions[0].end == f.at(2));
}

TEST_CASE("a return with no room is probed on each way to it") {
    Planned f("test rdi, rdi; jz 1f; mov eax, 7; 1: ret");
    REQUIRE(f.builder()->add_exits());
    CHECK(f.layout.points ==
          decltype(Layout::points){{f.at(3), PointKind::jump_to_ret}, {f.at(5), PointKind::fall_to_ret}});
}

TEST_CASE("no region spans the place to which older probe code returns") {
    Planned f("mov rax, rdi; add rax, rsi; ret", ".p2align 4");
    f.claims.return_points.insert(f.at(3));
    REQUIRE(f.builder()->add_entry());
    CHECK(f.layout.regions.at(0).end == f.at(3));
}

TEST_CASE("a layout's bytes and its landing are taken until they are given back") {
    Planned f(early_loop + "ret", ".p2align 4");
    REQUIRE(f.builder()->add_entry());
    const Offset landing = f.layout.regions.at(0).landing;
    CHECK(!f.claims.free(f.at(1), f.at(2)));
    CHECK(!f.claims.free(landing + 4, landing + 5));
    CHECK(f.claims.free(f.at(2), f.at(9)));
    f.claims.give_back(f.layout);
    CHECK(f.claims.free(f.at(0), f.at(16)));
}

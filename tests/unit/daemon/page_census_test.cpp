#include "platforms/linux/accounts/page_census.hpp"

#include <catch2/catch.hpp>

using namespace pleat;

namespace {

/// Returns how many of the pages an earlier process has.
int add_pages(PageRegister& pages, PageRegister::Object object, int first, int end) {
    int repeated = 0;
    for (int page = first; page < end; ++page) repeated += pages.add(object, page);
    return repeated;
}

constexpr PageRegister::Object library{8, 100}, other_library{8, 101}, family{0, 100};

} // namespace

TEST_CASE("a page is repeated if an earlier process has that page of that object") {
    PageRegister pages;
    CHECK(add_pages(pages, library, 0, 1000) == 0);
    pages.finish_process();

    CHECK(add_pages(pages, library, 900, 1200) == 100);
    CHECK(add_pages(pages, other_library, 0, 50) == 0);
    CHECK(add_pages(pages, family, 0, 50) == 0);
    pages.finish_process();

    CHECK(add_pages(pages, library, 1100, 1300) == 100);
    CHECK(add_pages(pages, family, 40, 60) == 10);
    pages.finish_process();

    CHECK(pages.untouched_by(0) == 300);
    CHECK(pages.untouched_by(1) == 1000);
    CHECK(pages.untouched_by(2) == 1100);
}

TEST_CASE("a page that one process maps twice is twice in its resident size, and so in the host's") {
    PageRegister pages;
    add_pages(pages, library, 0, 600);
    CHECK(add_pages(pages, library, 0, 600) == 0);
    pages.finish_process();
    CHECK(pages.untouched_by(0) == 0);
}

TEST_CASE("statm gives the resident pages by kind, and nothing once the memory is gone") {
    const auto counts = parse_statm("5000 700 200 10 0 900 0\n");
    REQUIRE(counts);
    CHECK(counts->anonymous == 500);
    CHECK(counts->file == 200);
    CHECK_FALSE(parse_statm("0 0 0 0 0 0 0\n"));
}

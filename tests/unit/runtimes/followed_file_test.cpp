#include "platforms/runtimes/jit/followed_file.hpp"
#include "platforms/runtimes/jit/perf_map.hpp"

#include <catch2/catch.hpp>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>

using namespace pleat;
using namespace pleat::jit;
namespace fs = std::filesystem;

namespace {

/// A perf map of this very process, in a folder of its own.
struct OwnMap {
    OwnMap() {
        REQUIRE(mkdtemp(folder.data()));
        path = folder + "/map";
    }
    ~OwnMap() { fs::remove_all(folder); }

    void write(std::string_view text, std::ios::openmode mode = std::ios::app) const {
        std::ofstream(path, mode) << text;
    }
    void open() { file.open(ProcessFiles(getpid()), path); }
    std::string name_at(Address address) {
        file.catch_up(cancelled);
        const auto found = file.at(address);
        return found ? found->code->name : "none";
    }
    std::string complaint() {
        const auto all = file.take_complaints();
        return all.empty() ? "" : all.back().substr(path.size());
    }

    std::string folder = fs::temp_directory_path() / "pleat-test.XXXXXX";
    std::string path;
    FollowedFile file{[](int) -> std::unique_ptr<Parser> { return std::make_unique<PerfMapParser>(); }};
    std::atomic<bool> cancelled = false;
};

} // namespace

TEST_CASE_METHOD(OwnMap, "a file is followed as it grows, and when it is written anew or replaced") {
    write("100 10 first\n200 10 sec");
    open();
    CHECK(name_at(0x100) == "first");
    CHECK(name_at(0x200) == "none");
    write("ond\n");
    CHECK(name_at(0x200) == "second");

    write("300 10 a longer text than before\n", std::ios::trunc);
    CHECK(name_at(0x100) == "none");
    open();
    CHECK(name_at(0x300) == "a longer text than before");

    fs::remove(path);
    open();
    CHECK(name_at(0x300) == "a longer text than before");
    write("400 10 other\n");
    open();
    CHECK(name_at(0x300) == "none");
    CHECK(name_at(0x400) == "other");
    CHECK(complaint().empty());
}

TEST_CASE_METHOD(OwnMap, "what an earlier process with the same id wrote is not used") {
    write("100 10 stale\n");
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(24));
    open();
    CHECK(name_at(0x100) == "none");
    CHECK_THAT(complaint(), Catch::Contains("older than the process"));
    write("200 10 fresh\n");
    CHECK(name_at(0x200) == "fresh");
    CHECK(name_at(0x100) == "none");
}

TEST_CASE_METHOD(OwnMap, "only a regular file is opened") {
    SECTION("a FIFO") { REQUIRE(mkfifo(path.c_str(), 0600) == 0); }
    SECTION("a folder") { fs::create_directory(path); }
    SECTION("a link") {
        std::ofstream(folder + "/other") << "100 10 secret\n";
        fs::create_symlink("other", path);
    }
    open();
    CHECK_FALSE(file.is_open());
    CHECK(complaint() == " is not used: it is not a regular file");
}

TEST_CASE_METHOD(OwnMap, "an endless file is refused") {
    write("100 10 first\n");
    fs::resize_file(path, std::uintmax_t{1} << 36);
    open();
    CHECK(name_at(0x100) == "none");
    CHECK(complaint() == " is not used: it has more than 1 GiB");
}

TEST_CASE_METHOD(OwnMap, "what stdio has not yet flushed is read too, and once") {
    std::FILE* const stream = std::fopen(path.c_str(), "w");
    std::fputs("1 1 first\n", stream);
    open();
    file.find_buffer(getpid(), reinterpret_cast<Address>(dlsym(RTLD_DEFAULT, "_IO_list_all")));
    REQUIRE(fs::file_size(path) == 0);
    for (unsigned address = 2; address < 2000; ++address) { // several buffers' worth
        std::fprintf(stream, "%x 1 f%u\n", address, address);
        REQUIRE(name_at(address) == "f" + std::to_string(address));
    }
    std::fclose(stream);
    CHECK(name_at(1) == "first");
}

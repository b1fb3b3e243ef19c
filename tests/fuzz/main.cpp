// All the fuzzers, in one program. tests/fuzz/run drives it.
#include "common/files.hpp"
#include "common/text/text.hpp"
#include "tests/fuzz/fuzzer.hpp"

#include <filesystem>
#include <fstream>
#include <map>

/// libFuzzer, which only the build with the address sanitizer has.
extern "C" [[gnu::weak]] int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*run)(const std::uint8_t*, std::size_t));

namespace pleat::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_input = 1 << 20;
constexpr const char* usage = R"(usage: fuzzers list
       fuzzers replay                      every fuzzer's seeds and past findings
       fuzzers seed NAME FOLDER            saves the seeds
       fuzzers run NAME [LIBFUZZER ARGUMENT...]   paths must be absolute)";

std::map<std::string, const Fuzzer*>& fuzzers() {
    static std::map<std::string, const Fuzzer*> by_name;
    return by_name;
}

const Fuzzer& find_fuzzer(const std::string& name) {
    if (!fuzzers().contains(name)) fail("there is no fuzzer {}", name);
    return *fuzzers()[name];
}

void enter_scratch_folder() {
    static std::string folder = fs::temp_directory_path() / "pleat-fuzz.XXXXXX";
    if (!mkdtemp(folder.data())) fail_errno("cannot make {}", folder);
    fs::current_path(folder);
    std::atexit([] { fs::remove_all(folder); });
}

void replay() {
    for (const auto& [name, fuzzer] : fuzzers()) {
        fmt::print(stderr, "seeds of {}\n", name);
        for (const std::string& seed : fuzzer->seeds()) fuzzer->run(seed);
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(TESTS "/fuzz/findings")) {
        const fs::path& file = entry.path();
        fmt::print(stderr, "finding {}\n", file.filename().string());
        const Fuzzer& fuzzer = find_fuzzer(file.stem());
        const std::string input = read_whole_file(file, largest_input);
        accepts([&] { fuzzer.run(input); });
    }
}

void save_seeds(const Fuzzer& fuzzer, const std::string& folder) {
    for (int number = 0; const std::string& seed : fuzzer.seeds())
        scratch_file(fmt::format("{}/seed-{}", folder, ++number), seed);
}

int run_libfuzzer(const Fuzzer& fuzzer, int argc, char** argv) {
    if (!LLVMFuzzerRunDriver) fail("this build has no libFuzzer; use tests/fuzz/run");
    static const Fuzzer::Run run = fuzzer.run;
    return LLVMFuzzerRunDriver(&argc, &argv, [](const std::uint8_t* bytes, std::size_t size) {
        accepts([&] { run({reinterpret_cast<const char*>(bytes), size}); });
        return 0;
    });
}

} // namespace

Fuzzer::Fuzzer(const char* name, Run to_run, Inputs (*to_seed)()) : run(to_run), seeds(to_seed) {
    fuzzers()[name] = this;
}

void require(bool property, const char* file, int line) {
    if (property) return;
    fmt::print(stderr, "{}:{}: a property does not hold\n", file, line);
    std::abort();
}

std::vector<std::string_view> pieces(std::string_view input, std::string_view mark) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; (end = input.find(mark)) != input.npos; input.remove_prefix(end + mark.size()))
        parts.push_back(input.substr(0, end));
    parts.push_back(input);
    return parts;
}

std::string from_pieces(const Inputs& parts) { return joined(parts, piece_mark); }

unsigned take_byte(std::string_view& input) {
    if (input.empty()) return 0;
    const auto byte = static_cast<unsigned char>(input.front());
    input.remove_prefix(1);
    return byte;
}

std::string scratch_file(const std::string& name, std::string_view bytes) {
    require(static_cast<bool>(std::ofstream(name) << bytes));
    return name;
}

std::string fixture(const std::string& name) { return TESTS "/fixtures/" + name; }

} // namespace pleat::fuzz

int main(int argc, char** argv) try {
    using namespace pleat::fuzz;
    const std::string command = argc > 1 ? argv[1] : "";
    enter_scratch_folder();
    if (command == "run" && argc > 2) return run_libfuzzer(find_fuzzer(argv[2]), argc - 2, argv + 2);
    if (command == "seed" && argc == 4)
        save_seeds(find_fuzzer(argv[2]), argv[3]);
    else if (command == "replay")
        replay();
    else if (command == "list")
        for (const auto& [name, fuzzer] : fuzzers()) fmt::print("{}\n", name);
    else
        throw pleat::Error(usage);
    return 0;
} catch (const pleat::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}

#include "tests/support/assembled_library.hpp"

#include "common/error.hpp"
#include "common/files.hpp"

#include <filesystem>

namespace pleat {

AssembledLibrary::AssembledLibrary(const std::string& source) {
    if (!mkdtemp(folder_.data())) fail("cannot make {}", folder_);
    replace_file(folder_ + "/library.s", ".intel_syntax noprefix\n" + source);
    const std::string command =
        fmt::format("gcc -shared -nostdlib -Wl,-Bsymbolic,-z,noexecstack {}/library.s -o {}", folder_, path());
    if (std::system(command.c_str()) == 0) module_ = Module::open(path());
    if (!module_) fail("cannot assemble {}/library.s", folder_);
}

AssembledLibrary::~AssembledLibrary() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
}

} // namespace pleat

#include "common/error.hpp"
#include "common/files.hpp"
#include "daemon/serve.hpp"
#include "platforms/linux/linux_machine.hpp"

#include <unistd.h>

namespace {

using namespace pleat;

constexpr int own_failure = 125;

/// The network and the 68020 need large libraries, so programs of their own do that work for pleatd.
[[noreturn]] void become(std::string_view helper, char** arguments) {
    const std::string program = installed_file(helper);
    arguments[0] = const_cast<char*>(program.c_str());
    execv(arguments[0], arguments);
    fail_errno("cannot run {}", program);
}

} // namespace

int main(int count, char** words) {
    try {
        const std::string_view option = count > 1 ? words[1] : "";
        if (option == "--version") {
            fmt::print("pleatd {}\n", PLEAT_VERSION);
            return 0;
        }
        if (option == "--link") become("libexec/pleat-link", words + 1);
        if (option == "--agent") become("libexec/pleat-m68020", words + 1);
        raise_descriptor_limit();
        serve(make_linux_machine, option == "--name" && count > 2 ? words[2] : "");
    } catch (const std::exception& error) {
        fmt::print(stderr, "pleatd: {}\n", error.what());
        return own_failure;
    }
}

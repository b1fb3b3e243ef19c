#include "common/error.hpp"
#include "common/exit_status.hpp"
#include "common/files.hpp"
#include "daemon/serve.hpp"
#include "platforms/linux/linux_machine.hpp"

#include <malloc.h>
#include <unistd.h>

namespace {

using namespace pleat;

/// The network and the 68020 need large libraries, so programs of their own do that work for pleatd.
[[noreturn]] void become(std::string_view helper, char** arguments) {
    const std::string program = installed_file(helper);
    arguments[0] = const_cast<char*>(program.c_str());
    execv(arguments[0], arguments);
    fail_errno("cannot run {}", program);
}

Inspection inspection_in(const std::vector<std::string>& words) {
    if (words.size() > 1 && words[0] == "--trace") return TraceSettings::from_arguments(std::span(words).subspan(1));
    if (words.size() == 5 && words[0] == "--watch")
        return WatchSettings::from_arguments(std::span(words).subspan<1, 4>());
    return {};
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
        // Freed blocks would pile up in these lists, and some later malloc would merge millions while programs wait.
        mallopt(M_MXFAST, 0);
        const Inspection inspection = inspection_in({words + 1, words + count});
        serve([&](EventLoop& loop, Sink& sink) { return make_linux_machine(loop, sink, inspection); },
              option == "--name" && count > 2 ? words[2] : "");
    } catch (const std::exception& error) {
        fmt::print(stderr, "pleatd: {}\n", error.what());
        return own_failure;
    }
}

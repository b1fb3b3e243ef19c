#include "common/error.hpp"
#include "common/text/text.hpp"
#include "frontend/commands/command.hpp"
#include "frontend/feedback/feedback_file.hpp"

#include <set>

namespace pleat {
namespace {

int execute(Arguments& arguments) {
    std::string path, library;
    arguments.operand("FEEDBACK", "A file that --feedback has written", path);
    arguments.option("--library", "NAME", "For this library, not the executable", library);
    arguments.parse();

    SectionFile file = SectionFile::read(path);
    const feedback::Contents contents(file);
    std::multimap<double, std::string, std::greater<>> hottest;
    std::set<std::string> listed_already, libraries;
    for (const auto& [procedure, entry] : contents.procedures) {
        const std::string module = procedure.size() > 1 ? procedure.front() : "";
        if (entry.probe == feedback::Procedure::Probe::exclude) continue;
        if (!entry.hot && entry.probe != feedback::Procedure::Probe::pin) continue;
        if (!module.empty()) libraries.insert(module);
        for (const std::string& symbol : entry.symbols)
            if (module == library && !listed_already.contains(symbol)) {
                listed_already.insert(symbol);
                hottest.emplace(entry.share, symbol);
            }
    }
    if (hottest.empty())
        fail("{} has no hot procedures of {}. {}", path, library.empty() ? "an executable" : library,
             libraries.empty()
                 ? "Run the program with --feedback first."
                 : "With --library, it has " + listed(std::vector(libraries.begin(), libraries.end())) + ".");
    for (const auto& [share, symbol] : hottest) fmt::print("{}\n", printable(symbol));
    return 0;
}

} // namespace

extern const Command order_command{"order", "FEEDBACK [--library NAME]",
                                   "Print the hot procedures as a linker's symbol-ordering file", R"(
  pleat order app.feedback > app.order
  cc -ffunction-sections -fuse-ld=lld -Wl,--symbol-ordering-file=app.order app.c -o app)",
                                   execute};

} // namespace pleat

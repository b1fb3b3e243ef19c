#include "platforms/linux/watching/catch_report.hpp"

#include "platforms/elf/source_lines.hpp"
#include "platforms/linux/tracing/targets.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr std::size_t most_frames = 64;
constexpr std::size_t registers_in_line = 3;

/// One for each function that was inlined there, and one for that which holds the code.
std::vector<std::string> source_places(const Process& process, Address address) {
    const LoadedModule* const loaded = process.space.module_at(address);
    const Function* const function = loaded ? loaded->function_at(address) : nullptr;
    if (!function) return {place_name(process, address)};
    std::vector<std::string> places;
    for (const SourceLine& source : SourceLines::of(loaded->module)->at(address - loaded->bias)) {
        const std::string &inlined = source.inlined, line = source.place();
        const std::string& name = inlined.empty() ? loaded->module->procedure_name(*function) : inlined;
        places.push_back(line.empty() ? place_name(process, address)
                                      : fmt::format("{} at {}{}", name, line, inlined.empty() ? "" : " (inlined)"));
    }
    return places;
}

} // namespace

std::string source_place(const Process& process, Address address) { return source_places(process, address).front(); }

std::string catch_report(const Thread& thread, const Catch& caught) {
    const Process& process = *thread.process;
    std::string text =
        fmt::format("caught {}: old = {}, new = {}\n  in thread {} ({}) of process {}\n", caught.name, caught.old_value,
                    caught.new_value, thread.tid, thread_name(thread.tid), process.pid);
    if (caught.writer)
        text += fmt::format("  written by {}\n    {:#x} <{}>  {}\n", source_place(process, caught.writer->address),
                            caught.writer->address, place_name(process, caught.writer->address), caught.writer->text());
    else
        text += fmt::format("  written {}\n", caught.moment);
    for (const auto& [tid, writer] : caught.other_writers)
        text += fmt::format("  or by {} in thread {}, which wrote at the same moment\n",
                            source_place(process, writer.address), tid);

    text += "  traceback:\n";
    std::size_t number = 0;
    for (const Address position : std::span(caught.traceback).first(std::min(most_frames, caught.traceback.size())))
        for (const std::string& place : source_places(process, position)) {
            text += fmt::format("    #{:<2} {}\n", number, place);
            ++number;
        }
    if (caught.traceback.size() > most_frames)
        text += fmt::format("    and {} more\n", caught.traceback.size() - most_frames);

    text += "  registers:";
    for (std::size_t shown = 0; const auto& [name, value] : caught.registers.named()) {
        text += fmt::format("{}  {:>5} {:#018x}", shown % registers_in_line == 0 ? "\n" : "", name, value);
        ++shown;
    }
    return text;
}

} // namespace pleat

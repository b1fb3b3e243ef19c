#include "platforms/m68020/host/tasks.hpp"

#include "common/error.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"

#include <charconv>

namespace pleat::m68020 {
namespace {

bool is_number(std::string_view text, int base, u32 number) {
    u32 read = 0;
    const auto result = std::from_chars(text.data(), text.data() + text.size(), read, base);
    return result.ec == std::errc() && result.ptr == text.data() + text.size() && read == number && number != 0;
}

bool answers_to(const AmigaTask& task, std::string_view wanted) {
    if (wanted.starts_with('$') && is_number(wanted.substr(1), 16, task.address)) return true;
    if (wanted.starts_with("0x") && is_number(wanted.substr(2), 16, task.address)) return true;
    return is_number(wanted, 10, task.number) || wanted == lower_case(task.name) ||
           wanted == lower_case(task.command) || wanted == lower_case(short_name(task));
}

} // namespace

std::string task_table(std::span<const AmigaTask> tasks) {
    constexpr std::string_view layout = "{:<10}  {:>7}  {:<28}  {}";
    std::string table = fmt::format(layout, "ADDRESS", "PROCESS", "NAME", "COMMAND");
    for (const AmigaTask& task : tasks) {
        const std::string number = task.number == 0 ? "-" : std::to_string(task.number);
        table += '\n';
        table += trimmed(fmt::format(layout, fmt::format("{:#010x}", task.address), number, printable(task.name),
                                     printable(task.command)));
    }
    return table;
}

AmigaTask find_task(std::span<const AmigaTask> tasks, const std::string& wanted) {
    std::vector<AmigaTask> found;
    std::vector<std::string> names, addresses;
    for (const AmigaTask& task : tasks) {
        names.push_back(short_name(task));
        if (!answers_to(task, lower_case(wanted))) continue;
        found.push_back(task);
        addresses.push_back(fmt::format("{:#010x}", task.address));
    }
    if (found.size() > 1) fail("several tasks are called {}; give --task {}", wanted, listed(addresses, "or"));
    if (!found.empty()) return found.front();
    const std::string hint = did_you_mean(wanted, names);
    fail("there is no task {}. {}", wanted, hint.empty() ? "Leave out --task to list them." : hint);
}

std::string short_name(const AmigaTask& task) {
    if (task.command.empty()) return task.name.empty() ? "task" : task.name;
    return task.command.substr(task.command.find_last_of(":/") + 1);
}

std::string argument_line(std::span<const std::string> arguments) {
    std::vector<std::string> words;
    for (const std::string& argument : arguments) {
        if (!argument.empty() && argument.find_first_of(" \t\n\";") == argument.npos) {
            words.push_back(argument);
            continue;
        }
        std::string& word = words.emplace_back("\"");
        for (const char letter : argument) {
            if (letter == '"' || letter == '*' || letter == '\n') word += '*';
            word += letter == '\n' ? 'N' : letter;
        }
        word += '"';
    }
    return joined(words, " ") + '\n';
}

} // namespace pleat::m68020

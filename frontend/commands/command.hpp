// pleat has a dozen commands, and each must check all that the user typed before it starts or touches a program.
//
// A command is one file with a Command in it, which commands.cpp lists. It declares its options on Arguments, parses
// them, and hands the work to another folder. run_arguments has the options that all measuring commands share, and
// question those of the commands that read a recording.
//
// Rules:
// - Only arguments.cpp includes CLI11.
// - A mistake is thrown as Error, whose text names the cause and the remedy. The exit status is then 125.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
} // namespace CLI

namespace pleat {

/// A command's options and operands: CLI11 behind a header that is cheap to compile. Declare them, then parse().
class Arguments {
public:
    /// Takes one value. It may fail with the cause, which is reported under the option's name.
    using Take = std::function<void(const std::string&)>;

    /// Thrown by parse() once it has printed the help.
    struct HelpShown {};

    Arguments(const struct Command& command, std::vector<std::string> words);
    ~Arguments();

    void flag(const std::string& name, const std::string& help, bool& given);
    /// `take` is called each time the option is given, in the order of the command line.
    void option(const std::string& name, const std::string& value_name, const std::string& help, Take take);
    void option(const std::string& name, const std::string& value_name, const std::string& help, std::string& value);
    /// One whose value may be left out, and is then empty.
    void option(const std::string& name, const std::string& value_name, const std::string& help,
                std::optional<std::string>& value);
    /// `value` must be one of `choices`, in any letter case.
    void choice(const std::string& name, std::vector<std::string> choices, const std::string& help, std::string& value);
    void operand(const std::string& name, const std::string& help, std::string& value);
    /// Any number, also none.
    void operands(const std::string& name, const std::string& help, std::vector<std::string>& values);
    /// Whatever follows `--` or the last operand, as it is.
    void trailing_command(std::vector<std::string>& words);

    /// Unless this is set, parse() fails if the file that --log names cannot be opened. If it is, it only says so.
    bool may_lack_log = false;

    /// Also starts the log, which every command has.
    void parse();

private:
    void start_log(const std::string& path) const;

    const Command& command_;
    std::vector<std::string> words_;
    std::unique_ptr<CLI::App> app_;
    std::vector<std::string>* trailing_ = nullptr;
};

/// These fail unless `text` is a number within these bounds.
double parse_number(const std::string& text, double least, double most);
int parse_integer(const std::string& text, int least, int most);

struct Command {
    const char* name;
    const char* usage; ///< what follows the name
    const char* summary;
    const char* examples;
    /// Returns the exit status. An Error is pleat's own failure.
    int (*execute)(Arguments&);
};

/// Runs the command that the first word names.
int run_command_line(std::vector<std::string> words);

} // namespace pleat

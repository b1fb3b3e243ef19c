#include "common/error.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"
#include "frontend/commands/command.hpp"

#include "common/log.hpp"
#include "frontend/commands/log_file.hpp"
#include "frontend/process/say.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>

namespace pleat {
namespace {

class Help : public CLI::Formatter {
public:
    explicit Help(const Command& command) : command_(command) { column_width(32); }

    std::string make_usage(const CLI::App*, std::string) const override {
        return fmt::format("\nUsage: pleat {} {}\n", command_.name, command_.usage);
    }
    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_positional() || option->get_type_name().empty() ? "" : " " + option->get_type_name();
    }

private:
    const Command& command_;
};

[[noreturn]] void reject_word(const CLI::App& app, const Command& command, const std::string& word) {
    std::vector<std::string> known;
    for (const CLI::Option* option : app.get_options())
        for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    const std::string hint = word.starts_with('-') ? did_you_mean(word.substr(0, word.find('=')), known) : "";
    fail("pleat {} does not take \"{}\". {}", command.name, word,
         hint.empty() ? fmt::format("See pleat {} --help.", command.name) : hint);
}

} // namespace

Arguments::Arguments(const Command& command, std::vector<std::string> words)
    : command_(command), words_(std::move(words)), app_(std::make_unique<CLI::App>(command.summary)) {
    app_->formatter(std::make_shared<Help>(command));
    app_->footer(std::string("Examples:") + command.examples);
    app_->allow_extras();
}

Arguments::~Arguments() = default;

void Arguments::flag(const std::string& name, const std::string& help, bool& given) {
    app_->add_flag(name, given, help);
}

void Arguments::option(const std::string& name, const std::string& value_name, const std::string& help, Take take) {
    const auto take_named = [name = name.substr(0, name.find(',')), value_name,
                             take = std::move(take)](const std::string& value) {
        if (value == "--") fail("{} lacks its {} before the --", name, value_name);
        try {
            take(value);
        } catch (const Error& error) {
            fail("{} {}: {}", name, value, error.what());
        }
    };
    app_->add_option_function<std::string>(name, take_named, help)->type_name(value_name)->trigger_on_parse();
}

void Arguments::option(const std::string& name, const std::string& value_name, const std::string& help,
                       std::string& value) {
    option(name, value_name, help, [&value](const std::string& given) { value = given; });
}

void Arguments::option(const std::string& name, const std::string& value_name, const std::string& help,
                       std::optional<std::string>& value) {
    const auto take = [&value](const CLI::results_t& given) {
        value = given.empty() ? "" : given.back();
        return true;
    };
    app_->add_option(name, take, help)->type_name("[" + value_name + "]")->expected(0, 1);
}

void Arguments::choice(const std::string& name, std::vector<std::string> choices, const std::string& help,
                       std::string& value) {
    const std::string value_name = joined(choices, "|");
    option(name, value_name, help, [&value, choices = std::move(choices)](const std::string& given) {
        value = lower_case(given);
        if (std::find(choices.begin(), choices.end(), value) == choices.end()) fail("choose {}", listed(choices, "or"));
    });
}

void Arguments::operand(const std::string& name, const std::string& help, std::string& value) {
    app_->add_option(name, value, help)->required();
}

void Arguments::operands(const std::string& name, const std::string& help, std::vector<std::string>& values) {
    app_->add_option(name, values, help);
}

void Arguments::trailing_command(std::vector<std::string>& words) {
    trailing_ = &words;
    app_->prefix_command();
}

void Arguments::start_log(const std::string& path) const {
    try {
        log_to_file(path);
    } catch (const Error& error) {
        if (!may_lack_log) throw;
        say(error.what());
    }
    std::vector<std::string> quoted;
    for (const std::string& word : words_) quoted.push_back(shell_quoted(word));
    PLEAT_LOG("pleat {}: {} {}", PLEAT_VERSION, command_.name, joined(quoted, " "));
}

void Arguments::parse() {
    option("--log", "FILE", "Append what pleat and its daemons do to FILE, for a bug report",
           [this](const std::string& path) { start_log(path); });
    try {
        app_->parse(std::vector<std::string>(words_.rbegin(), words_.rend()));
    } catch (const CLI::CallForHelp&) {
        fmt::print("{}", app_->help());
        throw HelpShown();
    } catch (const CLI::ParseError& error) {
        fail("{}. Usage: pleat {} {}", error.what(), command_.name, command_.usage);
    }
    std::vector<std::string> rest = app_->remaining();
    const bool marked = !rest.empty() && rest.front() == "--";
    if (marked) rest.erase(rest.begin());
    if (!rest.empty() && (!trailing_ || (!marked && rest.front().starts_with('-'))))
        reject_word(*app_, command_, rest.front());
    if (trailing_) *trailing_ = std::move(rest);
}

double parse_number(const std::string& text, double least, double most) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size() || !(number >= least && number <= most))
        fail("give a number from {} to {}", least, most);
    return number;
}

int parse_integer(const std::string& text, int least, int most) {
    const double number = parse_number(text, least, most);
    if (number != static_cast<int>(number)) fail("give a whole number");
    return static_cast<int>(number);
}

} // namespace pleat

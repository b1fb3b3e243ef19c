#include "common/text/expression.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"

#include <algorithm>
#include <optional>

namespace pleat {
namespace {

using Kind = Expression::Kind;

/// Longer spellings first, so that `<<` is not read as `<`.
constexpr std::pair<std::string_view, int> binary_operators[] = {
    {"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<=", 7}, {">=", 7}, {"<<", 8}, {">>", 8}, {"|", 3},
    {"^", 4},  {"&", 5},  {"<", 7},  {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};

constexpr std::pair<std::string_view, int> casts[] = {
    {"char", -1},    {"short", -2},        {"int", -4},           {"long", -8},        {"bool", 1},
    {"unsigned", 4}, {"unsigned char", 1}, {"unsigned short", 2}, {"unsigned int", 4}, {"unsigned long", 8}};

bool is_name_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) || letter == '_'; }

class Parser {
public:
    Parser(std::string_view source, std::span<const std::string_view> variables,
           std::span<const std::string_view> functions)
        : source_(source), variables_(variables), functions_(functions) {}

    Expression whole() {
        Expression result = choice();
        if (!rest().empty()) complain(rest().starts_with('=') ? "write == to compare" : "expected an operator");
        return result;
    }

private:
    [[noreturn]] void complain(std::string_view problem) const {
        const std::size_t column = printable(source_.substr(0, at_)).size();
        fail("{}:\n    {}\n    {}^", problem, printable(source_), std::string(column, ' '));
    }

    std::string_view rest() {
        at_ = std::min(source_.find_first_not_of(" \t\r\n", at_), source_.size());
        return std::string_view(source_).substr(at_);
    }

    bool take(std::string_view word) {
        if (!rest().starts_with(word)) return false;
        at_ += word.size();
        return true;
    }

    void require(std::string_view word) {
        if (!take(word)) complain(fmt::format("expected {}", word));
    }

    Expression choice() {
        Expression condition = binary(1);
        if (!take("?")) return condition;
        Expression chosen = choice();
        require(":");
        return {.kind = Kind::choice, .operands = {condition, chosen, choice()}};
    }

    Expression binary(int weakest) {
        for (Expression left = unary();;) {
            const auto* const found = std::ranges::find_if(
                binary_operators, [text = rest()](const auto& entry) { return text.starts_with(entry.first); });
            if (found == std::end(binary_operators) || found->second < weakest) return left;
            take(found->first);
            left = {
                .kind = Kind::binary, .text = std::string(found->first), .operands = {left, binary(found->second + 1)}};
        }
    }

    Expression unary() {
        ++nodes_;
        if (nodes_ > Expression::max_nodes) complain(fmt::format("more than {} terms", Expression::max_nodes));
        for (const char* sign : {"-", "!", "~"})
            if (take(sign)) return {.kind = Kind::unary, .text = sign, .operands = {unary()}};
        if (take("+")) return unary();
        if (!take("(")) return rest().find_first_of("0123456789.'") == 0 ? literal() : name();
        const std::string_view inside = rest().substr(0, rest().find(')'));
        for (const auto& [type, size] : casts) {
            if (trimmed(inside) != type) continue;
            take(inside);
            require(")");
            return {.kind = Kind::cast, .integer = size, .operands = {unary()}};
        }
        Expression inner = choice();
        require(")");
        return inner;
    }

    Expression literal() {
        if (const std::string_view text = rest(); text.size() > 2 && text[0] == '\'' && text[2] == '\'') {
            at_ += 3;
            return {.integer = text[1]};
        }
        const char* const begin = source_.c_str() + at_;
        char *integer_end = nullptr, *real_end = nullptr;
        const double real = std::strtod(begin, &real_end);
        errno = 0;
        const auto integer = static_cast<std::int64_t>(std::strtoull(begin, &integer_end, 0));
        const std::string_view digits(begin, static_cast<std::size_t>(real_end - begin));
        const bool is_real = real_end > integer_end && digits.find_first_not_of("0123456789") != digits.npos;
        const char* const end = is_real ? real_end : integer_end;
        if (end == begin || is_name_letter(*end) || (!is_real && errno == ERANGE)) complain("bad number");
        at_ += static_cast<std::size_t>(end - begin);
        return is_real ? Expression{.kind = Kind::real, .real = real} : Expression{.integer = integer};
    }

    Expression name() {
        const std::string_view text = rest();
        const std::string word = lower_case({text.begin(), std::ranges::find_if_not(text, is_name_letter)});
        const auto variable = std::ranges::find(variables_, word);
        if (variable == variables_.end() && std::ranges::find(functions_, word) == functions_.end()) {
            std::vector<std::string> known(variables_.begin(), variables_.end());
            known.emplace_back("a number");
            complain(fmt::format("expected {}", listed(known, "or")));
        }
        at_ += word.size();
        if (variable != variables_.end()) return {Kind::variable, word, variable - variables_.begin()};
        require("(");
        Expression call{.kind = Kind::call, .text = word, .operands = {choice()}};
        require(")");
        return call;
    }

    std::string source_;
    std::span<const std::string_view> variables_;
    std::span<const std::string_view> functions_;
    std::size_t at_ = 0;
    std::size_t nodes_ = 0;
};

Expression parse_for_probes(std::string_view source, std::span<const std::string_view> functions) {
    static constexpr std::string_view variables[] = {"arg1", "arg2", "arg3", "arg4", "arg5", "arg6", "result"};
    Expression expression = Expression::parse(source, variables, functions);
    if (expression.has_real()) fail("{} has a fraction, but probes add up whole numbers only", printable(source));
    return expression;
}

} // namespace

Expression Expression::parse(std::string_view source, std::span<const std::string_view> variables,
                             std::span<const std::string_view> functions) {
    return Parser(source, variables, functions).whole();
}

bool Expression::mentions(std::string_view name) const {
    return ((kind == Kind::variable || kind == Kind::call) && text == name) ||
           std::ranges::any_of(operands, [&](const Expression& operand) { return operand.mentions(name); });
}

bool Expression::has_real() const { return kind == Kind::real || std::ranges::any_of(operands, &Expression::has_real); }

Expression parse_recipe_expression(std::string_view source) {
    static constexpr std::string_view functions[] = {"mpi_type_size"};
    return parse_for_probes(source, functions);
}

Expression parse_built_in_expression(std::string_view source) {
    static constexpr std::string_view functions[] = {"mpi_type_size", "mmsghdr_bytes"};
    return parse_for_probes(source, functions);
}

} // namespace pleat

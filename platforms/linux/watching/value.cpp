#include "platforms/linux/watching/value.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"
#include "platforms/arch/arch.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace pleat {
namespace {

using Kind = ValueType::Kind;

/// An operand, converted as in C.
struct Number {
    std::uint64_t bits = 0;
    bool is_unsigned = false;
    std::optional<double> real;

    std::int64_t as_signed() const { return static_cast<std::int64_t>(bits); }
    double as_real() const {
        return real ? *real : is_unsigned ? static_cast<double>(bits) : static_cast<double>(as_signed());
    }
    bool is_true() const { return real ? *real != 0 : bits != 0; }
};

template <class Real>
double real_at(const std::uint8_t* bytes) {
    Real value = 0;
    std::memcpy(&value, bytes, sizeof value);
    return static_cast<double>(value);
}

Number read(const ValueType& type, const std::uint8_t* bytes) {
    if (type.kind == Kind::real)
        return {.real = type.size == 4   ? real_at<float>(bytes)
                        : type.size == 8 ? real_at<double>(bytes)
                                         : real_at<long double>(bytes)};
    std::uint64_t stored = 0;
    std::memcpy(&stored, bytes, type.size);
    const std::size_t bits = type.bits != 0 ? type.bits : 8 * type.size;
    return {arch::extended(stored >> type.first_bit, bits, type.kind == Kind::signed_integer),
            type.kind != Kind::signed_integer && bits == 64};
}

template <class Operand>
std::optional<bool> compare(std::string_view sign, Operand a, Operand b) {
    if (sign == "==") return a == b;
    if (sign == "!=") return a != b;
    if (sign == "<") return a < b;
    if (sign == "<=") return a <= b;
    if (sign == ">") return a > b;
    if (sign == ">=") return a >= b;
    return std::nullopt;
}

/// As in a probe, dividing an integer by 0 gives 0.
std::uint64_t divide(const Number& a, const Number& b, bool remainder) {
    if (b.bits == 0) return 0;
    if (a.is_unsigned || b.is_unsigned) return remainder ? a.bits % b.bits : a.bits / b.bits;
    if (b.as_signed() == -1) return remainder ? 0 : -a.bits;
    return static_cast<std::uint64_t>(remainder ? a.as_signed() % b.as_signed() : a.as_signed() / b.as_signed());
}

Number combine(const std::string& sign, const Number& a, const Number& b) {
    if (sign == "&&") return {a.is_true() && b.is_true()};
    if (sign == "||") return {a.is_true() || b.is_true()};
    const bool is_unsigned = a.is_unsigned || b.is_unsigned, real = a.real || b.real;
    if (const auto truth = real          ? compare(sign, a.as_real(), b.as_real())
                           : is_unsigned ? compare(sign, a.bits, b.bits)
                                         : compare(sign, a.as_signed(), b.as_signed()))
        return {*truth};
    switch (real ? sign[0] : 0) {
    case '+': return {.real = a.as_real() + b.as_real()};
    case '-': return {.real = a.as_real() - b.as_real()};
    case '*': return {.real = a.as_real() * b.as_real()};
    case '/': return {.real = a.as_real() / b.as_real()};
    case 0: break;
    default: fail("{} needs whole numbers; cast with (long)", sign);
    }
    switch (sign[0]) {
    case '+': return {a.bits + b.bits, is_unsigned};
    case '-': return {a.bits - b.bits, is_unsigned};
    case '*': return {a.bits * b.bits, is_unsigned};
    case '&': return {a.bits & b.bits, is_unsigned};
    case '|': return {a.bits | b.bits, is_unsigned};
    case '^': return {a.bits ^ b.bits, is_unsigned};
    case '<': return {a.bits << b.bits % 64, a.is_unsigned};
    case '>':
        return {a.is_unsigned ? a.bits >> b.bits % 64 : static_cast<std::uint64_t>(a.as_signed() >> b.bits % 64),
                a.is_unsigned};
    default: return {divide(a, b, sign == "%"), is_unsigned};
    }
}

Number cast(const Number& value, std::int64_t size) {
    constexpr double largest = 9e18;
    const bool fits = value.real && *value.real > -largest && *value.real < largest;
    const std::uint64_t whole = fits ? static_cast<std::uint64_t>(static_cast<std::int64_t>(*value.real)) : value.bits;
    return {arch::extended(whole, 8 * static_cast<std::size_t>(std::abs(size)), size < 0), size == 8};
}

/// Every operand is evaluated, so one trial finds all operators that do not suit their types.
Number evaluate(const Expression& expression, const std::array<Number, 2>& values) {
    std::array<Number, 3> operands;
    std::ranges::transform(expression.operands, operands.begin(),
                           [&](const Expression& operand) { return evaluate(operand, values); });
    const Number& first = operands[0];
    switch (expression.kind) {
    case Expression::Kind::real: return {.real = expression.real};
    case Expression::Kind::variable: return values[static_cast<std::size_t>(expression.integer)];
    case Expression::Kind::cast: return cast(first, expression.integer);
    case Expression::Kind::binary: return combine(expression.text, first, operands[1]);
    case Expression::Kind::choice:
        return combine("+", operands[first.is_true() ? 1 : 2],
                       operands[1].real || operands[2].real ? Number{.real = 0} : Number{});
    case Expression::Kind::unary:
        if (expression.text == "!") return {!first.is_true()};
        return expression.text == "-" ? combine("-", {}, first) : combine("^", first, {~std::uint64_t{0}});
    default: return {static_cast<std::uint64_t>(expression.integer)};
    }
}

void fill_in_constants(Expression& expression, std::span<const std::int64_t> constants, bool single_precision) {
    if (expression.kind == Expression::Kind::variable && expression.integer >= 2)
        expression = {.integer = constants[static_cast<std::size_t>(expression.integer - 2)]};
    // So that `new == 0.1` can hold for a float.
    if (single_precision) expression.real = static_cast<float>(expression.real);
    for (Expression& operand : expression.operands) fill_in_constants(operand, constants, single_precision);
}

bool casts_to_unsigned(const Expression& expression) {
    return (expression.kind == Expression::Kind::cast && expression.integer == 8) ||
           std::ranges::any_of(expression.operands, casts_to_unsigned);
}

/// `State::Broken` can only be the variable's own `Broken`. Blanks keep an error's pointer in its column.
std::string without_scopes(std::string_view written) {
    std::string text(written);
    for (std::size_t at = 0; (at = text.find("::")) != std::string::npos;) {
        text.replace(at, 2, "  ");
        while (at > 0 && (std::isalnum(static_cast<unsigned char>(text[at - 1])) || text[at - 1] == '_'))
            text[--at] = ' ';
    }
    return text;
}

} // namespace

ValueType ValueType::named(std::string_view name) {
    struct Spellings {
        Kind kind;
        std::size_t size;
        std::string_view names;
    };
    static constexpr Spellings types[] = {
        {Kind::signed_integer, 1, ",char,signed char,i8,int8,int8_t,integer*1,"},
        {Kind::signed_integer, 2, ",short,i16,int16,int16_t,integer*2,"},
        {Kind::signed_integer, 4, ",int,i32,int32,int32_t,integer,integer*4,logical,"},
        {Kind::signed_integer, 8, ",long,long long,i64,int64,int64_t,integer*8,"},
        {Kind::unsigned_integer, 1, ",unsigned char,bool,byte,u8,uint8,uint8_t,"},
        {Kind::unsigned_integer, 2, ",unsigned short,u16,uint16,uint16_t,"},
        {Kind::unsigned_integer, 4, ",unsigned,unsigned int,u32,uint32,uint32_t,"},
        {Kind::unsigned_integer, 8, ",unsigned long,unsigned long long,size_t,u64,uint64,uint64_t,"},
        {Kind::address, 8, ",pointer,void*,void *,"},
        {Kind::real, 4, ",float,f32,real,real*4,"},
        {Kind::real, 8, ",double,f64,real*8,double precision,"}};
    for (const auto& [kind, size, names] : types)
        if (names.find(',' + lower_case(trimmed(name)) + ',') != names.npos) return {kind, size};
    fail("there is no type \"{}\"; use char, short, int, long, their unsigned forms, float, double or pointer, "
         "integer*2 or real*8 and their like, or i8 to u64",
         name);
}

ValueType ValueType::integer(std::size_t size) {
    return size <= sizeof(std::uint64_t) && std::has_single_bit(size) ? ValueType{Kind::signed_integer, size}
                                                                      : ValueType{};
}

std::string ValueType::text(const std::uint8_t* bytes) const {
    const Number value = read(*this, bytes);
    if (value.real)
        return size == 4 ? fmt::format("{}", static_cast<float>(*value.real)) : fmt::format("{}", *value.real);
    for (const auto& [name, number] : enumerators)
        if (number == value.as_signed()) return fmt::format("{} ({})", name, number);
    if (kind == Kind::address) return fmt::format("{:#x}", value.bits);
    return value.is_unsigned ? std::to_string(value.bits) : std::to_string(value.as_signed());
}

Condition::Condition(std::string_view written, ValueType type) : type_(std::move(type)) {
    const std::string text = without_scopes(written);
    std::vector<std::string> names{"old", "new"};
    std::vector<std::int64_t> constants;
    // Only those that occur, to keep the message about an unknown name short.
    auto known = type_.enumerators;
    known.insert(known.end(), {{"false", 0}, {"true", 1}, {"null", 0}, {"nullptr", 0}});
    for (const auto& [name, number] : known) {
        if (lower_case(text).find(lower_case(name)) == std::string::npos) continue;
        names.push_back(lower_case(name));
        constants.push_back(number);
    }
    expression_ =
        Expression::parse(text.empty() ? "1" : text, std::vector<std::string_view>(names.begin(), names.end()));
    fill_in_constants(expression_, constants, type_.kind == Kind::real && type_.size == 4);
    const Number zero = read(type_, std::array<std::uint8_t, sizeof(long double)>{}.data());
    evaluate(expression_, {zero, zero});
}

bool Condition::holds(const std::uint8_t* old_bytes, const std::uint8_t* new_bytes) const {
    if (std::memcmp(old_bytes, new_bytes, type_.size) == 0) return false;
    const std::array values{read(type_, old_bytes), read(type_, new_bytes)};
    if (type_.bits != 0 && values[0].bits == values[1].bits) return false;
    return evaluate(expression_, values).is_true();
}

std::optional<Expression> Condition::in_integers() const {
    const bool fits = type_.kind == Kind::signed_integer || (type_.kind != Kind::real && type_.size < 8);
    if (!fits || type_.bits != 0 || expression_.has_real() || casts_to_unsigned(expression_)) return std::nullopt;
    return expression_;
}

} // namespace pleat

#include "platforms/arch/evaluation.hpp"

#include "platforms/x86_64/snippet.hpp"

namespace pleat::arch {

using namespace x86;

namespace {

using Kind = Expression::Kind;

constexpr std::uint32_t word_size = sizeof(std::uint64_t);
constexpr int rcx = 1, rdx = 2;

/// Evaluates into rax, with partial results on the stack.
class Compiler {
public:
    explicit Compiler(const Setting& setting) : setting_(setting) {}

    Code value(const Expression& expression) {
        const auto& operands = expression.operands;
        switch (expression.kind) {
        case Kind::variable: return variable(static_cast<std::uint32_t>(expression.integer));
        case Kind::call: return value(operands[0]) + function(expression.text);
        case Kind::cast: return value(operands[0]) + narrowed(expression.integer);
        case Kind::unary: return value(operands[0]) + snippet("unary " + expression.text);
        case Kind::binary: return combined(expression);
        case Kind::choice: return if_true(value(operands[0]), value(operands[1]), value(operands[2]));
        default: return load_constant(0, static_cast<std::uint64_t>(expression.integer));
        }
    }

private:
    static Code narrowed(std::int64_t size) {
        return std::abs(size) == word_size ? Code() : snippet("cast " + std::to_string(size));
    }

    Code function(const std::string& name) const {
        return name == "mpi_type_size" ? setting_.type_size : snippet(name, pushed_);
    }

    Code variable(std::uint32_t index) const {
        constexpr std::uint32_t result = 6;
        if (index == result || setting_.calls == 0) return snippet("variable " + std::to_string(index), pushed_);
        return snippet("innermost_call", setting_.calls) +
               snippet("noted_argument", setting_.calls + index * word_size);
    }

    Code combined(const Expression& expression) {
        const Code left = value(expression.operands[0]), truth = snippet("unary !") + snippet("unary !");
        if (expression.text == "&&") return if_true(left, value(expression.operands[1])) + truth;
        if (expression.text == "||") return if_true(left, {}, value(expression.operands[1])) + truth;
        pushed_ += word_size;
        const Code right = value(expression.operands[1]);
        pushed_ -= word_size;
        return left + snippet("keep_left") + right + snippet("recall_left") + snippet("binary " + expression.text);
    }

    const Setting& setting_;
    std::uint32_t pushed_ = 0;
};

} // namespace

Code evaluate(const Expression& expression, const Setting& setting) { return Compiler(setting).value(expression); }

Code call_out(std::uint64_t function, std::uint64_t order) {
    if (function == 0) return snippet("unknown_term");
    return load_constant(rcx, order) + load_constant(rdx, function) + snippet("call_out");
}

Code note_unknown(Cell flag) { return snippet("note_unknown", flag); }

Code unless_called_from(std::uint64_t begin, std::uint64_t end, const Code& code) {
    return if_true(load_constant(rcx, begin) + load_constant(rdx, end - begin) + snippet("returns_outside"), code);
}

Code unless_asking(const Code& code) {
    if (code.empty()) return code;
    return snippet("jump_if_asking") + little_endian(static_cast<std::uint32_t>(code.size())) + code;
}

Code note_start_of_call(Cell timer, Cell calls) { return snippet("call_start", timer) + snippet("note_start", calls); }

Code add_time_of_call(Cell timer, Cell calls) {
    return snippet("innermost_call", calls) + snippet("noted_start", calls) + snippet("add_call_time", timer);
}

} // namespace pleat::arch

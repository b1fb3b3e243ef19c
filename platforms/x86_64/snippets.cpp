#include "platforms/x86_64/snippets.hpp"

#include <cstring>
#include <map>

#define PLEAT_SNIPPET(name) extern "C" const char pleat_##name##_snippet[]
PLEAT_SNIPPET(count);
PLEAT_SNIPPET(enter);
PLEAT_SNIPPET(leave);
PLEAT_SNIPPET(enter_with_flags);
PLEAT_SNIPPET(leave_with_flags);
PLEAT_SNIPPET(find_unwind_entry);
PLEAT_SNIPPET(add);
PLEAT_SNIPPET(running);
PLEAT_SNIPPET(start_timer);
PLEAT_SNIPPET(stop_timers);
PLEAT_SNIPPET(frame_is_timed);
PLEAT_SNIPPET(push_call);
PLEAT_SNIPPET(call_ends);
PLEAT_SNIPPET(innermost_call);
PLEAT_SNIPPET(pop_call);
PLEAT_SNIPPET(routines);

namespace pleat::x86 {
namespace {

using Kind = Expression::Kind;

std::uint32_t word_at(const char* bytes) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
}

/// A snippet is its size, then its code.
Code copy(const char* snippet) { return {snippet + sizeof(std::uint32_t), word_at(snippet)}; }

Code copy(const char* snippet, Cell cell) {
    const std::string_view mark = "\xe1\x7c"; // the upper half of CELL
    Code code = copy(snippet);
    for (std::size_t at = 2; (at = code.find(mark, at)) != code.npos; at += mark.size())
        code.replace(at - 2, sizeof cell, little_endian(word_at(&code[at - 2]) - CELL + cell));
    return code;
}

Code distance_over(const Code& code) { return little_endian(static_cast<std::uint32_t>(code.size())); }

/// Evaluates into rax, with partial results on the stack.
class Compiler {
public:
    explicit Compiler(Setting setting) : setting_(setting) {}

    Code value(const Expression& expression) {
        const auto& operands = expression.operands;
        switch (expression.kind) {
        case Kind::variable: return variable(static_cast<std::size_t>(expression.integer));
        case Kind::call: return value(operands[0]) + datatype_size();
        case Kind::cast: return value(operands[0]) + narrowed(expression.integer);
        case Kind::unary: return value(operands[0]) + unary.at(expression.text);
        case Kind::binary: return combined(expression);
        case Kind::choice: return chosen(value(operands[0]), value(operands[1]), value(operands[2]));
        default: return "\x48\xb8"_code + little_endian(expression.integer); // mov rax, constant
        }
    }

private:
    static Code compared(char condition) { return "\x48\x39\xc8\x0f"_code + condition + "\xc0\x0f\xb6\xc0"_code; }

    static Code chosen(const Code& condition, const Code& if_set, const Code& otherwise) {
        return if_true(condition, if_set + '\xe9' + distance_over(otherwise)) + otherwise;
    }

    /// Dividing by 0 gives 0, and the one quotient that overflows wraps: neither may fault.
    static Code divided(bool remainder) {
        return "\x48\x8d\x51\x01"    // lea rdx, [rcx + 1]
               "\x48\x83\xfa\x01"    // cmp rdx, 1
               "\x77\x08"            // ja divide
               "\x48\x0f\xaf\xc1"    // imul rax, rcx
               "\x31\xd2"            // xor edx, edx
               "\xeb\x05"            // jmp done
               "\x48\x99"            // divide: cqo
               "\x48\xf7\xf9"_code + // idiv rcx
               (remainder ? "\x48\x89\xd0"_code : Code());
    }

    static Code narrowed(std::int64_t size) {
        static const std::map<std::int64_t, Code> extensions{
            {-1, "\x48\x0f\xbe\xc0"_code}, {-2, "\x48\x0f\xbf\xc0"_code}, {-4, "\x48\x98"_code}, {-8, {}},
            {1, "\x0f\xb6\xc0"_code},      {2, "\x0f\xb7\xc0"_code},      {4, "\x89\xc0"_code},  {8, {}}};
        return extensions.at(size);
    }

    Code datatype_size() const {
        // Open MPI's handle points to a structure that has the size at 24. The library reads it too, if not null.
        if (setting_.mpi == MpiLibrary::open_mpi) return if_true({}, "\x48\x8b\x40\x18"_code);
        if (setting_.mpi == MpiLibrary::none) return "\x31\xc0"_code;
        // MPICH's built-in handles, 0x4c..SS.., hold their size. That of others is unknown.
        const Code unknown = count(setting_.sum + SUM_UNKNOWN) + "\x31\xc0"_code;
        return "\x89\xc1\xc1\xe9\x18" // mov ecx, eax; shr ecx, 24
               "\x0f\xb6\xc4"         // movzx eax, ah
               "\x83\xf9\x4c"         // cmp ecx, 0x4c
               "\x0f\x84"_code +
               distance_over(unknown) + unknown; // je
    }

    Code saved(std::uint32_t place) const { return "\x48\x8b\x84\x24"_code + little_endian(place + pushed_); }

    Code variable(std::size_t index) const {
        constexpr std::size_t result = 6;
        if (index == result) return saved(SAVED_RAX);
        if (setting_.calls != 0) // mov rax, gs:[rcx + argument]
            return copy(pleat_innermost_call_snippet, setting_.calls) + "\x65\x48\x8b\x81"_code +
                   little_endian(static_cast<std::uint32_t>(setting_.calls + CALLS_FIRST + 8 * (index + 1)));
        const Code loads[] = {"\x48\x89\xf8"_code, "\x48\x89\xf0"_code, saved(SAVED_RDX),
                              saved(SAVED_RCX),    "\x4c\x89\xc0"_code, "\x4c\x89\xc8"_code};
        return loads[index];
    }

    Code combined(const Expression& expression) {
        const Code left = value(expression.operands[0]), truth = unary.at("!") + unary.at("!");
        if (expression.text == "&&") return if_true(left, value(expression.operands[1])) + truth;
        if (expression.text == "||") return chosen(left, {}, value(expression.operands[1])) + truth;
        pushed_ += 8;
        const Code right = value(expression.operands[1]);
        pushed_ -= 8;
        return left + '\x50' + right + "\x48\x89\xc1\x58"_code + binary.at(expression.text); // push; mov rcx, rax; pop
    }

    inline static const std::map<std::string, Code> unary{
        {"-", "\x48\xf7\xd8"_code}, {"~", "\x48\xf7\xd0"_code}, {"!", "\x31\xc9"_code + compared('\x94')}};
    /// rax = rax OPERATOR rcx.
    inline static const std::map<std::string, Code> binary{
        {"+", "\x48\x01\xc8"_code},  {"-", "\x48\x29\xc8"_code}, {"*", "\x48\x0f\xaf\xc1"_code},
        {"/", divided(false)},       {"%", divided(true)},       {"&", "\x48\x21\xc8"_code},
        {"|", "\x48\x09\xc8"_code},  {"^", "\x48\x31\xc8"_code}, {"<<", "\x48\xd3\xe0"_code},
        {">>", "\x48\xd3\xf8"_code}, {"==", compared('\x94')},   {"!=", compared('\x95')},
        {"<", compared('\x9c')},     {">=", compared('\x9d')},   {"<=", compared('\x9e')},
        {">", compared('\x9f')}};

    Setting setting_;
    std::uint32_t pushed_ = 0;
};

} // namespace

Code count(Cell counter) { return copy(pleat_count_snippet, counter); }
Code enter_probe(bool keep_flags) { return copy(keep_flags ? pleat_enter_with_flags_snippet : pleat_enter_snippet); }
Code leave_probe(bool keep_flags) { return copy(keep_flags ? pleat_leave_with_flags_snippet : pleat_leave_snippet); }
Code add_value(Cell sum) { return copy(pleat_add_snippet, sum); }
Code start_timer(Cell timer) { return copy(pleat_start_timer_snippet, timer); }
Code stop_timers(Cell own) { return copy(pleat_stop_timers_snippet, own); }
Code if_running(Cell timer, const Code& code) { return if_true(copy(pleat_running_snippet, timer), code); }

Code if_true(const Code& value, const Code& code) {
    return value + "\x48\x85\xc0\x0f\x84"_code + distance_over(code) + code; // test rax, rax; jz
}

Code if_clear(std::uint64_t address, const Code& code) {
    return '\xa1' + little_endian(address) + "\x85\xc0\x0f\x85"_code + distance_over(code) + code; // mov eax; test; jnz
}

Code if_frame_is_timed(const Code& code) {
    return copy(pleat_frame_is_timed_snippet) + "\x0f\x85"_code + distance_over(code) + code; // jne
}

Code push_call(Cell calls) { return copy(pleat_push_call_snippet, calls); }

Code on_call_end(Cell calls, const Code& code) {
    return if_true(copy(pleat_call_ends_snippet, calls), code + copy(pleat_pop_call_snippet, calls));
}

Code evaluate(const Expression& expression, Setting setting) { return Compiler(setting).value(expression); }

Code find_unwind_entry() { return copy(pleat_find_unwind_entry_snippet); }

UnwindTable unwind_table(std::uint64_t pc, std::uint64_t original, std::uint64_t depth) {
    const auto sized = [](Code body) {
        body.resize((body.size() + 11) / 8 * 8 - 4);
        return distance_over(body) + body;
    };
    // Version 1; a signal frame, as what it leads to is no return address; the program counter in column 16.
    const Code common = sized("\0\0\0\0\x01zS\0\x01\x78\x10\0"_code);
    // Unwinders tell frames apart by their CFA, so this one's is 2 off the stack pointer that it restores.
    const std::uint64_t cfa = depth + 2;
    const Code rules = "\x0c\x07"_code + static_cast<char>(cfa | 0x80) + static_cast<char>(cfa >> 7) + // rsp + cfa
                       "\x16\x07\x02\x32\x1c"_code +                      // rsp is the CFA less 2
                       "\x16\x10\x09\x0e"_code + little_endian(original); // rip is a constant
    const Code range = little_endian(pc) + little_endian(std::uint64_t{1});
    return {common + sized(little_endian(static_cast<std::uint32_t>(common.size() + 4)) + range + '\0' + rules),
            common.size()};
}

Code routines() { return copy(pleat_routines_snippet); }

Code call_routine(std::uint64_t routines_address, Routine routine) {
    // mov rcx, address; call rcx
    return "\x48\xb9"_code + little_endian(routines_address + static_cast<std::uint8_t>(routine)) + "\xff\xd1"_code;
}

} // namespace pleat::x86

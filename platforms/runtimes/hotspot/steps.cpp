#include "platforms/runtimes/hotspot/steps.hpp"

#include "processor/hotspot_frames.hpp"

namespace pleat::hotspot {
namespace {

using dwarf_register::frame_pointer;
using dwarf_register::stack_pointer;
using Value = FrameRule::Value;
namespace slot = interpreter_slot;

constexpr std::int32_t word = sizeof(Address);
/// A method has at most 65,535 words each of locals and of operands.
constexpr Address largest_frame = 1 << 20;
/// Below a native method's frame lie only its monitor and its at most 255 arguments.
constexpr Address largest_native_call = 4096;
constexpr Address longest_loop = 1024;
/// How far to look ahead: through a prologue or an epilogue, through most stubs, and through an unrolled cipher.
constexpr std::size_t few_instructions = 40, some_instructions = 160, many_instructions = 3000;

Address moved(Address address, int offset) { return address + static_cast<Address>(offset); }

Value stored_at(std::int64_t offset) {
    return {.base = stack_pointer, .stored = true, .offset = static_cast<std::int32_t>(offset)};
}

/// For a frame that ends so far above the stack pointer, in the saved frame pointer and the return address.
FrameRule rule_for_size(std::int64_t size) {
    return {.cfa = {.base = stack_pointer, .offset = static_cast<std::int32_t>(size)},
            .registers = {stored_at(size - word), stored_at(size - 2 * word)}};
}

FrameRule rule_for_frame_pointer(Address address, Address sp) {
    return rule_for_size(static_cast<std::int64_t>(address - sp) + 2 * word);
}

/// The caller's own stack pointer, by which a compiled caller's frame is found, is handed over in a register.
FrameRule with_sender_sp(FrameRule rule) {
    const auto place = std::ranges::find(FrameRule::restored, sender_sp_register) - FrameRule::restored.begin();
    rule.cfa = rule.registers[static_cast<std::size_t>(place)];
    return rule;
}

} // namespace

Steps::Steps(RuntimeHost& host, const Layout& layout)
    : memory_(host.memory()), layout_(layout), methods_(host, layout), code_(host, layout, methods_) {}

void Steps::distrust() {
    methods_.forget();
    code_.distrust();
}

bool Steps::is_return_address(Address pc) {
    const Blob* const blob = code_.at(pc - 1);
    return blob && code_.is_return_address(*blob, pc);
}

std::optional<FrameRule> Steps::step(const GeneratedFrame& generated, std::vector<Call>& calls) {
    if (!code_.contains(generated.position)) return std::nullopt;
    const Blob* const blob = code_.at(generated.position);
    if (!blob) return FrameRule{};
    Frame frame{*blob,
                generated.position + (generated.interrupted ? 0 : 1),
                generated.sp,
                generated.interrupted,
                {generated.registers, generated.stack},
                calls};
    const std::size_t earlier = calls.size();
    const std::optional<FrameRule> rule = blob->kind == Blob::Kind::compiled      ? from_compiled(frame)
                                          : blob->kind == Blob::Kind::interpreter ? from_interpreter(frame)
                                                                                  : from_stub(frame);
    if (calls.size() == earlier) name(frame);
    const bool is_java = blob->kind == Blob::Kind::compiled || blob->kind == Blob::Kind::interpreter;
    if (rule && is_java && !calls_java(frame.values.of(rule->registers[0]).value_or(0))) return FrameRule{};
    return rule.value_or(FrameRule{});
}

/// A virtual thread that has left its outer frames on the heap returns to a stub which fetches them. Above that lie its
/// carrier's frames, which are not its callers.
bool Steps::calls_java(Address pc) {
    const Blob* const caller = code_.at(pc - 1);
    if (!caller) return false;
    return caller->kind != Blob::Kind::stub || pc == call_stub_return() || caller->name.starts_with("upcall");
}

Address Steps::call_stub_return() {
    if (call_stub_return_ == 0) call_stub_return_ = read_field(memory_, layout_.call_stub_return_address);
    return call_stub_return_;
}

void Steps::name(const Frame& frame, std::optional<Address> described) {
    const std::vector<Call>& calls = code_.calls_at(frame.blob, described);
    frame.calls.insert(frame.calls.end(), calls.begin(), calls.end());
}

std::optional<WayOut> Steps::way_out(const Frame& frame, std::size_t most_instructions,
                                     std::uint32_t frame_size) const {
    return look_ahead({memory_, frame.pc, frame.blob.code_begin, frame.blob.code_end, frame_size, most_instructions},
                      frame.values);
}

const Method* Steps::interpreted_at(const FrameValues& values, Address address, Address sp) {
    if (moved(address, slot::lowest) - sp > largest_frame) return nullptr;
    const auto word_in = [&](int offset) { return values.word_at(moved(address, offset)).value_or(0); };
    // The stub through which the JVM calls Java has a method in the same slot, but returns to native code.
    if (!code_.contains(word_in(slot::return_address))) return nullptr;
    if (word_in(slot::sender_sp) - address > largest_frame) return nullptr;
    return methods_.at(word_in(slot::method));
}

bool Steps::leads_to_caller(const Frame& frame, const FrameRule& rule, Callers callers) {
    const FrameValues& values = frame.values;
    const std::optional<Address> sp = values.of(rule.cfa), pc = values.of(rule.registers[0]);
    if (!sp || !pc || *sp - frame.sp > largest_frame || *sp % word != 0) return false;
    if (!code_.contains(*pc)) return callers == Callers::any && follows_call(memory_, *pc);
    const Blob* const caller = code_.at(*pc - 1);
    if (!caller || !code_.is_return_address(*caller, *pc)) return false;
    if (caller->kind == Blob::Kind::interpreter) {
        const std::optional<Address> address = values.of(rule.registers[1]);
        return !address || interpreted_at(values, *address, frame.sp);
    }
    // An old return address may lie anywhere in a frame, but seldom with another at just the right distance.
    if (caller->kind != Blob::Kind::compiled || !frame.interrupted) return true;
    if (frame.blob.kind == Blob::Kind::stub && code_.next_described(*caller, *pc) != pc) return true;
    const std::optional<Address> next = values.word_at(*sp + caller->frame_size - word);
    return next && code_.contains(*next);
}

std::optional<FrameRule> Steps::by_frame_pointer(const Frame& frame) {
    const std::optional<Address> address = frame.values.of({.base = frame_pointer});
    // Code that has set none still has that of an interpreted caller, which may be many frames up.
    if (!address || *address - frame.sp > largest_frame || interpreted_at(frame.values, *address, frame.sp))
        return std::nullopt;
    const FrameRule rule = rule_for_frame_pointer(*address, frame.sp);
    return leads_to_caller(frame, rule) ? std::optional(rule) : std::nullopt;
}

// A loop may have its only safepoint at its top, and what follows the loop may belong to another inlined method.
std::optional<Address> Steps::reached_next(const Frame& frame, std::optional<Address> following) {
    const Record code(memory_, frame.pc, std::min(following.value_or(frame.blob.code_end) - frame.pc, longest_loop));
    const std::optional<std::size_t> distance = branch_back(code.bytes());
    if (!distance || *distance > frame.pc - frame.blob.code_begin) return following;
    return code_.next_described(frame.blob, frame.pc - *distance + 1);
}

std::optional<FrameRule> Steps::from_compiled(Frame& frame) {
    const Blob& blob = frame.blob;
    if (blob.is_deopt_handler(frame.pc)) {
        frame.pc = frame.values.word_at(frame.sp + blob.original_pc_offset).value_or(0);
        frame.interrupted = false;
        if (frame.pc <= blob.code_begin || frame.pc > blob.code_end) return std::nullopt;
    }
    const FrameRule whole = rule_for_size(blob.frame_size);
    const auto is_whole = [&] { return blob.frame_size > 0 && leads_to_caller(frame, whole); };
    // A descriptor tells of the code that ends at its address.
    std::optional<Address> described = code_.next_described(blob, frame.pc + (frame.interrupted ? 1 : 0));
    // Around a call that the compiler has not described, there may be arguments or saved registers on the stack.
    if (!frame.interrupted && described == frame.pc) {
        name(frame, described);
        if (is_whole()) return whole;
    }

    const std::optional<WayOut> way = way_out(frame, few_instructions, blob.frame_size);
    if (frame.interrupted || described != frame.pc) {
        // Past a return lies code that this path does not reach.
        const bool returns_first = way && way->kind == WayOut::Kind::returns && frame.pc <= way->address &&
                                   way->address < described.value_or(0);
        if (returns_first || frame.pc < blob.prologue_end) described.reset();
        if (frame.interrupted && frame.pc >= blob.prologue_end) described = reached_next(frame, described);
        has_approximated_ |= described.has_value();
        name(frame, described);
    }
    if (way && leads_to_caller(frame, way->rule)) return way->rule;
    if (is_whole()) return whole;
    // The wrappers of native methods keep a frame pointer, and some of them move the stack pointer.
    return blob.name == "native nmethod" ? by_frame_pointer(frame) : std::nullopt;
}

std::optional<FrameRule> Steps::from_stub(const Frame& frame) {
    const std::optional<Address> address = frame.values.of({.base = frame_pointer});
    if (frame.pc == call_stub_return() && address && *address - frame.sp < largest_frame)
        return rule_for_frame_pointer(*address, frame.sp);

    const FrameRule whole = rule_for_size(frame.blob.frame_size);
    const auto is_whole = [&] { return frame.blob.frame_size > 0 && leads_to_caller(frame, whole); };
    if (!frame.interrupted && is_whole()) return whole;
    if (const auto rule = from_stub_by(frame, some_instructions)) return rule;
    if (frame.interrupted && is_whole()) return whole;
    if (const auto rule = by_frame_pointer(frame)) return rule;
    return from_stub_by(frame, many_instructions);
}

std::optional<FrameRule> Steps::from_stub_by(const Frame& frame, std::size_t most_instructions) {
    const std::optional<WayOut> way = way_out(frame, most_instructions);
    if (!way) return std::nullopt;
    FrameRule rule = way->rule;
    if (way->kind != WayOut::Kind::jumps)
        return leads_to_caller(frame, rule, Callers::any) ? std::optional(rule) : std::nullopt;

    if (frame.blob.kind == Blob::Kind::adapter) {
        // It makes room for arguments below its caller's frame, which only a compiled caller needs to have undone.
        const Blob* const caller = code_.at(frame.values.of(rule.registers[0]).value_or(0) - 1);
        if (caller && caller->kind == Blob::Kind::compiled)
            rule = with_sender_sp(rule);
        else
            rule.cfa = {.base = stack_pointer, .offset = word};
    }
    if (leads_to_caller(frame, rule)) return rule;

    // One that unwinds for an exception pops the return address, and jumps to the caller's handler.
    const Address popped = frame.values.of(rule.cfa).value_or(0) - 2 * word - frame.sp;
    if (popped > largest_frame) return std::nullopt;
    rule.cfa = plus(rule.cfa, -word);
    rule.registers[0] = stored_at(static_cast<std::int64_t>(popped));
    return leads_to_caller(frame, rule) ? std::optional(rule) : std::nullopt;
}

std::optional<FrameRule> Steps::from_interpreter(const Frame& frame) {
    const FrameValues& values = frame.values;
    const std::optional<Address> address = values.of({.base = frame_pointer});
    if (!address) { // in a native method that has blocked
        for (Address above = moved(frame.sp, -slot::lowest); above - frame.sp < largest_native_call; above += word)
            if (const auto rule = from_interpreted(frame, above, {})) return rule;
        return std::nullopt;
    }
    if (!frame.interrupted) return from_interpreted(frame, *address, {});
    // Otherwise the frame may be a caller's.
    if (*address - frame.sp < largest_frame && values.word_at(moved(*address, slot::last_sp)) == 0)
        if (const auto rule = from_interpreted(frame, *address, values.of({.base = bytecode_register}))) return rule;
    return from_transition(frame, *address);
}

std::optional<FrameRule> Steps::from_interpreted(const Frame& frame, Address address, std::optional<Address> bytecode) {
    const Method* const method = interpreted_at(frame.values, address, frame.sp);
    if (!method) return std::nullopt;
    const auto is_in_method = [&] { return bytecode && *bytecode - method->bytecodes < method->code_size; };
    if (!is_in_method()) bytecode = frame.values.word_at(moved(address, slot::bytecode));
    frame.calls.push_back(is_in_method() ? method->at(*bytecode - method->bytecodes) : method->call);

    FrameRule rule = rule_for_frame_pointer(address, frame.sp);
    rule.cfa = stored_at(static_cast<std::int64_t>(address - frame.sp) + slot::sender_sp);
    return rule;
}

/// The interpreter is entering or leaving a method, or is just before or after a call.
std::optional<FrameRule> Steps::from_transition(const Frame& frame, Address address) {
    const auto entered = [&](const FrameRule& rule) -> std::optional<FrameRule> {
        if (!leads_to_caller(frame, rule)) return std::nullopt;
        if (const Method* const method = methods_.at(frame.values.of({.base = method_register}).value_or(0)))
            frame.calls.push_back(method->at(0));
        return rule;
    };
    const std::optional<WayOut> way = way_out(frame, some_instructions);
    if (way && way->kind == WayOut::Kind::sets_frame_pointer) return entered(with_sender_sp(way->rule));

    if (address >= frame.sp && moved(address, slot::lowest) < frame.sp &&
        !(way && way->kind == WayOut::Kind::returns)) {
        FrameRule rule = rule_for_frame_pointer(address, frame.sp);
        rule.cfa = address == frame.sp ? Value{.base = sender_sp_register}
                                       : stored_at(static_cast<std::int64_t>(address - frame.sp) + slot::sender_sp);
        if (const auto found = entered(rule)) return found;
    }
    if (way && way->kind == WayOut::Kind::returns)
        return leads_to_caller(frame, way->rule) ? std::optional(way->rule) : std::nullopt;
    if (way && way->target.base != dwarf_register::none) { // a return by a jump
        FrameRule rule = way->rule;
        rule.registers[0] = way->target;
        rule.cfa = plus(rule.cfa, -word);
        if (leads_to_caller(frame, rule)) return rule;
    }
    return from_interpreted(frame, address, {});
}

} // namespace pleat::hotspot

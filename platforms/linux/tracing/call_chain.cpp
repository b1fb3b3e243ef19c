#include "platforms/linux/tracing/call_chain.hpp"

#include "common/error.hpp"
#include "platforms/linux/tracing/spare_code.hpp"
#include "platforms/x86_64/snippet.hpp"

namespace pleat {
namespace {

/// The layouts that the call_chain snippet pops: a StepFrame for each step, the data, and the Tail.
struct AfterCall {
    Address sum_at;
    long goes_on_if;
    long result_for_zero;
    long error_mask;
    Address tail;
    Address ends_if_zero;
};

struct StepFrame {
    SystemCall call;
    AfterCall after;
};

struct Tail {
    long result;
    SystemCall::Arguments arguments;
    std::uint64_t flags, rip, rsp;
    // The rest is for CallChain::leave.
    long number;
    long interrupted_result;
    Nanos wait_began;
};

Address after_call(const Process& process) {
    static const std::size_t offset = x86::snippet("call_chain").find("\x0f\x05") + system_call_size;
    return process.chain_code + offset;
}

/// Each time, since a program can drop the changes to its pages.
void write_code(Process& process) {
    const Address place =
        process.chain_code != 0 ? process.chain_code : SpareCode::find(process).value_or(SpareCode{}).chain;
    if (place == 0) fail("its code cannot be read");
    process.write(place, x86::code_bytes(x86::snippet("call_chain")));
    process.chain_code = place;
}

} // namespace

CallChain::CallChain(const Registers& origin, long result, Nanos wait_began)
    : origin_(origin), result_(result), wait_began_(wait_began),
      tail_at_((origin.rsp - red_zone - sizeof(Tail)) & ~Address{7}) {}

Address CallChain::place_bytes(std::span<const std::uint8_t> bytes) {
    data_.insert(data_.begin(), -bytes.size() % sizeof(Address), 0);
    data_.insert(data_.begin(), bytes.begin(), bytes.end());
    return tail_at_ - data_.size();
}

std::optional<Registers> CallChain::start(Process& process) const {
    Registers registers = origin_;
    registers.rsp = tail_at_ - data_.size() - steps_.size() * sizeof(StepFrame);
    std::vector<std::uint8_t> stack;
    const auto append = [&](std::span<const std::uint8_t> bytes) {
        stack.insert(stack.end(), bytes.begin(), bytes.end());
    };
    const Address never_zero = tail_at_ + offsetof(Tail, flags);
    for (const Step& step : steps_) {
        StepFrame frame{step.call,
                        {step.sum_at != 0 ? step.sum_at : tail_at_ + offsetof(Tail, result),
                         &step == &steps_.back() ? never : step.goes_on_if, step.result_for_zero,
                         step.keeps_error ? -1 : 0, tail_at_, step.ends_if_zero != 0 ? step.ends_if_zero : never_zero}};
        const Address next = registers.rsp + stack.size() + sizeof frame;
        if (step.output_argument) frame.call.arguments[*step.output_argument] = next + offsetof(SystemCall, arguments);
        append(bytes_of(frame));
    }
    append(data_);
    const SystemCall own = SystemCall::of(origin_);
    append(bytes_of(Tail{result_, own.arguments, origin_.eflags, origin_.rip, origin_.rsp, own.number,
                         result_of(origin_), wait_began_}));

    // A descriptor for each of many processes would use up the limit.
    const bool was_open = static_cast<bool>(process.memory);
    bool written = true;
    try {
        write_code(process);
        process.write(registers.rsp, stack);
    } catch (const Error&) {
        written = false;
    }
    if (!was_open) process.memory = Descriptor();
    registers.rip = process.chain_code;
    registers.orig_rax = ~Address{0};
    return written ? std::optional(registers) : std::nullopt;
}

bool CallChain::holds(const Process& process, const Registers& registers) {
    return process.chain_code != 0 && (registers.rip == process.chain_code ||
                                       (registers.rip == after_call(process) && SystemCall::of(registers).number >= 0));
}

bool CallChain::is_cut_short(const Process& process, const Registers& registers) {
    const long result = result_of(registers);
    const auto after =
        registers.rip == process.chain_code ? std::nullopt : process.read_value<AfterCall>(registers.rsp);
    return after && (result == -EINTR || result == restart_unless_handled || result == restart_from_saved_state ||
                     (result >= 0 && result != after->goes_on_if));
}

std::optional<Nanos> CallChain::leave(const Process& process, Registers& registers) {
    const bool has_begun = registers.rip != process.chain_code;
    const auto after = process.read_value<AfterCall>(registers.rsp + (has_begun ? 0 : sizeof(SystemCall)));
    auto tail = after ? process.read_value<Tail>(after->tail) : std::nullopt;
    if (!tail || tail->number < 0) return std::nullopt;

    // What the snippet would do next.
    const long result = has_begun && !restarts_call(registers) ? result_of(registers) : -EINTR;
    if (result > 0) {
        const auto sum =
            process.read_value<std::uint32_t>(after->sum_at).value_or(0) + static_cast<std::uint32_t>(result);
        process.write(after->sum_at, bytes_of(sum));
        tail->result = process.read_value<long>(after->tail + offsetof(Tail, result)).value_or(tail->result);
    }
    if (tail->result == 0 && (result == -EINTR || result == after->goes_on_if))
        tail->result = tail->interrupted_result;
    else if (tail->result == 0)
        tail->result = result == 0 ? after->result_for_zero : result & after->error_mask;

    SystemCall{tail->number, tail->arguments}.put_arguments(registers);
    registers.rax = static_cast<Address>(tail->result);
    registers.orig_rax = static_cast<Address>(tail->number);
    registers.eflags = tail->flags;
    registers.rip = tail->rip;
    registers.rcx = tail->rip;
    registers.rsp = tail->rsp;
    return tail->wait_began;
}

void CallChain::leave(const Process& process, Address& pc, Address& sp) {
    if (process.chain_code == 0 || pc != after_call(process)) return;
    const auto after = process.read_value<AfterCall>(sp);
    if (const auto tail = after ? process.read_value<Tail>(after->tail) : std::nullopt) {
        pc = tail->rip;
        sp = tail->rsp;
    }
}

} // namespace pleat

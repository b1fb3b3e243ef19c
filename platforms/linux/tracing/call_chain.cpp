#include "platforms/linux/tracing/call_chain.hpp"

#include "common/error.hpp"
#include "platforms/arch/system_calls.hpp"
#include "platforms/linux/tracing/spare_code.hpp"

namespace pleat {
namespace {

using AfterCall = arch::ChainStep::AfterCall;

/// On the stack, a ChainStep for each step is followed by the data, and then by this.
struct Tail {
    arch::ChainTail state;
    // The rest is for CallChain::leave.
    long number;
    long interrupted_result;
    Nanos wait_began;
};

Address after_call(const Process& process) { return process.chain_code + arch::call_chain_return_offset(); }

/// The code is written for each chain, since MADV_DONTNEED can undo changes to a page.
void write_code(Process& process) {
    const Address place =
        process.chain_code != 0 ? process.chain_code : SpareCode::find(process).value_or(SpareCode{}).chain;
    if (place == 0) fail("its code cannot be read");
    process.write(place, arch::code_bytes(arch::call_chain_code()));
    process.chain_code = place;
}

} // namespace

CallChain::CallChain(const Registers& origin, long result, Nanos wait_began)
    : origin_(origin), result_(result), wait_began_(wait_began),
      tail_at_(arch::below_red_zone(origin.sp(), sizeof(Tail))) {}

Address CallChain::place_bytes(std::span<const std::uint8_t> bytes) {
    data_.insert(data_.begin(), -bytes.size() % arch::stack_alignment, 0);
    data_.insert(data_.begin(), bytes.begin(), bytes.end());
    return tail_at_ - data_.size();
}

std::optional<Registers> CallChain::start(Process& process) const {
    Registers registers = origin_;
    registers.set_sp(tail_at_ - data_.size() - steps_.size() * sizeof(arch::ChainStep));
    std::vector<std::uint8_t> stack;
    const auto append = [&](std::span<const std::uint8_t> bytes) {
        stack.insert(stack.end(), bytes.begin(), bytes.end());
    };
    const Address never_zero = tail_at_ + offsetof(Tail, state.flags);
    for (const Step& step : steps_) {
        arch::ChainStep frame{step.call,
                              {step.sum_at != 0 ? step.sum_at : tail_at_ + offsetof(Tail, state.result),
                               &step == &steps_.back() ? never : step.goes_on_if, step.result_for_zero,
                               step.keeps_error ? -1 : 0, tail_at_,
                               step.ends_if_zero != 0 ? step.ends_if_zero : never_zero}};
        const Address next = registers.sp() + stack.size() + sizeof frame;
        if (step.output_argument) frame.call.arguments[*step.output_argument] = next + offsetof(SystemCall, arguments);
        append(bytes_of(frame));
    }
    append(data_);
    const SystemCall own = origin_.system_call();
    append(bytes_of(Tail{{result_, own.arguments, origin_.flags(), origin_.pc(), origin_.sp()},
                         own.number,
                         origin_.result(),
                         wait_began_}));

    // Close /proc/PID/mem again afterwards, or many processes would use up our descriptors.
    const bool was_open = static_cast<bool>(process.memory);
    bool written = true;
    try {
        write_code(process);
        process.write(registers.sp(), stack);
    } catch (const Error&) {
        written = false;
    }
    if (!was_open) process.memory = Descriptor();
    registers.set_pc(process.chain_code);
    registers.set_system_call_number(-1);
    return written ? std::optional(registers) : std::nullopt;
}

bool CallChain::holds(const Process& process, const Registers& registers) {
    return process.chain_code != 0 && (registers.pc() == process.chain_code ||
                                       (registers.pc() == after_call(process) && registers.system_call().number >= 0));
}

bool CallChain::is_cut_short(const Process& process, const Registers& registers) {
    const long result = registers.result();
    const auto after =
        registers.pc() == process.chain_code ? std::nullopt : process.read_value<AfterCall>(registers.sp());
    return after && (result == -EINTR || result == restart_unless_handled || result == restart_from_saved_state ||
                     (result >= 0 && result != after->goes_on_if));
}

std::optional<Nanos> CallChain::leave(const Process& process, Registers& registers) {
    const bool has_begun = registers.pc() != process.chain_code;
    const auto after = process.read_value<AfterCall>(registers.sp() + (has_begun ? 0 : sizeof(SystemCall)));
    auto tail = after ? process.read_value<Tail>(after->tail) : std::nullopt;
    if (!tail || tail->number < 0) return std::nullopt;

    // Do what the chain's code would do after this call.
    const long result = has_begun && !restarts_call(registers) ? registers.result() : -EINTR;
    if (result > 0) {
        const auto sum =
            process.read_value<std::uint32_t>(after->sum_at).value_or(0) + static_cast<std::uint32_t>(result);
        process.write(after->sum_at, bytes_of(sum));
        tail->state.result =
            process.read_value<long>(after->tail + offsetof(Tail, state.result)).value_or(tail->state.result);
    }
    if (tail->state.result == 0 && (result == -EINTR || result == after->goes_on_if))
        tail->state.result = tail->interrupted_result;
    else if (tail->state.result == 0)
        tail->state.result = result == 0 ? after->result_for_zero : result & after->error_mask;

    registers.set_system_call_number(tail->number);
    registers.set_system_call_arguments(tail->state.arguments);
    registers.set_result(tail->state.result);
    registers.set_flags(tail->state.flags);
    registers.set_pc_after_system_call(tail->state.pc);
    registers.set_sp(tail->state.sp);
    return tail->wait_began;
}

void CallChain::leave(const Process& process, Address& pc, Address& sp) {
    if (process.chain_code == 0 || pc != after_call(process)) return;
    const auto after = process.read_value<AfterCall>(sp);
    if (const auto tail = after ? process.read_value<Tail>(after->tail) : std::nullopt) {
        pc = tail->state.pc;
        sp = tail->state.sp;
    }
}

} // namespace pleat

#include "platforms/linux/tracing/remote_syscalls.hpp"

#include "common/error.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/spare_code.hpp"

#include <elf.h>
#include <fcntl.h>
#include <linux/rseq.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

using enum arch::RemoteCall;

constexpr Nanos patience = 10 * second;
constexpr std::size_t text_offset = SpareCode::remote_size - 32;

constexpr const char* is_32_bit = "it is a 32-bit program";

/// A thread that has stopped in a restartable sequence must abort it. After a remote call the kernel would not do so.
void abort_sequence(const Process& process, int tid, Registers& registers) {
    const Address area = rseq_area(tid);
    const Address at = area == 0 ? 0 : process.read_word(area + offsetof(rseq, rseq_cs)).value_or(0);
    const auto sequence = at == 0 ? std::nullopt : process.read_value<rseq_cs>(at);
    if (sequence && registers.pc() - sequence->start_ip < sequence->post_commit_offset)
        registers.set_pc(sequence->abort_ip);
}

/// Any other stop is left for the tracer to find.
Stop next_stop(int tid) {
    const Nanos deadline = now() + patience;
    do {
        if (const auto stop = peek_stop(tid)) {
            if (stop->kind == Stop::Kind::ended || stop->kind == Stop::Kind::exiting) break;
            return *stop;
        }
    } while (await_sigchld(deadline));
    fail("it has ended");
}

} // namespace

const char* RemoteSyscalls::refusal(const Thread& thread, const Seccomp& seccomp) {
    if (!seccomp.known()) return seccomp.refusal();
    const Descriptor program(::open(fmt::format("/proc/{}/exe", thread.tid).c_str(), O_RDONLY | O_CLOEXEC));
    unsigned char elf_class = ELFCLASSNONE;
    return pread(program.get(), &elf_class, 1, EI_CLASS) == 1 && elf_class == ELFCLASS32 ? is_32_bit : nullptr;
}

RemoteSyscalls::RemoteSyscalls(Tracer& tracer, Thread& thread)
    : tracer_(tracer), process_(*thread.process), tid_(thread.tid), seccomp_(thread) {
    if (!seccomp_.known()) fail("{}", seccomp_.refusal());
    if (!registers_of(tid_).is_64_bit()) fail("{}", is_32_bit);
    const auto spare = SpareCode::find(process_);
    covered_.resize(SpareCode::remote_size);
    if (!spare || process_.read(spare->remote, covered_) != covered_.size()) fail("its code cannot be read");
    code_ = spare->remote;
}

RemoteSyscalls::~RemoteSyscalls() {
    try {
        if (descriptor_ >= 0) run(plain, SYS_close, [&] { return Arguments{static_cast<std::uint64_t>(descriptor_)}; });
        if (registers_changed_) {
            // Only from a trap does the kernel still restart the thread's own call, or fail it for a signal.
            request_trap(tid_);
            continue_thread(tid_, 0, false);
            await_trap();
            restore_registers();
        }
        process_.write(code_, covered_);
    } catch (const Error&) {
        // It has ended, or is stuck in the kernel and will restore its own registers.
    }
    tracer_.look_for_stops();
}

long RemoteSyscalls::call(long number, const Arguments& arguments) {
    return run(descriptor_ >= 0 ? with_file : plain, number, [&] { return arguments; });
}

long RemoteSyscalls::call_with_data(long number, std::span<std::uint8_t> data,
                                    const std::function<Arguments(Address)>& arguments_for) {
    Address place = 0;
    const long result = run(descriptor_ >= 0 ? with_file : plain, number, [&] {
        place = arch::below_red_zone(initial_registers_.sp(), data.size());
        process_.write(place, data);
        return arguments_for(place);
    });
    process_.read(place, data);
    return result;
}

long RemoteSyscalls::open(long number, const Arguments& arguments) {
    if (!allows(SYS_close, {STDERR_FILENO + 1})) fail("{}", seccomp_.refusal());
    descriptor_ = run(opening, number, [&] { return arguments; });
    return descriptor_;
}

Address RemoteSyscalls::lend(std::string_view text) {
    std::array<std::uint8_t, SpareCode::remote_size - text_offset> bytes{};
    std::copy_n(text.begin(), std::min(text.size(), bytes.size() - 1), bytes.begin());
    process_.write(code_ + text_offset, bytes);
    return code_ + text_offset;
}

long RemoteSyscalls::run(arch::RemoteCall kind, long number, const std::function<Arguments()>& prepare) {
    do {
        if (!registers_changed_) begin();
        const SystemCall call{number, prepare()};
        if (!seccomp_.allows(call)) fail("{}", seccomp_.refusal());
        Registers registers = initial_registers_;
        arch::start_remote_call(registers, code_, kind, call, descriptor_);
        set_registers(tid_, registers);
    } while (!advance());
    advance(); // from entering the call to leaving it
    // A trusted filter's refusal can be a signal, which must not be left for the program.
    if (filtered() && in_signal_set(proc_text(tid_, "status"), "SigPnd", SIGSYS)) advance();
    return registers_of(tid_).result();
}

void RemoteSyscalls::begin() {
    initial_registers_ = registers_of(tid_);
    abort_sequence(process_, tid_, initial_registers_);
    process_.write(code_, arch::code_bytes(arch::remote_call_code(as_resumed(initial_registers_))));
    registers_changed_ = true;
}

void RemoteSyscalls::restore_registers() {
    set_registers(tid_, initial_registers_);
    registers_changed_ = false;
}

bool RemoteSyscalls::advance() {
    for (;;) {
        continue_thread(tid_, 0, true);
        const Stop stop = next_stop(tid_);
        if (stop.kind == Stop::Kind::system_call) return true;
        if (stop.kind != Stop::Kind::signal || timer_signal(stop)) continue;
        if (const auto details = signal_details(tid_); stop.number == SIGSYS && details && details->si_code > 0) {
            restore_registers();
            request_trap(tid_);
            continue_thread(tid_, 0, false);
            await_trap();
            fail("its seccomp filter forbids a system call that pleat has made in it");
        }
        // The signal must find the thread where the program left it. Our calls go on from the handler's start.
        restore_registers();
        await_trap();
        return false;
    }
}

void RemoteSyscalls::await_trap() {
    for (;;) {
        const Stop stop = next_stop(tid_);
        if (stop.kind == Stop::Kind::trap || stop.kind == Stop::Kind::group_stop) return tracer_.retrapped(stop);
        request_trap(tid_);
        continue_thread(tid_, stop.kind == Stop::Kind::signal && !timer_signal(stop) ? stop.number : 0, false);
    }
}

} // namespace pleat

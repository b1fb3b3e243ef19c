#include "platforms/linux/tracing/errand.hpp"

#include "common/error.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/spare_code.hpp"
#include "platforms/x86_64/snippet.hpp"

#include <elf.h>
#include <fcntl.h>
#include <linux/rseq.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr Nanos patience = 10 * second;
constexpr std::size_t text_offset = SpareCode::errand_size - 32;

/// The entries, in their order. Each makes one call and, if we are gone, runs on into the way home.
constexpr std::string_view opening = "errand_opening", with_file = "errand_with_file", plain = "errand_plain";

constexpr const char* is_32_bit = "it is a 32-bit program";

/// The code before an entry.
x86::Code code_before(std::string_view entry) {
    x86::Code code;
    for (const std::string_view name : {opening, with_file, plain}) {
        if (name == entry) break;
        code += x86::snippet(name);
    }
    return code;
}

x86::Code errand_code(const Registers& home) {
    x86::Code code = code_before(plain) + x86::snippet(plain);
    const std::pair<int, std::uint64_t> changed[] = {{0, home.rax},  {1, home.rcx}, {2, home.rdx}, {3, home.rbx},
                                                     {6, home.rsi},  {7, home.rdi}, {8, home.r8},  {9, home.r9},
                                                     {10, home.r10}, {11, home.r11}};
    for (const auto& [number, value] : changed) code += x86::load_constant(number, value);
    return code + x86::far_jump(home.rip);
}

/// A thread that has stopped in a restartable sequence must abort it. After an errand the kernel would not see to that.
void abort_sequence(const Process& process, int tid, Registers& registers) {
    const Address area = rseq_area(tid);
    const Address at = area == 0 ? 0 : process.read_word(area + offsetof(rseq, rseq_cs)).value_or(0);
    const auto sequence = at == 0 ? std::nullopt : process.read_value<rseq_cs>(at);
    if (sequence && registers.rip - sequence->start_ip < sequence->post_commit_offset)
        registers.rip = sequence->abort_ip;
}

/// Any other stop is left for the tracer to find.
Stop next_stop(int tid) {
    const Nanos deadline = now() + patience;
    do {
        if (const auto stop = peek_stop(tid)) {
            if (stop->kind == Stop::Kind::ended || stop->kind == Stop::Kind::exiting) break;
            return *stop;
        }
    } while (await_news(deadline));
    fail("it has ended");
}

} // namespace

const char* Errand::refusal(const Thread& thread) {
    if (const Seccomp seccomp(thread); !seccomp.known()) return seccomp.refusal();
    const Descriptor program(::open(fmt::format("/proc/{}/exe", thread.tid).c_str(), O_RDONLY | O_CLOEXEC));
    unsigned char elf_class = ELFCLASSNONE;
    return pread(program.get(), &elf_class, 1, EI_CLASS) == 1 && elf_class == ELFCLASS32 ? is_32_bit : nullptr;
}

Errand::Errand(Tracer& tracer, Thread& thread)
    : tracer_(tracer), process_(*thread.process), tid_(thread.tid), seccomp_(thread) {
    if (!seccomp_.known()) fail("{}", seccomp_.refusal());
    if (!is_64_bit(registers_of(tid_))) fail("{}", is_32_bit);
    const auto spare = SpareCode::find(process_);
    covered_.resize(SpareCode::errand_size);
    if (!spare || process_.read(spare->errand, covered_) != covered_.size()) fail("its code cannot be read");
    code_ = spare->errand;
}

Errand::~Errand() {
    try {
        if (descriptor_ >= 0) run(plain, SYS_close, [&] { return Arguments{static_cast<std::uint64_t>(descriptor_)}; });
        if (away_) {
            // Only from a trap does the kernel still restart the thread's own call, or fail it for a signal.
            request_trap(tid_);
            continue_thread(tid_, 0, false);
            await_trap();
            go_home();
        }
        process_.write(code_, covered_);
    } catch (const Error&) {
        // It has ended, or is stuck in the kernel and will find its own way home.
    }
    tracer_.look_for_stops();
}

long Errand::call(long number, const Arguments& arguments) {
    return run(descriptor_ >= 0 ? with_file : plain, number, [&] { return arguments; });
}

long Errand::call_with_data(long number, std::span<std::uint8_t> data,
                            const std::function<Arguments(Address)>& arguments_for) {
    Address place = 0;
    const long result = run(descriptor_ >= 0 ? with_file : plain, number, [&] {
        place = (home_.rsp - red_zone - data.size()) & ~Address{7};
        process_.write(place, data);
        return arguments_for(place);
    });
    process_.read(place, data);
    return result;
}

long Errand::open(long number, const Arguments& arguments) {
    if (!allows(SYS_close, {STDERR_FILENO + 1})) fail("{}", seccomp_.refusal());
    return descriptor_ = run(opening, number, [&] { return arguments; });
}

Address Errand::lend(std::string_view text) {
    std::array<std::uint8_t, SpareCode::errand_size - text_offset> bytes{};
    std::copy_n(text.begin(), std::min(text.size(), bytes.size() - 1), bytes.begin());
    process_.write(code_ + text_offset, bytes);
    return code_ + text_offset;
}

long Errand::run(std::string_view entry, long number, const std::function<Arguments()>& prepare) {
    do {
        if (!away_) begin();
        const SystemCall call{number, prepare()};
        if (!seccomp_.allows(call)) fail("{}", seccomp_.refusal());
        Registers registers = home_;
        call.put_arguments(registers);
        registers.rip = code_ + code_before(entry).size();
        registers.rax = static_cast<std::uint64_t>(number);
        registers.rbx = static_cast<std::uint64_t>(descriptor_);
        registers.orig_rax = ~std::uint64_t{0};
        set_registers(tid_, registers);
    } while (!advance());
    advance(); // from entering the call to leaving it
    // A trusted filter's refusal can be a signal, which must not be left for the program.
    if (filtered() && in_signal_set(proc_text(tid_, "status"), "SigPnd", SIGSYS)) advance();
    return static_cast<long>(registers_of(tid_).rax);
}

void Errand::begin() {
    home_ = registers_of(tid_);
    abort_sequence(process_, tid_, home_);
    process_.write(code_, x86::code_bytes(errand_code(as_resumed(home_))));
    away_ = true;
}

void Errand::go_home() {
    set_registers(tid_, home_);
    away_ = false;
}

bool Errand::advance() {
    for (;;) {
        continue_thread(tid_, 0, true);
        const Stop stop = next_stop(tid_);
        if (stop.kind == Stop::Kind::system_call) return true;
        if (stop.kind != Stop::Kind::signal || timer_signal(stop)) continue;
        if (const auto details = signal_details(tid_); stop.number == SIGSYS && details && details->si_code > 0) {
            go_home();
            request_trap(tid_);
            continue_thread(tid_, 0, false);
            await_trap();
            fail("its seccomp filter forbids a system call that pleat has made in it");
        }
        // The signal must find the thread where the program left it. The errand goes on from the handler's start.
        go_home();
        await_trap();
        return false;
    }
}

void Errand::await_trap() {
    for (;;) {
        const Stop stop = next_stop(tid_);
        if (stop.kind == Stop::Kind::trap || stop.kind == Stop::Kind::job_stop) return tracer_.retrapped(stop);
        request_trap(tid_);
        continue_thread(tid_, stop.kind == Stop::Kind::signal && !timer_signal(stop) ? stop.number : 0, false);
    }
}

} // namespace pleat

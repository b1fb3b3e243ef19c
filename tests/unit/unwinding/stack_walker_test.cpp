// Stacks that are written out word by word, over code whose unwind tables are given.
#include "platforms/linux/unwinding/stack_walker.hpp"
#include "tests/support/assembled_library.hpp"

#include <catch2/catch.hpp>
#include <cstring>
#include <sys/ucontext.h>

using namespace pleat;

namespace {

/// Each `after_` label is a return address.
constexpr const char* source = R"(
    .macro function name
    .globl \name; .type \name, @function; \name:
    .endm
    .text
    function start
        .cfi_startproc; .cfi_undefined rip
        call fixed; after_start: call framed; after_start_2: hlt
        .cfi_endproc; .size start, . - start
    function fixed
        .cfi_startproc
        sub rsp, 24; .cfi_def_cfa_offset 32
        call leaf; after_fixed: add rsp, 24; .cfi_def_cfa_offset 8
        ret
        .cfi_endproc; .size fixed, . - fixed
    function framed
        .cfi_startproc
        push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16
        mov rbp, rsp; .cfi_def_cfa_register rbp
        sub rsp, rdi
        call leaf; after_framed: leave; .cfi_def_cfa rsp, 8
        ret
        .cfi_endproc; .size framed, . - framed
    function never_returns
        .cfi_startproc
        push rax; .cfi_def_cfa_offset 16
        call leaf; after_never_returns:
        .cfi_endproc; .size never_returns, . - never_returns
    function leaf
        .cfi_startproc
        ret
        .cfi_endproc; .size leaf, . - leaf
    function without_tables
        push rbp; mov rbp, rsp
        call leaf; after_without_tables: pop rbp; ret
        .size without_tables, . - without_tables
    # As OpenBLAS's kernels: the stack is aligned, and its old pointer is in a register.
    function realigned
        push rbx; mov rbx, rsp; sub rsp, 64; and rsp, -64
        in_realigned: vfmadd231pd ymm0, ymm1, ymm2; dec rdi; jnz in_realigned
        mov rsp, rbx; pop rbx; ret
        .size realigned, . - realigned
    # As FFmpeg's: the old pointer is on the new stack.
    function spilled
        mov rax, rsp; and rsp, -32; sub rsp, 16; mov [rsp + 8], rax
        in_spilled: xor eax, eax; mov rsp, [rsp + 8]; ret
        .size spilled, . - spilled
    function untruthful
        .cfi_startproc
        sub rsp, 8
        in_untruthful: add rsp, 8; ret
        .cfi_endproc; .size untruthful, . - untruthful
    # Neither a symbol nor a table covers these, and the first never returns.
    .Lhidden: sub rsp, 24; call [rdi]; after_hidden:
    .Lhelper: dec rdi; in_helper: ret
    .Lframeless: call .Lhelper; after_frameless: call .Lhelper; ret
    function thread_start
        xor ebp, ebp; call .Lhidden; after_thread_start: hlt
        .size thread_start, . - thread_start
    function bare_restorer
        mov eax, 15; syscall
    .globl in_realigned, in_spilled, in_untruthful, in_helper, after_hidden, after_frameless, after_thread_start
    # A signal frame of two words: the interrupted pc, and padding.
        .cfi_startproc; .cfi_signal_frame; .cfi_def_cfa_offset 16; .cfi_offset rip, -16
        nop
    function restorer
        syscall
        .cfi_endproc; .size restorer, . - restorer
    .irp name, start, start_2, fixed, framed, never_returns, without_tables
    .globl after_\name
    .endr
)";

constexpr Address base = 0x5555'0000'0000;
constexpr Address top = 0x7ffc'0000'0000;
constexpr Address junk = 0x1234;

using Addresses = std::vector<Address>;

const std::shared_ptr<const Module>& module() {
    static const AssembledLibrary library(source);
    return library.module();
}

Address at(const char* label) { return Bias({}, base) + module()->symbol(label).value(); }
Address in_call(const char* return_label) { return at(return_label) - 1; }

class RecordedProcess final : public UnwindTarget {
public:
    explicit RecordedProcess(Addresses words) : stack_(std::move(words)) {}

    /// A position in a probe, which has pushed one word, at the entry of `leaf`.
    Address probe = 0;

    StackWalker::Trace walk(KnownRegisters registers, const Addresses& copy = {}) {
        return StackWalker().walk(*this, registers, {top, copy});
    }

    std::size_t read(Address address, std::span<std::uint8_t> bytes) const override {
        const auto memory = std::as_bytes(std::span(stack_));
        if (address - top >= memory.size()) return 0;
        const std::size_t size = std::min(bytes.size(), memory.size() - (address - top));
        std::memcpy(bytes.data(), &memory[address - top], size);
        return size;
    }
    const LoadedModule* known_module_at(Address address) const override {
        return is_code(address) ? &loaded_ : nullptr;
    }
    const LoadedModule* module_at(Address address) override { return known_module_at(address); }
    bool is_code(Address address) const override { return address >= loaded_.begin && address < loaded_.end; }
    void leave_probe_code(Address& pc, Address& sp) const override {
        if (pc != probe) return;
        pc = at("leaf");
        sp += 8;
    }

private:
    Addresses stack_;
    LoadedModule loaded_{.module = module(), .bias = {{}, base}, .begin = base, .end = base + 0x10000};
};

KnownRegisters in_leaf(std::optional<Address> frame_pointer = {}) {
    KnownRegisters registers(at("leaf"), top);
    registers[dwarf_register::frame_pointer] = frame_pointer;
    return registers;
}

Addresses leaf_fixed_start() { return {at("after_fixed"), junk, junk, junk, at("after_start")}; }

} // namespace

TEST_CASE("the tables lead to the outermost frame, past stale return addresses") {
    const Address stale = at("after_framed");
    const auto trace =
        RecordedProcess({at("after_fixed"), stale, stale, stale, at("after_start"), stale}).walk(in_leaf());
    CHECK(trace.positions == Addresses{at("leaf"), in_call("after_fixed"), in_call("after_start")});
    CHECK(trace.frame_ends == Addresses{top + 8, top + 40});
    CHECK(trace.complete);
    CHECK(trace.by_unwind_tables);
}

TEST_CASE("a call that ends its function belongs to that function, not to the next") {
    REQUIRE(at("after_never_returns") == at("leaf"));
    RecordedProcess process({at("after_never_returns"), junk, at("after_start")});
    CHECK(process.walk(in_leaf()).positions ==
          Addresses{at("leaf"), in_call("after_never_returns"), in_call("after_start")});
}

TEST_CASE("a frame of variable size is left by its frame pointer, which is searched for if unknown") {
    // The fourth word follows a call of another function, so it cannot be this frame's return address.
    RecordedProcess process({at("after_framed"), junk, junk, at("after_start"), junk, at("after_start_2")});
    const Addresses expected{at("leaf"), in_call("after_framed"), in_call("after_start_2")};
    CHECK(process.walk(in_leaf(top + 32)).positions == expected);
    CHECK(process.walk(in_leaf()).positions == expected);
}

TEST_CASE("code without tables is left as its instructions say") {
    RecordedProcess process({at("after_without_tables"), junk, at("after_start")});
    const auto trace = process.walk(in_leaf(top + 8));
    CHECK(trace.positions == Addresses{at("leaf"), in_call("after_without_tables"), in_call("after_start")});
    CHECK(trace.complete);
    CHECK(!trace.by_unwind_tables);
}

TEST_CASE("a stack pointer that has been aligned is found in the register or the word that keeps it") {
    const Address stale = at("after_framed");
    KnownRegisters registers(at("in_realigned"), top);
    registers[dwarf_register::restored[2]] = top + 16;
    CHECK(RecordedProcess({stale, stale, junk, at("after_start")}).walk(registers).positions ==
          Addresses{at("in_realigned"), in_call("after_start")});
    CHECK(RecordedProcess({stale, top + 24, stale, at("after_start")}).walk({at("in_spilled"), top}).positions ==
          Addresses{at("in_spilled"), in_call("after_start")});
}

TEST_CASE("without that register the stack is incomplete, whatever lies on it") {
    const Address stale = at("after_start");
    const auto trace = RecordedProcess({stale, stale, stale, stale}).walk({at("in_realigned"), top});
    CHECK(trace.positions == Addresses{at("in_realigned")});
    CHECK(!trace.complete);
}

TEST_CASE("a table entry that leaves out the function's frame is overruled") {
    CHECK(RecordedProcess({at("after_start_2"), at("after_start")}).walk({at("in_untruthful"), top}).positions ==
          Addresses{at("in_untruthful"), in_call("after_start")});
}

TEST_CASE("assembly may call a routine of its own without making a frame") {
    CHECK(RecordedProcess({at("after_frameless"), at("after_start")}).walk({at("in_helper"), top}).positions ==
          Addresses{at("in_helper"), in_call("after_frameless"), in_call("after_start")});
}

TEST_CASE("the return of the next function is not taken for that of one which never returns") {
    const Address stale = at("after_start");
    const auto trace =
        RecordedProcess({at("after_hidden"), stale, stale, stale, at("after_thread_start"), stale}).walk(in_leaf());
    CHECK(trace.positions == Addresses{at("leaf"), in_call("after_hidden"), in_call("after_thread_start")});
    CHECK(trace.complete);
}

TEST_CASE("a signal frame needs no table") {
    Addresses words(1 + sizeof(ucontext_t) / 8, junk);
    words.front() = at("bare_restorer");
    auto* const saved = &words[1 + offsetof(ucontext_t, uc_mcontext.gregs) / 8];
    saved[REG_RIP] = at("fixed");
    saved[REG_RSP] = top + 8 * words.size();
    words.push_back(at("after_start"));
    CHECK(RecordedProcess(words).walk(in_leaf()).positions ==
          Addresses{at("leaf"), at("fixed"), in_call("after_start")});
}

TEST_CASE("a signal frame is left out, and the interrupted address is taken as it is") {
    RecordedProcess process({at("restorer"), at("fixed"), junk, at("after_start")});
    CHECK(process.walk(in_leaf()).positions == Addresses{at("leaf"), at("fixed"), in_call("after_start")});
}

TEST_CASE("a thread in a probe is shown where the program is") {
    RecordedProcess process({junk, at("after_start")});
    process.probe = 0x1000'0000;
    CHECK(process.walk({process.probe, top}).positions == Addresses{at("leaf"), in_call("after_start")});
}

TEST_CASE("the copy of the stack is preferred to memory, and running past it is reported") {
    const Addresses expected{at("leaf"), in_call("after_fixed"), in_call("after_start")};
    const auto whole = RecordedProcess(Addresses(8, junk)).walk(in_leaf(), leaf_fixed_start());
    CHECK(whole.positions == expected);
    CHECK(!whole.outran_copy);

    const auto cut = RecordedProcess(leaf_fixed_start()).walk(in_leaf(), {at("after_fixed")});
    CHECK(cut.positions == expected);
    CHECK(cut.outran_copy);
}

TEST_CASE("a damaged stack ends without an invented caller") {
    CHECK(RecordedProcess(Addresses{}).walk(in_leaf()).positions == Addresses{at("leaf")});
    CHECK(RecordedProcess({junk, at("after_start")}).walk(in_leaf()).positions == Addresses{at("leaf")});

    // An address in the code that follows no call is no caller.
    const auto cut = RecordedProcess({at("in_spilled"), at("after_start")}).walk(in_leaf());
    CHECK(cut.positions == Addresses{at("leaf")});
    CHECK(!cut.complete);

    // The saved frame pointer points at itself.
    RecordedProcess circular({at("after_framed"), top + 8, at("after_framed")});
    CHECK(circular.walk(in_leaf(top + 8)).positions ==
          Addresses{at("leaf"), in_call("after_framed"), in_call("after_framed")});
}

#include "platforms/linux/tracing/seccomp.hpp"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <set>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

namespace pleat {
namespace {

bool unknown_filters_trusted = false;

/// -1 if there are some, and the kernel is too old to say how many.
int filter_count(std::string_view status) {
    const std::string count = status_field(status, "Seccomp_filters");
    if (!count.empty()) return std::atoi(count.c_str());
    return status_field(status, "Seccomp") == "2" ? -1 : 0;
}

int our_filter_count() {
    static const int count = filter_count(proc_text("self/status"));
    return count;
}

/// The capability counts only in the first user namespace, which alone maps every id.
bool can_read_filters() {
    static const bool can = our_filter_count() == 0 && has_capability(CAP_SYS_ADMIN) &&
                            proc_text("self/uid_map").find("4294967295") != std::string::npos;
    return can;
}

/// The process and those of its ancestors that have as many filters as we have.
std::set<int> ancestors_with_our_count(int pid) {
    std::set<int> found;
    while (pid > 0 && !found.contains(pid)) {
        const std::string status = proc_text(pid, "status");
        if (filter_count(status) != our_filter_count()) return found;
        found.insert(pid);
        // One that was started in a container from outside has no parent there, and the container's filters.
        pid = pid == 1 ? 0 : std::max(std::atoi(status_field(status, "PPid").c_str()), 1);
    }
    return found;
}

/// The child's memory is not the process's, so it may crash after the call. Only SIGSYS comes from a filter.
bool survived_by_child(const SystemCall& call) {
    static std::map<long, bool> tried;
    if (const auto known = tried.find(call.number); known != tried.end()) return known->second;
    const int child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        alarm(1);
        const auto& [a, b, c, d, e, f] = call.arguments;
        syscall(call.number, a, b, c, d, e, f);
        _exit(0);
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child) return false;
    const bool survived = !WIFSIGNALED(status) || WTERMSIG(status) != SIGSYS;
    tried[call.number] = survived;
    return survived;
}

bool filters_of_thread_allow(int tid, const SystemCall& call) {
    std::vector<sock_filter> program(BPF_MAXINSNS);
    for (std::size_t index = 0;; ++index) {
        const long size = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program.data());
        if (size < 0) return errno == ENOENT;
        if (!filter_allows(std::span(program).first(static_cast<std::size_t>(size)), call)) return false;
    }
}

std::optional<std::uint32_t> computed(int operation, std::uint32_t left, std::uint32_t right) {
    switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right == 0 ? std::nullopt : std::optional(left / right);
    case BPF_AND: return left & right;
    case BPF_OR: return left | right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << (right & 31);
    case BPF_RSH: return left >> (right & 31);
    case BPF_NEG: return -left;
    default: return std::nullopt;
    }
}

std::uint32_t distance_jumped(const sock_filter& jump, std::uint32_t left, std::uint32_t right) {
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ: return left == right ? jump.jt : jump.jf;
    case BPF_JGT: return left > right ? jump.jt : jump.jf;
    case BPF_JGE: return left >= right ? jump.jt : jump.jf;
    case BPF_JSET: return (left & right) != 0 ? jump.jt : jump.jf;
    default: return jump.k;
    }
}

/// A word of the call's seccomp_data. Nothing for the address of the call.
std::optional<std::uint32_t> word_of(const SystemCall& call, std::uint32_t offset) {
    if (offset == offsetof(seccomp_data, nr)) return static_cast<std::uint32_t>(call.number);
    if (offset == offsetof(seccomp_data, arch)) return arch::seccomp_architecture;
    if (offset < offsetof(seccomp_data, args) || offset >= sizeof(seccomp_data)) return std::nullopt;
    return static_cast<std::uint32_t>(call.arguments[(offset - offsetof(seccomp_data, args)) / 8] >> offset % 8 * 8);
}

} // namespace

bool filter_allows(std::span<const sock_filter> program, const SystemCall& call) {
    std::uint32_t a = 0, x = 0;
    std::array<std::uint32_t, BPF_MEMWORDS> memory{};
    for (std::size_t at = 0; at < program.size(); ++at) {
        const sock_filter& step = program[at];
        const std::uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
        std::uint32_t& stored = memory[step.k % memory.size()];
        std::optional<std::uint32_t> value;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
        case BPF_LDX:
            if (BPF_MODE(step.code) == BPF_ABS) value = word_of(call, step.k);
            if (BPF_MODE(step.code) == BPF_IMM) value = step.k;
            if (BPF_MODE(step.code) == BPF_MEM) value = stored;
            if (BPF_MODE(step.code) == BPF_LEN) value = sizeof(seccomp_data);
            if (!value) return false;
            (BPF_CLASS(step.code) == BPF_LD ? a : x) = *value;
            break;
        case BPF_ALU:
            value = computed(BPF_OP(step.code), a, operand);
            if (!value) return false;
            a = *value;
            break;
        case BPF_ST: stored = a; break;
        case BPF_STX: stored = x; break;
        case BPF_JMP: at += distance_jumped(step, a, operand); break;
        case BPF_MISC:
            if (BPF_MISCOP(step.code) == BPF_TAX)
                x = a;
            else
                a = x;
            break;
        default:
            const std::uint32_t action = (BPF_RVAL(step.code) == BPF_A ? a : step.k) & SECCOMP_RET_ACTION_FULL;
            return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
        }
    }
    return false;
}

Seccomp::Seccomp(const Thread& thread) : Seccomp(thread, proc_text(thread.tid, "status")) {}

Seccomp::Seccomp(const Thread& thread, std::string_view status) : tid_(thread.tid) {
    const std::string mode = status_field(status, "Seccomp");
    if (mode == "1")
        kind_ = Kind::strict;
    else if (mode != "2")
        kind_ = status.empty() ? Kind::unknown : Kind::none;
    else if (thread.process->inherits_our_filters && filter_count(status) == our_filter_count())
        kind_ = Kind::ours;
    else if (can_read_filters())
        kind_ = Kind::readable;
    else
        kind_ = unknown_filters_trusted ? Kind::trusted : Kind::unknown;
}

void Seccomp::trust_unknown_filters() { unknown_filters_trusted = true; }

bool Seccomp::inherits_ours(int pid) {
    if (our_filter_count() <= 0) return false;
    static const std::set<int> ours = ancestors_with_our_count(getpid());
    return std::ranges::any_of(ancestors_with_our_count(pid), [](int ancestor) { return ours.contains(ancestor); });
}

bool Seccomp::allows(const SystemCall& call) const {
    if (kind_ == Kind::ours) return survived_by_child(call);
    if (kind_ == Kind::readable) return filters_of_thread_allow(tid_, call);
    return known();
}

const char* Seccomp::refusal() const {
    if (kind_ == Kind::strict) return "it runs under strict seccomp, which would kill it for pleat's system calls";
    if (kind_ != Kind::unknown) return "its seccomp filter forbids a system call that pleat would make in it";
    return "its seccomp filter might kill it for pleat's system calls, and only root outside a container can read the "
           "filter. --trust-sandbox takes that risk";
}

} // namespace pleat

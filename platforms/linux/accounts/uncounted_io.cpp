#include "platforms/linux/accounts/uncounted_io.hpp"

#include "platforms/linux/probes/socket_calls.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr Nanos shortest_inspection_interval = second;
/// A process with many descriptors is inspected less often, so that this takes one part in so many of the time.
constexpr Nanos inspection_spacing = 2000;

/// A child that ends so soon is taken to have its parent's libraries and sockets. Looking would slow each fork.
constexpr Nanos time_like_parent = 2 * millisecond;

/// Before it is relocated, the slot holds an address as linked.
bool is_unbound(const Process& process, const LoadedModule& loaded, LinkAddress slot) {
    const auto within = [&](Address address) { return address >= loaded.begin && address < loaded.end; };
    const auto target = process.read_word(loaded.bias + slot);
    return target && (within(*target) || within(loaded.bias + LinkAddress(*target)));
}

/// What its descriptors lead to, cut short, but for the standard streams: a pipeline or a log may be made of sockets.
std::vector<std::string> open_files(const Process& process) {
    const std::string folder = fmt::format("/proc/{}/fd", process.any_thread());
    std::vector<std::string> files;
    for (const int descriptor : numbered_entries(folder)) {
        if (descriptor <= STDERR_FILENO) continue;
        std::array<char, 32> name{};
        const ssize_t size = readlink(fmt::format("{}/{}", folder, descriptor).c_str(), name.data(), name.size());
        if (size > 0) files.emplace_back(name.data(), size);
    }
    return files;
}

bool is_socket(const std::string& file) { return file.starts_with("socket:"); }

} // namespace

UncountedIo::UncountedIo(Tracer& tracer, Sink& sink) : tracer_(tracer), sink_(sink) { tracer.observe(*this); }

void UncountedIo::enable(const Request& request) {
    if (!SocketCalls::concerns(request)) return;
    if (!request.optional) probed_[request.id] = request;
    for (const auto& [pid, account] : accounts_) withhold_all(account);
}

void UncountedIo::disable(const Request& request) {
    if (probed_.erase(request.id) == 0) return;
    for (const auto& [pid, account] : accounts_) withhold_all(account);
}

void UncountedIo::process_started(Process& process, Process* parent) {
    Account& account = accounts_.emplace(process.pid, Account{&process, ProcessClock(process.pid)}).first->second;
    if (parent) account.like_parent_until = now() + time_like_parent;
    if (process.attached) inspect(account);
    if (!process.adopted) return;
    for (std::string& file : open_files(process))
        if (is_socket(file)) inherited_.insert(std::move(file));
}

void UncountedIo::thread_started(Thread& thread) { withhold(accounts_.at(thread.process->pid), thread.task); }

void UncountedIo::thread_ending(Thread& thread, Ending ending) {
    Process& process = *thread.process;
    if (process.threads.size() > 1) return;
    Account& account = accounts_.at(process.pid);
    if (ending != Ending::exec && now() < account.like_parent_until) {
        raise(account, counting_by_code(process, true));
    } else if (ending != Ending::exec) {
        tracer_.refresh_modules(process);
        inspect(account);
    } else if (!process.shares_memory) { // after a vfork the calls show in the parent
        raise(account, counting_by_code(process, false));
    }
}

void UncountedIo::collect() {
    for (auto& [pid, account] : accounts_) {
        if (account.counting == IoCounting::impossible || account.clock.advance() == 0) continue;
        if (now() >= account.next_inspection)
            inspect(account);
        else
            raise(account, counting_by_code(*account.process, true));
    }
}

void UncountedIo::inspect(Account& account) {
    raise(account, counting_by_code(*account.process, true));
    const auto is_probed = [&](const auto& entry) {
        return sink_.tasks().covers(entry.second.focus, account.process->task);
    };
    const bool may_matter = account.counting == IoCounting::kernel ||
                            (account.counting == IoCounting::probes && std::ranges::any_of(probed_, is_probed));
    if (!may_matter) return;
    const Nanos start = now();
    raise(account, counting_by_descriptors(*account.process));
    account.next_inspection = now() + std::max(shortest_inspection_interval, (now() - start) * inspection_spacing);
}

IoCounting UncountedIo::counting_by_code(const Process& process, bool memory_readable) {
    IoCounting counting = IoCounting::kernel;
    for (const LoadedModule& loaded : process.space.modules())
        for (const UncountedCall& call :
             calls_.at(loaded, loaded.begin, [&](LinkAddress) { return uncounted_calls(loaded); }))
            if (call.counting > counting &&
                !(memory_readable && call.lazy_slot && is_unbound(process, loaded, *call.lazy_slot)))
                counting = call.counting;
    return counting;
}

IoCounting UncountedIo::counting_by_descriptors(const Process& process) const {
    if (std::ranges::any_of(process.space.mappings(), &Mapping::is_io_ring)) return IoCounting::impossible;
    bool has_socket = false;
    for (const std::string& file : open_files(process)) {
        if (file == "anon_inode:[io_uring]") return IoCounting::impossible;
        has_socket = has_socket || (is_socket(file) && !inherited_.contains(file));
    }
    if (!has_socket) return IoCounting::kernel;
    const LoadedModule* const program = process.space.executable();
    return program && !is_static_and_stripped(*program) ? IoCounting::probes : IoCounting::impossible;
}

void UncountedIo::raise(Account& account, IoCounting counting) {
    if (counting <= account.counting) return;
    account.counting = counting;
    withhold_all(account);
}

void UncountedIo::withhold_all(const Account& account) {
    withhold(account, account.process->task);
    for (const auto& [tid, thread] : account.process->threads) withhold(account, thread.task);
}

void UncountedIo::withhold(const Account& account, TaskId task) {
    if (account.counting == IoCounting::kernel) return;
    for (const MetricId metric : {metric::io_ops, metric::io_bytes}) {
        const auto probes_it = [&](const auto& entry) {
            return entry.second.metric == metric && sink_.tasks().covers(entry.second.focus, account.process->task);
        };
        if (account.counting == IoCounting::impossible || std::ranges::none_of(probed_, probes_it))
            sink_.add(metric, {task}, 0, withheld);
    }
}

} // namespace pleat

#include "platforms/linux/tracing/process.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text/text.hpp"
#include "platforms/linux/proc/proc_file.hpp"
#include "platforms/linux/symbols/process_memory.hpp"

#include <dirent.h>
#include <fcntl.h>

namespace pleat {

std::size_t Process::read(Address address, std::span<std::uint8_t> bytes) const {
    if (const std::size_t size = read_memory(any_thread(), address, bytes); size > 0 || !memory) return size;
    return static_cast<std::size_t>(
        std::max<ssize_t>(pread(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)), 0));
}

void Process::write(Address address, std::span<const std::uint8_t> bytes) const {
    if (!memory) memory = Descriptor(open(fmt::format("/proc/{}/mem", any_thread()).c_str(), O_RDWR | O_CLOEXEC));
    if (!memory || pwrite(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) != std::ssize(bytes))
        fail_errno("its memory cannot be written");
}

std::string proc_text(std::string_view file) {
    constexpr std::size_t largest = std::size_t{16} << 20;
    try {
        return read_whole_file(fmt::format("/proc/{}", file), largest);
    } catch (const Error&) {
        return {};
    }
}

std::string proc_text(int id, std::string_view file) { return proc_text(fmt::format("{}/{}", id, file)); }

std::string status_field(std::string_view status, std::string_view name) {
    const std::size_t at = status.find(fmt::format("\n{}:", name));
    if (at == status.npos) return {};
    const std::string_view rest = status.substr(at + name.size() + 2);
    return std::string(trimmed(rest.substr(0, rest.find('\n'))));
}

SignalSet signal_set(std::string_view status, std::string_view name) {
    return std::strtoull(status_field(status, name).c_str(), nullptr, 16);
}

bool in_signal_set(std::string_view status, std::string_view name, int signal) {
    return (signal_set(status, name) & signal_bit(signal)) != 0;
}

bool has_capability(int capability) {
    return (std::strtoull(status_field(proc_text("self/status"), "CapEff").c_str(), nullptr, 16) >> capability & 1) !=
           0;
}

bool has_ended(int tid) {
    constexpr unsigned exiting_or_killed = 0x4 | 0x400;
    const TaskStatus status = task_status(tid, tid);
    return status.has_exited() || (status.flags & exiting_or_killed) != 0 ||
           in_signal_set(proc_text(tid, "status"), "SigPnd", SIGKILL);
}

std::vector<int> numbered_entries(const std::string& folder) {
    std::vector<int> numbers;
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
    while (const dirent* entry = entries ? readdir(entries.get()) : nullptr)
        if (const int number = std::atoi(entry->d_name)) numbers.push_back(number);
    return numbers;
}

std::vector<int> thread_ids(int pid) { return numbered_entries(fmt::format("/proc/{}/task", pid)); }

} // namespace pleat

#include "platforms/linux/tracing/privileged_exec.hpp"

#include "common/error.hpp"
#include "platforms/arch/system_calls.hpp"
#include "platforms/linux/symbols/auxiliary_vector.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <climits>
#include <elf.h>
#include <filesystem>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

namespace pleat {
namespace {

/// The second of the ids on a status line.
unsigned effective_id(const std::string& status, std::string_view line) {
    unsigned id = 0;
    std::sscanf(status_field(status, line).c_str(), "%*u %u", &id);
    return id;
}

/// Where the new program can read the name that it was started by, if that names the program and not a script.
std::optional<Address> name_used(const Process& process) {
    const Address address = auxiliary_value(process.pid, AT_EXECFN);
    std::vector<std::uint8_t> text(PATH_MAX + 1);
    process.read(address, std::span(text).first(PATH_MAX));
    const char* const name = reinterpret_cast<const char*>(text.data());
    const std::string named = fmt::format("/proc/{}/{}/{}", process.pid, name[0] == '/' ? "root" : "cwd", name);
    std::error_code ignored;
    if (!std::filesystem::equivalent(named, fmt::format("/proc/{}/exe", process.pid), ignored)) return std::nullopt;
    return address;
}

} // namespace

bool lost_privilege(int tid) {
    const std::string file = fmt::format("/proc/{}/exe", tid);
    struct stat program {};
    if (stat(file.c_str(), &program) != 0) return false;
    const bool set_user = (program.st_mode & S_ISUID) != 0;
    const bool set_group = (program.st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP);
    const bool capable = getxattr(file.c_str(), "security.capability", nullptr, 0) > 0;
    if (!set_user && !set_group && !capable) return false;

    struct statvfs mount {};
    const std::string status = proc_text(tid, "status");
    if ((statvfs(file.c_str(), &mount) == 0 && mount.f_flag & ST_NOSUID) || status_field(status, "NoNewPrivs") == "1")
        return false;
    return (set_user && effective_id(status, "Uid") != program.st_uid) ||
           (set_group && effective_id(status, "Gid") != program.st_gid) ||
           (capable && status_field(status, "CapPrm").find_first_not_of('0') == std::string::npos);
}

void repeat_exec(const Process& process) {
    const arch::Code& code = arch::repeat_exec_code();
    constexpr char own_file[] = "/proc/self/exe";

    auto registers = get_registers(process.pid);
    const auto count = registers && registers->is_64_bit() ? process.read_word(registers->sp()) : std::nullopt;
    if (!count) fail("its memory cannot be read");
    const Address own_file_at = registers->pc() + code.size();
    process.write(own_file_at, bytes_of(own_file));
    const Address argv = registers->sp() + sizeof(Address);
    const Address envp = argv + (*count + 1) * sizeof(Address);
    registers->set_system_call_arguments({name_used(process).value_or(own_file_at), argv, envp});
    set_registers(process.pid, *registers);
    process.write(registers->pc(), arch::code_bytes(code));
}

} // namespace pleat

#include "platforms/runtimes/names/code_kinds.hpp"

#include "common/text/text.hpp"

#include <algorithm>

namespace pleat {
namespace {

using Form = CodeKind::Form;
using Owner = CodeKind::Owner;

// Lists of words, with a blank on either side of each.
constexpr std::string_view transfer_calls =
    " read write readv writev pread pwrite pread64 pwrite64 preadv pwritev preadv2"
    " pwritev2 preadv64 pwritev64 send sendto sendmsg recv recvfrom recvmsg ";
constexpr std::string_view storage_calls = " fsync fdatasync sync syncfs msync sync_file_range pread pwrite pread64"
                                           " pwrite64 ftruncate ftruncate64 fallocate unlink rename getdents64 ";
constexpr std::string_view poll_calls = " poll ppoll select pselect ";
constexpr std::string_view listening_calls = " epoll_wait epoll_pwait epoll_pwait2 accept accept4 ";
/// What a static executable has of the C library, beside the calls above and names that start alike.
constexpr std::string_view c_library =
    " malloc calloc realloc free memcpy memmove memset memcmp strlen strcmp qsort"
    " qsort_r printf fprintf vfprintf fputs fputc puts fwrite fread fflush fgets open"
    " close usleep nanosleep clock_nanosleep sleep syscall sched_yield new_do_write"
    " start_thread clone clone3 futex_wait flock fcntl ";

/// Whole names: libzip.so.4 is another library.
constexpr std::string_view jdk_libraries = " libzip.so libjimage.so libverify.so libmanagement.so libextnet.so"
                                           " libsunec.so libjsvml.so libsimdsort.so libawt.so libinstrument.so ";

bool is_in(std::string_view list, std::string_view word) {
    if (word.empty() || word.find(' ') != word.npos) return false;
    for (std::size_t at = list.find(word); at != list.npos; at = list.find(word, at + 1))
        if (list[at - 1] == ' ' && list[at + word.size()] == ' ') return true;
    return false;
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
    return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_runtime_library(std::string_view name) {
    return starts_with_any(name,
                           {"libc.",  "libc-",    "libm.",     "libm-",      "libmvec",     "ld-",         "libpthread",
                            "librt.", "libdl.",   "libstdc++", "libc++",     "libgcc_s",    "libgfortran", "libgomp",
                            "libomp", "libiomp",  "libtbb",    "libatomic",  "libjemalloc", "libtcmalloc", "libstd-",
                            "libmpi", "libopen-", "libpmi",    "mca_",       "libmca_",     "libuc",       "libfabric",
                            "libpsm", "libevent", "libhwloc",  "linux-vdso", "[vdso]"}) ||
           starts_with_any(name, {"libjvm.", "libjli.", "libjava.", "libnio.", "libnet.", "libnode.", "libcoreclr.",
                                  "libclrjit."}) ||
           is_in(jdk_libraries, name);
}

/// `write` for `__GI___libc_write`.
std::string_view without_decoration(std::string_view name) {
    for (const std::string_view prefix : {"__GI_", "__", "libc_"})
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    return name;
}

bool is_runtime_name(std::string_view name) {
    return starts_with_any(name, {"__",          "_IO_",    "_int_",    "_dl_",         "_start",         "std::",
                                  "core::",      "alloc::", "<std::",   "<core::",      "<alloc::",       "runtime.",
                                  "syscall.",    "sync.",   "pthread_", "sem_",         "runtime/",       "internal/",
                                  "os.(*File).", "gomp_",   "GOMP_",    "operator new", "operator delete"}) ||
           is_in(transfer_calls, name) || is_in(storage_calls, name) || is_in(poll_calls, name) ||
           is_in(listening_calls, name) || is_in(c_library, name);
}

bool names_lock(std::string_view name) {
    for (std::size_t at = name.find("lock"); at != name.npos; at = name.find("lock", at + 1))
        if (at == 0 || (name[at - 1] != 'b' && name[at - 1] != 'c')) return true;
    return name.find("mutex") != name.npos || name.starts_with("objectmonitor::enter") ||
           name.find("critical") != name.npos;
}

/// `name` is in lower case.
WaitReason wait_reason_of(std::string_view name) {
    const auto holds = [&](std::string_view part) { return name.find(part) != name.npos; };
    if (holds("mpi_init") || holds("mpi_finalize")) return WaitReason::start_up;
    if (holds("barrier") || starts_with_any(name, {"mpi_", "pmpi_", "ompi_", "opal_"})) return WaitReason::barrier;
    if (is_in(listening_calls, name)) return WaitReason::listen;
    if (is_in(poll_calls, name)) return WaitReason::poll;
    if (is_in(storage_calls, name)) return WaitReason::storage;
    if (is_in(transfer_calls, name)) return WaitReason::transfer;
    if (holds("cond") || holds("join")) return WaitReason::condition;
    return names_lock(name) || is_in(" fcntl fcntl64 ", name) ? WaitReason::lock : WaitReason::other;
}

/// Such as `app.py` or `<string>`.
bool is_python_file(std::string_view name) { return name.ends_with(".py") || name.starts_with('<'); }

/// A package in a virtual environment is installed too.
bool is_installed_python(std::string_view file) {
    return file.find("/lib/python") != file.npos || file.starts_with("<frozen");
}

CodeKind kind_of_library(const CodeName& name) {
    // A script in /usr/local/bin is somebody's program.
    if (is_python_file(name.library))
        return {Form::python, is_installed_python(name.file) ? Owner::library : Owner::user};
    if (is_runtime_library(name.library)) return {Form::native, Owner::runtime};
    const bool installed = is_installed_python(name.file) || starts_with_any(name.file, {"/usr/", "/lib/", "/lib64/"});
    return {Form::native, installed ? Owner::library : Owner::user};
}

Form form_of(std::string_view function) {
    if (function.find("+0x") != function.npos) return Form::unnamed;
    return is_stand_in(function) || function.starts_with(".plt") ? Form::stand_in : Form::native;
}

} // namespace

CodeKind code_kind_of(const CodeName& name) {
    CodeKind kind = name.library.empty() ? CodeKind{} : kind_of_library(name);
    if (name.function.empty() || kind.form == Form::python) return kind;
    kind.form = form_of(name.function);
    if (!kind.has_name()) return kind;

    if (is_runtime_name(name.function)) kind.owner = Owner::runtime;
    kind.is_entry = name.library.empty() && (name.function == "main" || name.function == "_start");
    const std::string plain = lower_case(without_decoration(name.function));
    kind.wait = wait_reason_of(plain);
    kind.transfers = is_in(transfer_calls, plain);
    // MPI's functions also go by their profiling aliases.
    if (name.function.starts_with("PMPI_")) kind.alias_prefix = 1;
    return kind;
}

} // namespace pleat

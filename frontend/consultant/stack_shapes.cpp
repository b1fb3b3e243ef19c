#include "frontend/consultant/stack_shapes.hpp"

#include "common/text.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

using Call = StackShape::Call;

constexpr std::size_t most_shapes = 100'000;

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

bool is_in(std::string_view list, std::string_view word) { return list.find(fmt::format(" {} ", word)) != list.npos; }

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
    return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_runtime_library(std::string_view name) {
    return starts_with_any(name,
                           {"libc.",  "libc-",    "libm.",     "libm-",      "libmvec",     "ld-",         "libpthread",
                            "librt.", "libdl.",   "libstdc++", "libc++",     "libgcc_s",    "libgfortran", "libgomp",
                            "libomp", "libiomp",  "libtbb",    "libatomic",  "libjemalloc", "libtcmalloc", "libstd-",
                            "libmpi", "libopen-", "libpmi",    "mca_",       "libmca_",     "libuc",       "libfabric",
                            "libpsm", "libevent", "libhwloc",  "linux-vdso", "[vdso]"});
}

/// `write` for `__GI___libc_write`.
std::string_view without_decoration(std::string_view name) {
    for (const std::string_view prefix : {"__GI_", "__", "libc_"})
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    return name;
}

bool is_runtime_name(std::string_view name) {
    return starts_with_any(name,
                           {"__",       "_IO_",   "_int_",   "_dl_",     "_start",       "std::",          "core::",
                            "alloc::",  "<std::", "<core::", "<alloc::", "runtime.",     "syscall.",       "sync.",
                            "pthread_", "sem_",   "gomp_",   "GOMP_",    "operator new", "operator delete"}) ||
           is_in(transfer_calls, name) || is_in(storage_calls, name) || is_in(poll_calls, name) ||
           is_in(listening_calls, name) || is_in(c_library, name);
}

bool names_lock(std::string_view name) {
    for (std::size_t at = name.find("lock"); at != name.npos; at = name.find("lock", at + 1))
        if (at == 0 || (name[at - 1] != 'b' && name[at - 1] != 'c')) return true;
    return name.find("mutex") != name.npos || name.find("critical") != name.npos;
}

/// `names` runs from the innermost of the user's procedures inwards.
Call call_of(const std::vector<std::string>& names) {
    const auto any = [&](auto test) { return std::any_of(names.begin(), names.end(), test); };
    const auto any_in = [&](std::string_view list) { return any([&](auto& name) { return is_in(list, name); }); };
    const auto any_with = [&](const char* part) {
        return any([&](auto& name) { return name.find(part) != name.npos; });
    };
    if (any_with("mpi_init") || any_with("mpi_finalize")) return Call::start_up;
    if (any_with("barrier") || any([](auto& name) {
            return starts_with_any(name, {"mpi_", "pmpi_", "ompi_", "opal_"});
        }))
        return Call::barrier;
    if (any_in(listening_calls)) return Call::listen;
    if (any_in(poll_calls)) return Call::poll;
    if (any_in(storage_calls)) return Call::storage;
    if (any_in(transfer_calls)) return Call::transfer;
    if (any_with("cond") || any_with("join")) return Call::other;
    return any(names_lock) || any_in(" fcntl fcntl64 ") ? Call::lock : Call::other;
}

} // namespace

bool is_named_procedure(std::string_view name) {
    return name.find("+0x") == name.npos && !name.starts_with(".plt") &&
           !(name.starts_with('(') && name.ends_with(')'));
}

std::optional<NodeId> callee_within(const StackShape& shape, NodeId procedure) {
    const auto frame = std::find(shape.own.begin(), shape.own.end(), procedure);
    if (frame == shape.own.end()) return std::nullopt;
    return frame == shape.own.begin() ? shape.library_call : frame[-1];
}

const StackShape& StackShapes::operator[](CallId call) {
    const auto known = shapes_.find(call);
    return known != shapes_.end() ? known->second : shapes_[call] = shape_of(call);
}

void StackShapes::trim() {
    if (shapes_.size() > most_shapes) shapes_.clear();
}

bool StackShapes::is_installed(const std::string& library) const {
    const auto module = store_.modules.lower_bound({library});
    return module != store_.modules.end() && module->name == library &&
           starts_with_any(module->file, {"/usr/", "/lib/", "/lib64/"});
}

StackShapes::Origin StackShapes::origin_of(NodeId procedure) {
    if (const auto known = origins_.find(procedure); known != origins_.end()) return known->second;
    const Node& node = store_.resources[procedure];
    const std::string& library = store_.resources[node.parent].name;
    const bool in_program = node.parent == root::procedure;
    Origin origin = Origin::program;
    if (!in_program && (is_runtime_library(library) || !is_named_procedure(node.name) || is_runtime_name(node.name)))
        origin = Origin::runtime;
    else if (!in_program)
        origin = is_installed(library) ? Origin::installed : Origin::program;
    else if (node.name == "_start" || (!is_named_procedure(node.name) && node.name.find("+0x") == std::string::npos))
        origin = Origin::runtime;
    else if (!is_named_procedure(node.name))
        origin = Origin::nameless_program;
    else if (is_runtime_name(node.name))
        origin = Origin::runtime_in_program;
    else if (node.name == "main")
        origin = Origin::launcher;
    return origins_[procedure] = origin;
}

StackShape StackShapes::shape_of(CallId call) {
    const std::vector<NodeId> frames = store_.stacks.frames(call);
    // A program that is only a `main`, or is stripped, keeps its real procedures in an installed library.
    Origin best = Origin::runtime_in_program;
    for (const NodeId frame : frames) best = std::min(best, origin_of(frame));
    const Origin worst = best == Origin::program ? Origin::launcher : std::max(best, Origin::installed);

    StackShape shape;
    auto inside = frames.begin();
    for (auto frame = frames.begin(); frame != frames.end(); ++frame) {
        if (origin_of(*frame) > worst) continue;
        shape.own.push_back(*frame);
        inside = frame + 1;
    }
    std::reverse(shape.own.begin(), shape.own.end());

    shape.in_own_code = !shape.own.empty() && inside == frames.end();

    std::vector<std::string> names;
    if (!shape.own.empty()) names.push_back(lower_case(store_.resources[shape.own.front()].name));
    for (; inside != frames.end(); ++inside) {
        const std::string& name = store_.resources[*inside].name;
        if (!is_named_procedure(name)) continue;
        if (!shape.library_call) shape.library_call = *inside;
        shape.transfers |= is_in(transfer_calls, names.emplace_back(lower_case(without_decoration(name))));
    }
    shape.call = call_of(names);
    return shape;
}

} // namespace pleat

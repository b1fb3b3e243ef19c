#include "frontend/store/stack_shapes.hpp"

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

/// Every thread starts in the runtime. This leaves those frames out.
std::span<const NodeId> past_runtime(const Resources& resources, std::span<const NodeId> frames) {
    const auto first = std::find_if_not(frames.begin(), frames.end(), [&](NodeId frame) {
        return is_runtime_library(resources[resources[frame].parent].name);
    });
    return {first, frames.end()};
}

/// `name` is in lower case.
Call call_of(std::string_view name) {
    const auto holds = [&](std::string_view part) { return name.find(part) != name.npos; };
    if (holds("mpi_init") || holds("mpi_finalize")) return Call::start_up;
    if (holds("barrier") || starts_with_any(name, {"mpi_", "pmpi_", "ompi_", "opal_"})) return Call::barrier;
    if (is_in(listening_calls, name)) return Call::listen;
    if (is_in(poll_calls, name)) return Call::poll;
    if (is_in(storage_calls, name)) return Call::storage;
    if (is_in(transfer_calls, name)) return Call::transfer;
    if (holds("cond") || holds("join")) return Call::condition;
    return names_lock(name) || is_in(" fcntl fcntl64 ", name) ? Call::lock : Call::other;
}

} // namespace

bool is_address(std::string_view name) { return name.find("+0x") != name.npos; }

bool is_named_procedure(std::string_view name) {
    return !is_address(name) && !name.starts_with(".plt") && !(name.starts_with('(') && name.ends_with(')'));
}

bool is_python_file(std::string_view name) { return name.ends_with(".py") || name.starts_with('<'); }

bool is_python_function(const Resources& resources, NodeId procedure) {
    return procedure != root::procedure && is_python_file(resources[resources[procedure].parent].name);
}

bool can_be_probed(const Resources& resources, NodeId procedure) {
    return procedure != root::procedure && !resources[procedure].library &&
           is_named_procedure(resources[procedure].name) && !is_python_function(resources, procedure);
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
    const auto module = store_.modules().lower_bound({library});
    if (module == store_.modules().end() || module->name != library) return false;
    const std::string& file = module->file;
    // A script in /usr/local/bin is somebody's program, and a package in a virtual environment is not.
    if (file.find("/lib/python") != file.npos || file.starts_with("<frozen")) return true;
    return !is_python_file(library) && starts_with_any(file, {"/usr/", "/lib/", "/lib64/"});
}

StackShapes::Origin StackShapes::origin_of(NodeId procedure) const {
    const Node& node = store_.resources[procedure];
    if (node.parent != root::procedure) {
        const std::string& library = store_.resources[node.parent].name;
        if (is_python_file(library)) return is_installed(library) ? Origin::installed_script : Origin::program;
        if (is_runtime_library(library) || !is_named_procedure(node.name) || is_runtime_name(node.name))
            return Origin::runtime;
        return is_installed(library) ? Origin::installed : Origin::program;
    }
    if (is_address(node.name)) return Origin::nameless_program;
    if (node.name == "_start" || !is_named_procedure(node.name)) return Origin::runtime;
    if (is_runtime_name(node.name)) return Origin::runtime_in_program;
    return node.name == "main" ? Origin::launcher : Origin::program;
}

const StackShapes::Traits& StackShapes::traits_of(NodeId procedure) {
    const auto [known, added] = traits_.try_emplace(procedure);
    Traits& traits = known->second;
    if (!added) return traits;
    const std::string& name = store_.resources[procedure].name;
    traits.origin = origin_of(procedure);
    traits.named = is_named_procedure(name);
    traits.python = is_python_function(store_.resources, procedure);
    if (traits.python || !traits.named) return traits;
    const std::string plain = lower_case(without_decoration(name));
    traits.call = call_of(plain);
    traits.transfers = is_in(transfer_calls, plain);
    return traits;
}

/// Of a stack with Python functions, drops the interpreter's frames and all that led to the first function. Returns
/// the last procedure of another module that the interpreter has called.
std::optional<NodeId> StackShapes::remove_interpreter(std::vector<NodeId>& frames) {
    const auto is_python = [&](NodeId frame) { return traits_of(frame).python; };
    const auto first = std::find_if(frames.begin(), frames.end(), is_python);
    const auto evaluator = std::find_if_not(first, frames.end(), is_python);
    if (evaluator == frames.end()) return std::nullopt;
    const auto in_interpreter = [&, interpreter = store_.resources[*evaluator].parent](NodeId frame) {
        return store_.resources[frame].parent == interpreter;
    };
    const auto last = std::find_if(frames.rbegin(), frames.rend(), in_interpreter);
    const std::optional<NodeId> called = last == frames.rbegin() ? std::nullopt : std::optional(last[-1]);
    frames.erase(frames.begin(), first);
    std::erase_if(frames, in_interpreter);
    return called;
}

StackShape StackShapes::shape_of(CallId call) {
    std::vector<NodeId> frames = store_.stacks.frames(call);
    StackShape shape;
    shape.is_cut = !frames.empty() && store_.resources[frames.back()].name == CallTree::cut_name;
    if (shape.is_cut) frames.pop_back();
    shape.passes_executable = std::ranges::any_of(frames, [&](NodeId frame) {
        const Node& node = store_.resources[frame];
        return node.parent == root::procedure && !node.name.starts_with('(');
    });
    const std::optional<NodeId> called_by_python = remove_interpreter(frames);

    // A program that is only a `main`, or is stripped, keeps its real procedures in an installed library.
    Origin best = Origin::runtime_in_program;
    for (const NodeId frame : frames) best = std::min(best, traits_of(frame).origin);
    const auto is_own = [&](NodeId frame) {
        const Origin origin = traits_of(frame).origin;
        return origin == best || origin == Origin::launcher ||
               (best == Origin::launcher && origin == Origin::installed);
    };

    std::copy_if(frames.rbegin(), frames.rend(), std::back_inserter(shape.own), is_own);
    const std::span<const NodeId> inside =
        shape.own.empty() ? past_runtime(store_.resources, frames)
                          : std::span(std::find_if(frames.rbegin(), frames.rend(), is_own).base(), frames.end());
    shape.in_own_code = !shape.own.empty() && inside.empty() && !shape.is_cut;
    if (!shape.own.empty()) shape.call = traits_of(shape.own.front()).call;
    for (const NodeId frame : inside) {
        const Traits& traits = traits_of(frame);
        const NodeId library = store_.resources[frame].parent;
        if (!shape.library && library != root::procedure) shape.library = library;
        if (!shape.library_call && traits.named) shape.library_call = frame;
        shape.call = std::max(shape.call, traits.call);
        shape.transfers |= traits.transfers;
    }
    // The locks that scripts make are semaphores. Only the interpreter's own is a condition variable.
    if (called_by_python && traits_of(*called_by_python).call == Call::condition) shape.call = Call::interpreter_lock;
    return shape;
}

} // namespace pleat

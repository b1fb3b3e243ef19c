#include "frontend/store/stack_shapes.hpp"

#include "common/model/not_sampled.hpp"

#include <algorithm>

namespace pleat {
namespace {

using Form = CodeKind::Form;
using Owner = CodeKind::Owner;

constexpr std::size_t most_shapes = 100'000;

/// From the most to the least likely to be what the user thinks of as the program.
enum class Origin : std::uint8_t {
    user,
    installed_script,
    main_function,
    installed_library,
    stripped_executable,
    runtime_in_executable,
    runtime
};

Origin origin_of(const Node& frame) {
    const CodeKind& kind = frame.code;
    if (kind.is_runtime_function()) {
        if (kind.owner == Owner::runtime) return Origin::runtime;
        return kind.owner == Owner::user ? Origin::user : Origin::installed_script;
    }
    if (frame.parent != root::procedure) {
        if (kind.owner == Owner::runtime || !kind.has_name()) return Origin::runtime;
        return kind.owner == Owner::user ? Origin::user : Origin::installed_library;
    }
    if (kind.form == Form::unnamed) return Origin::stripped_executable;
    if (kind.form == Form::stand_in) return Origin::runtime;
    if (kind.owner == Owner::runtime) return kind.is_entry ? Origin::runtime : Origin::runtime_in_executable;
    return kind.is_entry ? Origin::main_function : Origin::user;
}

/// A stack without the functions that are inlined into machine code, the outermost first. Where a runtime's procedure
/// holds the user's code, as one of C++'s or Rust's holds a thread's, the first of the user's stays.
std::vector<NodeId> procedures_with_code(const Store& store, CallId call) {
    std::vector<NodeId> frames;
    NodeId users = root::procedure;
    for (; call != no_call; call = store.stacks[call].parent) {
        const NodeId procedure = store.stacks[call].procedure;
        const CodeKind& kind = store.resources[procedure].code;
        if (store.stacks[call].inlined && !kind.is_runtime_function()) {
            if (kind.owner != Owner::runtime) users = procedure;
            continue;
        }
        if (users != root::procedure && kind.owner == Owner::runtime) frames.push_back(users);
        users = root::procedure;
        frames.push_back(procedure);
    }
    std::ranges::reverse(frames);
    return frames;
}

/// Every thread starts in a runtime's library. This leaves those frames out.
std::span<const NodeId> past_runtime(const Resources& resources, std::span<const NodeId> frames) {
    const auto first = std::find_if_not(frames.begin(), frames.end(), [&](NodeId frame) {
        return resources[resources[frame].parent].code.owner == Owner::runtime;
    });
    return {first, frames.end()};
}

/// Of a stack with interpreted functions, drops the interpreter's frames and all that led to the first function.
/// Returns the last procedure of another module that the interpreter has called.
std::optional<NodeId> remove_interpreter(const Resources& resources, std::vector<NodeId>& frames) {
    const auto is_interpreted = [&](NodeId frame) { return is_python(resources, frame); };
    const auto first = std::find_if(frames.begin(), frames.end(), is_interpreted);
    const auto evaluator = std::find_if_not(first, frames.end(), is_interpreted);
    if (evaluator == frames.end()) return std::nullopt;
    const auto in_interpreter = [&, interpreter = resources[*evaluator].parent](NodeId frame) {
        return resources[frame].parent == interpreter;
    };
    const auto last = std::find_if(frames.rbegin(), frames.rend(), in_interpreter);
    const std::optional<NodeId> called = last == frames.rbegin() ? std::nullopt : std::optional(last[-1]);
    frames.erase(frames.begin(), first);
    std::erase_if(frames, in_interpreter);
    return called;
}

/// Of a stack with the user's or a package's JIT-compiled functions, drops the native frames that led to the first:
/// those are the virtual machine's. Returns the module that has called it, whose later frames are the machine's too.
std::optional<NodeId> remove_virtual_machine(const Resources& resources, std::vector<NodeId>& frames) {
    const auto first = std::ranges::find_if(frames, [&](NodeId frame) {
        const CodeKind& kind = resources[frame].code;
        return kind.is_runtime_function() && kind.owner != Owner::runtime;
    });
    if (first == frames.end() || is_python(resources, *first)) return std::nullopt;
    const auto caller = std::find_if(std::make_reverse_iterator(first), frames.rend(), [&](NodeId frame) {
        const CodeKind& kind = resources[frame].code;
        return !kind.is_runtime_function() && kind.form != Form::stand_in;
    });
    const auto machine = caller == frames.rend() ? std::nullopt : std::optional(resources[*caller].parent);
    frames.erase(frames.begin(), first);
    return machine;
}

/// A JVM makes its locks and sleeps of the C library's condition variables too. Its own outermost frame that waits
/// tells which this is.
WaitReason wait_in_jvm(const Resources& resources, std::span<const NodeId> frames, std::optional<NodeId> machine) {
    for (const NodeId frame : frames) {
        const Node& node = resources[frame];
        if ((node.code.form == Form::java || node.parent == machine) && node.code.wait != WaitReason::other)
            return node.code.wait;
    }
    return WaitReason::other;
}

} // namespace

bool has_python(const Store& store) {
    return std::ranges::any_of(store.modules(),
                               [&](const ModuleRecord& module) { return code_of(store, module).form == Form::python; });
}

CodeKind code_of(const Store& store, const ModuleRecord& module) {
    const auto node = store.resources.find(root::procedure, {module.name});
    return !module.executable && node ? store.resources[*node].code : CodeKind{};
}

std::string frame_name(const Resources& resources, NodeId procedure) {
    const Node& node = resources[procedure];
    const bool is_method = node.code.form == Form::java && node.parent != root::procedure;
    return is_method ? resources[node.parent].name + "." + node.name : node.name;
}

bool can_be_probed(const Resources& resources, NodeId procedure) {
    const Node& node = resources[procedure];
    return procedure != root::procedure && !node.library && node.code.has_name() && !node.code.is_only_sampled();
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

StackShape StackShapes::shape_of(CallId call) const {
    const Resources& resources = store_.resources;
    std::vector<NodeId> frames = procedures_with_code(store_, call);
    StackShape shape;
    shape.is_cut = !frames.empty() && resources[frames.back()].name == more_calls;
    if (shape.is_cut) frames.pop_back();
    shape.passes_executable = std::ranges::any_of(frames, [&](NodeId frame) {
        return resources[frame].parent == root::procedure && resources[frame].code.form != Form::stand_in;
    });
    const std::optional<NodeId> called_by_interpreter = remove_interpreter(resources, frames);
    const std::optional<NodeId> virtual_machine = remove_virtual_machine(resources, frames);
    const auto origin_here = [&](NodeId frame) {
        return resources[frame].parent == virtual_machine ? Origin::runtime : origin_of(resources[frame]);
    };

    // A program that is only a `main`, or is stripped, keeps its real procedures in an installed library.
    Origin best = Origin::runtime_in_executable;
    for (const NodeId frame : frames) best = std::min(best, origin_here(frame));
    const auto is_own = [&](NodeId frame) {
        const Origin origin = origin_here(frame);
        return origin == best || origin == Origin::main_function ||
               (best == Origin::main_function && origin == Origin::installed_library);
    };

    std::copy_if(frames.rbegin(), frames.rend(), std::back_inserter(shape.own), is_own);
    const std::span<const NodeId> inside =
        shape.own.empty() ? past_runtime(resources, frames)
                          : std::span(std::find_if(frames.rbegin(), frames.rend(), is_own).base(), frames.end());
    shape.in_own_code = !shape.own.empty() && inside.empty() && !shape.is_cut;
    if (!shape.own.empty()) shape.wait = resources[shape.own.front()].code.wait;
    for (const NodeId frame : inside) {
        const Node& node = resources[frame];
        if (!shape.library && node.parent != root::procedure) shape.library = node.parent;
        if (!shape.library_call && node.code.has_name()) shape.library_call = frame;
        shape.wait = std::max(shape.wait, node.code.wait);
        shape.transfers |= node.code.transfers;
    }
    if (shape.wait == WaitReason::condition && !shape.own.empty() &&
        resources[shape.own.front()].code.form == Form::java)
        shape.wait = wait_in_jvm(resources, inside, virtual_machine);
    // The locks that scripts make are semaphores. Only the interpreter's own is a condition variable.
    if (called_by_interpreter && resources[*called_by_interpreter].code.wait == WaitReason::condition)
        shape.wait = WaitReason::interpreter_lock;
    return shape;
}

} // namespace pleat

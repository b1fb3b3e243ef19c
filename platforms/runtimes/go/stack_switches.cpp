#include "platforms/runtimes/go/stack_switches.hpp"

#include <algorithm>

namespace pleat::go {
namespace {

constexpr Address word = sizeof(Address);
/// asmcgocall's frame on the system stack, at its largest in any release.
constexpr Address cgo_frame = 64;
constexpr Address largest_caller_frame = 16 << 10;

bool is_return_from_frame(const SwitchedFrame& switched, std::optional<Address> value) {
    return value && switched.called_before(*value) == switched.loaded.bias + switched.frame.function.address;
}

/// The goroutine's stack can move while C calls back. So asmcgocall notes its depth there, and then the goroutine,
/// whose second word is the top of that stack.
std::optional<Address> by_noted_depth(const SwitchedFrame& switched) {
    for (Address slot = switched.sp; slot < switched.sp + cgo_frame; slot += word) {
        const auto depth = switched.word_at(slot), goroutine = switched.word_at(slot + word);
        const auto top = depth && goroutine && *depth < *goroutine ? switched.word_at(*goroutine + word) : std::nullopt;
        if (!top) continue;
        const Address return_slot = *top - *depth + switched.frame.size;
        if (is_return_from_frame(switched, switched.word_at(return_slot))) return return_slot + word;
    }
    return std::nullopt;
}

/// Before Go 1.21 systemstack has no frame, and leaves the frame pointer at its caller's. Its return address is the
/// word below that from which the caller's frame size leads there.
std::optional<Address> below_callers_frame(const SwitchedFrame& switched, Address frame_pointer) {
    const LoadedModule& loaded = switched.loaded;
    for (Address size = word; size <= largest_caller_frame; size += word) {
        const auto value = switched.word_at(frame_pointer - size);
        if (!value) break;
        if (*value < loaded.begin || *value >= loaded.end || !is_return_from_frame(switched, value)) continue;
        const auto caller = loaded.module->runtime_table()->frame_at(*value - 1 - loaded.bias);
        if (!caller || caller->size != size) continue;
        // The word may be left over from another function.
        const auto called = switched.called_before(switched.word_at(frame_pointer + word).value_or(0));
        if (!called || called == loaded.bias + caller->function.address) return frame_pointer - size + word;
    }
    return std::nullopt;
}

} // namespace

std::optional<Address> end_on_goroutine(const SwitchedFrame& switched) {
    const std::string_view name = switched.frame.function.name;
    if (name == "runtime.asmcgocall") return by_noted_depth(switched);
    if (name == "runtime.systemstack" && switched.frame.size == 0 && switched.frame_pointer)
        return below_callers_frame(switched, *switched.frame_pointer);
    return std::nullopt;
}

bool Goroutines::find() {
    return std::ranges::any_of(host_.modules(), [](const LoadedModule& one) { return one.module->runtime_table(); });
}

} // namespace pleat::go

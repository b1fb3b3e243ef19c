#include "platforms/runtimes/hotspot/frames.hpp"

#include "common/error.hpp"

namespace pleat::hotspot {
namespace {

constexpr Nanos longest_trust = 100 * millisecond;
/// By then a JVM that has been loaded has filled its tables, whether or not any generated code has been seen.
constexpr Nanos time_to_start = 2 * second;
/// The C library's clone and start_thread, and the procedure that a thread begins with.
constexpr std::size_t frames_of_start = 3;

} // namespace

bool Frames::find() {
    for (const LoadedModule& loaded : host_.modules()) {
        const std::string& name = loaded.module->name();
        if (name == "libjli.so") launcher_ = loaded;
        if (name != "libjvm.so" || !loaded.symbol("gHotSpotVMStructs")) continue;
        library_ = loaded;
        adopt([this](std::string_view symbol) { return library_.symbol(symbol); });
    }
    return library_.module != nullptr;
}

void Frames::adopt(FindSymbol symbol) {
    symbol_ = std::move(symbol);
    found_at_ = now();
}

void Frames::read_layout() {
    const VmStructs structs(memory_, symbol_);
    // A library that is only loaded has no version yet.
    const Field version = structs.find({"Abstract_VM_Version::_vm_major_version"});
    next_try_ = now() + retry_delay_;
    retry_delay_ *= 2;
    if (version ? read_field(memory_, version) == 0 : now() < found_at_ + time_to_start) return;
    symbol_ = nullptr;
    try {
        layout_.emplace(structs, memory_);
        steps_.emplace(host_, *layout_);
    } catch (const Error& error) {
        host_.notice(fmt::format(
            "a JVM's methods have no names, since {}; pleat reads HotSpot {} to {}. Start it with "
            "-XX:+PreserveFramePointer, and have it write a perf map: jcmd PID Compiler.perfmap, or before Java 16 an "
            "agent such as perf-map-agent",
            error.what(), oldest_version, newest_version));
    }
}

bool Frames::prepare() {
    if (symbol_ && now() >= next_try_) read_layout();
    if (!steps_ || is_in_stack_) return steps_.has_value();
    is_in_stack_ = true;
    if (collected_heap_ == 0) collected_heap_ = read_field(memory_, layout_->collected_heap);
    const std::uint64_t collections = read_field(memory_, layout_->total_collections, collected_heap_);
    if (collections != collections_ || now() >= trusted_until_) {
        steps_->distrust();
        collections_ = collections;
        trusted_until_ = now() + longest_trust;
    }
    return true;
}

std::optional<FrameRule> Frames::frame_rule(const GeneratedFrame& frame) {
    if (!prepare()) return std::nullopt;
    const std::optional<FrameRule> rule = steps_->step(frame, calls_);
    if (rule) walked_.push_back({frame.position, calls_.size()});
    return rule;
}

bool Frames::is_return_address(Address pc) { return prepare() && steps_->is_return_address(pc); }

void Frames::read(const NativeStack& stack, std::vector<RuntimeFrame>& frames) {
    auto next = walked_.begin();
    std::size_t call = 0;
    for (std::size_t depth = 0; depth < stack.positions.size() && next != walked_.end(); ++depth) {
        if (stack.positions[depth] != next->position) continue;
        for (; call < next->calls_end; ++call)
            frames.push_back({calls_[call].procedure, depth, calls_[call].line, call + 1 < next->calls_end});
        ++next;
    }
    if (symbol_ && now() > found_at_ + time_to_start) prepare();
    purpose_ = purpose_of(stack);
    walked_.clear();
    calls_.clear();
    is_in_stack_ = false;
    tell_of_approximation();
}

bool Frames::is_started_by_jvm(std::span<const Address> positions) const {
    const auto lies_in = [](const LoadedModule& loaded) {
        return [&](Address position) { return loaded.begin <= position && position < loaded.end; };
    };
    return std::ranges::any_of(positions.last(std::min(positions.size(), frames_of_start)), lies_in(library_)) ||
           std::ranges::any_of(positions, lies_in(launcher_));
}

Purpose Frames::purpose_of(const NativeStack& stack) const {
    const auto users = std::ranges::find(calls_, false, &Call::is_runtimes);
    if (users != calls_.end()) return users == calls_.begin() ? Purpose::other : users[-1].purpose;
    // The JVM's own threads, and the JDK's between two tasks, hold up none of the user's code.
    const bool has_all_frames = stack.complete && (steps_ || symbol_);
    return has_all_frames && is_started_by_jvm(stack.positions) ? Purpose::parking : Purpose::other;
}

void Frames::tell_of_approximation() {
    if (has_checked_precision_ || !steps_ || !steps_->has_approximated()) return;
    has_checked_precision_ = true;
    if (flag_value(*layout_, memory_, "DebugNonSafepoints") != true)
        host_.notice("in compiled Java code, the innermost line and inlined method are those of the next call or "
                     "safepoint; java -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints tells them better");
}

} // namespace pleat::hotspot

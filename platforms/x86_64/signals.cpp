#include "platforms/arch/signals.hpp"

#include "platforms/x86_64/snippet.hpp"

#include <sys/ucontext.h>

namespace pleat::arch {

std::vector<SignalFrame> find_signal_frames(Address start, std::span<const std::uint64_t> words) {
    // The selectors that the kernel saves in each: ss, 0, 0, cs.
    constexpr std::uint64_t saved_selectors = 0x002b'0000'0000'0033;
    std::vector<SignalFrame> frames;
    for (std::size_t i = REG_CSGSFS; i < words.size(); ++i) {
        if (words[i] != saved_selectors) continue;
        const std::size_t first = i - REG_CSGSFS;
        frames.push_back({start + (first + REG_RIP) * sizeof(Address), words[first + REG_RIP], words[first + REG_RSP]});
    }
    return frames;
}

Address handler_frame_end(Address pc_saved_at) {
    return pc_saved_at - offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
}

const Code& fallback_handler_code() { return x86::snippet("fallback_handler"); }
const Code& signal_return_code() { return x86::snippet("return_from_signal"); }

} // namespace pleat::arch

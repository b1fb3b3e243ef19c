#include "platforms/x86_64/snippet.hpp"

#include "platforms/x86_64/probe_frame.h"

#include <cstring>
#include <unordered_map>

extern "C" const char pleat_snippets[];

namespace pleat::x86 {
namespace {

std::uint32_t word_at(const char* bytes) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
}

std::unordered_map<std::string_view, Code> all_snippets() {
    std::unordered_map<std::string_view, Code> all;
    for (const char* at = pleat_snippets; *at != '\0';) {
        const std::string_view name = at;
        const char* const size = at + name.size() + 1;
        const char* const code = size + sizeof(std::uint32_t);
        at = code + word_at(size);
        all.try_emplace(name, code, at);
    }
    return all;
}

} // namespace

const Code& snippet(std::string_view name) {
    static const auto all = all_snippets();
    return all.at(name);
}

Code snippet(std::string_view name, Cell cell) {
    const Code upper_half = little_endian(std::uint16_t{CELL >> 16});
    Code code = snippet(name);
    for (std::size_t at = 2; (at = code.find(upper_half, at)) != code.npos; at += upper_half.size())
        code.replace(at - 2, sizeof cell, little_endian(word_at(&code[at - 2]) - CELL + cell));
    return code;
}

} // namespace pleat::x86

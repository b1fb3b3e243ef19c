#include "platforms/runtimes/jit/code_map.hpp"

#include <algorithm>

namespace pleat::jit {
namespace {

/// With the heap's and the map's own share.
std::size_t bytes_of(const Code& code) {
    constexpr std::size_t overhead = 128;
    std::size_t bytes = overhead + sizeof code + code.name.size() + code.lines.size() * sizeof(Code::Line);
    for (const std::string& file : code.files) bytes += sizeof(std::string) + file.size();
    return bytes;
}

} // namespace

std::uint32_t Code::line_at(std::uint64_t offset, const std::string& file) const {
    const auto next = std::ranges::upper_bound(lines, offset, std::less<std::uint64_t>(), &Line::offset);
    if (next == lines.begin()) return 0;
    const std::string& its_file = files[next[-1].file];
    return !its_file.empty() && file.ends_with(its_file) ? next[-1].number : 0;
}

std::optional<CodeMap::Found> CodeMap::at(Address address) const {
    const auto next = pieces_.upper_bound(address);
    if (next == pieces_.begin() || std::prev(next)->second.end <= address) return std::nullopt;
    return std::prev(next)->second.whole;
}

bool CodeMap::put(Address begin, Piece piece) {
    const std::size_t bytes = bytes_of(*piece.whole.code);
    if (bytes > room_) return false;
    room_ -= bytes;
    pieces_.emplace(begin, std::move(piece));
    return true;
}

void CodeMap::clear(Address begin, Address end) {
    auto next = pieces_.upper_bound(begin);
    if (next != pieces_.begin() && std::prev(next)->second.end > begin) --next;
    if (next != pieces_.end() && next->first < begin && next->second.end >= end) {
        const Piece rest = next->second;
        next->second.end = begin;
        if (rest.end > end) put(end, rest);
        return;
    }
    // The second of two stubs side by side starts where the rest of their block does.
    if (next != pieces_.end() && next->first == begin && next->second.whole.begin < begin && next->second.end > end) {
        auto rest = pieces_.extract(next);
        rest.key() = end;
        pieces_.insert(std::move(rest));
        return;
    }
    while (next != pieces_.end() && next->first < end) {
        room_ += bytes_of(*next->second.whole.code);
        next = pieces_.erase(next);
    }
}

bool CodeMap::add(Entry entry) {
    const Address end = entry.begin + entry.size;
    if (end <= entry.begin) return true;
    std::shared_ptr<const Code> code;
    if (entry.moved_from == 0) {
        code = std::make_shared<const Code>(std::move(entry.code));
    } else if (const auto old = pieces_.find(entry.moved_from); old != pieces_.end()) {
        code = old->second.whole.code;
        room_ += bytes_of(*code);
        pieces_.erase(old);
    }
    clear(entry.begin, end);
    return !code || put(entry.begin, {end, {entry.begin, std::move(code)}});
}

} // namespace pleat::jit

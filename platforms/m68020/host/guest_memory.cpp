#include "platforms/m68020/host/guest_memory.hpp"

#include "common/error.hpp"

#include <climits>
#include <elf.h>

namespace pleat::m68020 {
namespace {

constexpr u32 page = 4096;
constexpr u32 largest_stack = 8 << 20;
constexpr u32 least_room = 256 << 10;

std::uint64_t whole_pages(std::uint64_t size) { return (size + page - 1) / page * page; }

} // namespace

std::string big_endian(std::span<const u32> longs) {
    std::string bytes;
    for (const u32 value : longs)
        for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(value >> shift);
    return bytes;
}

GuestMemory::GuestMemory(Agent& agent, const Program& program, bool with_table)
    : agent_(agent), heap_begin_(static_cast<u32>(whole_pages(program.extent.end))), break_(heap_begin_) {
    const Extent free = agent.place(program.extent.begin);
    begin_ = free.begin;
    const u32 end = free.end / page * page;
    if (program.extent.begin < begin_ || std::uint64_t{heap_begin_} + least_room > end)
        fail("{} is linked for ${:X} to ${:X}, but the free memory of {} is ${:X} to ${:X}; link it with "
             "-Wl,-Ttext-segment=0x200000",
             program.file, program.extent.begin, program.extent.end, agent.identity().board, begin_, end);
    const u32 room = end - heap_begin_;
    // An instruction takes about four bytes and has little more than one edge; a run uses a small part of the code.
    if (with_table) table_capacity_ = std::min(program.code_size / 4 + 4096, room / 4 / edge_size);
    stack_end_ = end - static_cast<u32>(whole_pages(std::uint64_t{table_capacity_} * edge_size));
    mappings_end_ = stack_end_ - std::min(largest_stack, static_cast<u32>(whole_pages(room / 8)));
}

Registers GuestMemory::load(const Program& program, std::span<const std::string> arguments) {
    for (const auto& [address, size, bytes] : program.segments) {
        agent_.write(address, bytes);
        agent_.clear(address + bytes.size(), size - bytes.size());
    }

    // With no environment and no randomness, a program's counts are the same from run to run.
    std::string texts(16, '*');
    std::vector<u32> words{static_cast<u32>(arguments.size())};
    for (const std::string& argument : arguments) {
        words.push_back(static_cast<u32>(texts.size()));
        texts.append(argument.c_str(), argument.size() + 1);
    }
    if (texts.size() + 4 * words.size() > (stack_end_ - mappings_end_) / 2) fail("the arguments are too long");
    const u32 texts_address = stack_end_ - static_cast<u32>(whole_pages(texts.size()));
    for (std::size_t i = 1; i < words.size(); ++i) words[i] += texts_address;
    words.insert(words.end(), {0, 0, AT_PHDR, program.headers, AT_PHENT, sizeof(Elf32_Phdr), AT_PHNUM,
                               program.header_count, AT_PAGESZ, page, AT_RANDOM, texts_address, AT_NULL, 0});

    Registers registers;
    registers.value[Registers::pc] = program.entry;
    registers.value[Registers::sp] = texts_address - 4 * static_cast<u32>(words.size());
    agent_.write(registers.value[Registers::sp], big_endian(words) + texts);
    return registers;
}

void GuestMemory::require(u32 address, u32 size) const {
    if (size != 0 && (address < begin_ || std::uint64_t{address} + size > stack_end_)) throw Errno{EFAULT};
}

std::string GuestMemory::read(u32 address, u32 size) {
    require(address, size);
    return agent_.read(address, size);
}

std::vector<u32> GuestMemory::read_longs(u32 address, u32 count) {
    std::vector<u32> longs(count);
    for (std::size_t i = 0; const char byte : read(address, 4 * count)) {
        u32& value = longs[i++ / 4];
        value = value << 8 | static_cast<u8>(byte);
    }
    return longs;
}

std::string GuestMemory::read_text(u32 address) {
    constexpr u32 piece = 128;
    for (std::string text; text.size() < PATH_MAX;) {
        const u32 next = address + static_cast<u32>(text.size());
        text += read(next, piece - next % piece);
        if (const std::size_t end = text.find('\0'); end != text.npos) return text.substr(0, end);
    }
    throw Errno{ENAMETOOLONG};
}

void GuestMemory::write(u32 address, std::string_view bytes) {
    require(address, static_cast<u32>(bytes.size()));
    agent_.write(address, bytes);
}

u32 GuestMemory::set_break(u32 address) {
    const u32 limit = mappings_.empty() ? mappings_end_ : mappings_.begin()->first;
    if (address < heap_begin_ || address > limit) return break_;
    if (address > break_) agent_.clear(break_, address - break_);
    break_ = address;
    return break_;
}

u32 GuestMemory::map(u32 size) {
    if (size == 0) throw Errno{EINVAL};
    const std::uint64_t length = whole_pages(size);
    u32 end = mappings_end_;
    for (auto below = mappings_.rbegin(); below != mappings_.rend() && end - below->second < length; ++below)
        end = below->first;
    if (break_ + length > end) throw Errno{ENOMEM};
    const auto address = static_cast<u32>(end - length);
    mappings_[address] = end;
    agent_.clear(address, end - address);
    return address;
}

void GuestMemory::unmap(u32 address, u32 size) {
    if (address % page != 0) throw Errno{EINVAL};
    const std::uint64_t end = address + whole_pages(size);
    for (auto above = mappings_.lower_bound(static_cast<u32>(std::min<std::uint64_t>(end, UINT32_MAX)));
         above != mappings_.begin() && std::prev(above)->second > address && std::prev(above)->first < end;) {
        const auto [first, last] = *std::prev(above);
        above = mappings_.erase(std::prev(above));
        if (last > end) above = mappings_.emplace(static_cast<u32>(end), last).first;
        if (first < address) mappings_.emplace(first, address);
    }
}

} // namespace pleat::m68020

#pragma once

#include "platforms/m68020/host/agent.hpp"
#include "platforms/m68020/host/program.hpp"

namespace pleat::m68020 {

/// Longs as the 68020 stores them.
std::string big_endian(std::span<const u32> longs);
inline std::string big_endian(std::initializer_list<u32> longs) { return big_endian({longs.begin(), longs.size()}); }

/// A system call's failure, thrown.
struct Errno {
    int number;
};

/// A board's free memory, from the bottom: the program, its heap, its mappings, its stack, the agent's edge table.
class GuestMemory {
public:
    /// Fails if the program does not fit.
    GuestMemory(Agent& agent, const Program& program, bool with_table);

    u32 table() const { return stack_end_; }
    u32 table_capacity() const { return table_capacity_; }
    u32 size() const { return stack_end_ - heap_begin_; }

    /// Loads the program and its arguments, and returns the registers to start with.
    Registers load(const Program& program, std::span<const std::string> arguments);

    // These throw Errno.
    void require(u32 address, u32 size) const;
    std::string read(u32 address, u32 size);
    std::vector<u32> read_longs(u32 address, u32 count);
    std::string read_text(u32 address);
    void write(u32 address, std::string_view bytes);

    u32 set_break(u32 address);
    u32 map(u32 size);
    void unmap(u32 address, u32 size);

private:
    Agent& agent_;
    u32 begin_ = 0;
    u32 heap_begin_;
    u32 break_;
    u32 mappings_end_ = 0;
    u32 stack_end_ = 0;
    u32 table_capacity_ = 0;
    std::map<u32, u32> mappings_; ///< the end of each, by its start
};

} // namespace pleat::m68020

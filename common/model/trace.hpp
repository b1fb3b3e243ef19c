#pragma once

#include "common/model/focus.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Instruction tracing, in terms that hold for any processor.
namespace pleat {

class Sink;

/// What `pleat trace` asks of a pleatd, which gets it on its command line.
struct TraceSettings {
    std::string mode = "all"; ///< or `flow`
    std::string by;           ///< `address`, `opcode` or `samples`; empty: by address where there are symbols
    std::string opcodes;      ///< a file of templates
    std::string function;     ///< trace only inside it
    bool registers = false;
    std::string routines; ///< patterns, one a line, for the routines of this host whose registers are listed

    // For a program on another processor.
    std::string agent;    ///< a serial device or HOST:PORT; empty: start an emulator
    std::string emulator; ///< empty: one that can do the mode
    std::string task;
    std::string symbols; ///< a copy of the task's executable
    unsigned baud = 19200;
    unsigned patience = 30; ///< the seconds of silence after which an agent stops tracing
    std::vector<std::string> command;

    std::vector<std::string> to_arguments() const;
    /// Fails on what to_arguments could not have given.
    static TraceSettings from_arguments(std::span<const std::string> arguments);
};

/// Where a pleatd that runs a program for the user finds that program's standard input and output.
constexpr int program_input = 3;
constexpr int program_output = 4;

/// The kinds of instruction, for the sources that count them. A run that does not trace knows only the name.
Hierarchy opcode_hierarchy(bool traced);
/// Declares it, and has a traced run count the instructions of each kind.
void declare_opcodes(Sink& sink, bool traced);
RefinementId number_opcode(Sink& sink, const std::string& label);

/// As wire_trace_table.
enum class TraceTable : std::uint8_t { opcodes, addresses, registers };

/// What a trace knows beyond its histograms. A row replaces the earlier one with its table and key.
struct TraceRow {
    TraceTable table = TraceTable::opcodes;
    std::uint64_t key = 0;   ///< a 16-bit opcode, an address, or a register's place in the list
    std::uint64_t value = 0; ///< the count so far, or what the register holds
    std::string text;        ///< the disassembly, or the register's name
    std::string place;       ///< an opcode's labels, or the routine and offset that an address stands for
};

} // namespace pleat

#pragma once

#include "common/loop_forest.hpp"
#include "platforms/x86_64/instruction.hpp"

#include <optional>

namespace pleat::x86 {

/// How control passes among the instructions of a function and its cold parts. Unlike CodeMap, which must know every
/// way that may exist, this holds only those that are likely to. Exceptions have no edges.
struct FlowGraph {
    /// A node for each instruction, starting with the function's first. Then one for each jump table, through which all
    /// of its jumps go.
    Graph graph;
    std::vector<Instruction> instructions;
    /// For each table's node, the address of a jump through it.
    std::vector<Offset> table_jumps;
};

/// The function that a cold part leads back into, or else the function itself.
const Function& hot_part_of(const Module& module, const Function& function);

/// Nothing if it is too large to be searched for loops. `part` is one of its cold parts, or the function again.
std::optional<FlowGraph> flow_graph_of(const Module& module, const Function& function, const Function& part);

} // namespace pleat::x86

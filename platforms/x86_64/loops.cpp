#include "platforms/arch/loops.hpp"

#include "platforms/x86_64/flow_graph.hpp"

#include <map>

namespace pleat::arch {
namespace {

using Node = Graph::Node;

class NestBuilder {
public:
    explicit NestBuilder(const x86::FlowGraph& flow) : flow_(flow), forest_(flow.graph) {
        for (const auto [source, header] : forest_.back_edges) found_[header].back_edges.push_back(address_of(source));
        for (auto& [header, loop] : found_) {
            std::ranges::sort(loop.back_edges);
            loop.back_edges.erase(std::unique(loop.back_edges.begin(), loop.back_edges.end()), loop.back_edges.end());
            // An interpreter's cases may each jump through the table, which is then all that they share.
            loop.header = header < flow.instructions.size() ? address_of(header) : loop.back_edges.front();
        }
    }

    void fill(LoopNest& nest) {
        add_loops(nest);
        add_pieces(nest);
    }

private:
    Offset address_of(Node node) const {
        const std::size_t count = flow_.instructions.size();
        return node < count ? flow_.instructions[node].address : flow_.table_jumps[node - count];
    }

    void add_loops(LoopNest& nest) {
        std::map<Node, std::vector<Node>> inner;
        for (const auto& [header, loop] : found_) inner[forest_.enclosing[header]].push_back(header);
        std::vector<Node> pending;
        const auto push_inner = [&](Node outer) {
            std::ranges::sort(inner[outer], std::greater(), [&](Node header) { return found_.at(header).header; });
            std::ranges::copy(inner[outer], std::back_inserter(pending));
        };
        places_.assign(flow_.graph.size(), Loop::none);
        push_inner(Graph::none);
        while (!pending.empty()) {
            const Node header = pending.back();
            pending.pop_back();
            places_[header] = static_cast<std::uint32_t>(nest.loops.size());
            nest.loops.push_back(std::move(found_.at(header)));
            nest.loops.back().parent = loop_around(header);
            push_inner(header);
        }
    }

    std::uint32_t loop_around(Node node) const {
        return forest_.enclosing[node] == Graph::none ? Loop::none : places_[forest_.enclosing[node]];
    }

    void add_pieces(LoopNest& nest) const {
        for (Node node = 0; node < flow_.instructions.size(); ++node) {
            const Instruction& one = flow_.instructions[node];
            const std::uint32_t loop = places_[node] != Loop::none ? places_[node] : loop_around(node);
            if (loop == Loop::none) continue;
            if (!nest.pieces.empty() && nest.pieces.back().loop == loop && nest.pieces.back().range.end == one.address)
                nest.pieces.back().range.end = one.end();
            else
                nest.pieces.push_back({{one.address, one.end()}, loop});
        }
        std::ranges::sort(nest.pieces, {}, [](const LoopNest::Piece& piece) { return piece.range.begin; });
    }

    const x86::FlowGraph& flow_;
    LoopForest forest_;
    std::map<Node, Loop> found_;        ///< by header
    std::vector<std::uint32_t> places_; ///< of each header's loop in the nest
};

} // namespace

LoopNest find_loops(const Module& module, const Function& function) {
    LoopNest nest{.function = &x86::hot_part_of(module, function)};
    const auto flow = x86::flow_graph_of(module, *nest.function, function);
    nest.too_large = !flow;
    if (flow) NestBuilder(*flow).fill(nest);
    return nest;
}

} // namespace pleat::arch

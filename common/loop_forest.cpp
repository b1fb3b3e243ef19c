#include "common/loop_forest.hpp"

#include <numeric>
#include <utility>

// When the search leaves a node that has back edges, it follows predecessors from their sources, and merges all that it
// finds into that node. An edge becomes a predecessor only once the search leaves the nearest common ancestor of its
// ends, since no smaller loop can hold both. So each edge is followed once, also where loops have several ways in.
namespace pleat {
namespace {

using Node = Graph::Node;
constexpr Node none = Graph::none;

class DisjointSets {
public:
    explicit DisjointSets(Node size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

    Node find(Node node) {
        for (; parents_[node] != node; node = parents_[node]) parents_[node] = parents_[parents_[node]];
        return node;
    }

    void merge(Node root, Node into) { parents_[root] = into; }

private:
    std::vector<Node> parents_;
};

class Search {
public:
    Search(const Graph& graph, LoopForest& forest)
        : graph_(graph), forest_(forest), nodes_(graph.size()), edges_(graph.targets.size()), ancestors_(graph.size()),
          loops_(graph.size()) {}

    void run_from(Node root) {
        if (nodes_[root].state != State::unseen) return;
        enter(root);
        while (!path_.empty()) {
            const auto [node, edge] = path_.back();
            if (edge == graph_.starts[node + 1]) {
                leave(node);
                continue;
            }
            ++path_.back().next_edge;
            follow(node, edge);
        }
    }

private:
    enum class State : std::uint8_t { unseen, on_path, left };

    /// An edge is in one list at a time.
    struct Edge {
        Node source = 0;
        std::uint32_t next = none;
    };

    struct NodeLists {
        State state = State::unseen;
        std::uint32_t waiting = none; ///< the edges whose ends have it as their nearest common ancestor
        std::uint32_t predecessors = none;
    };

    struct Step {
        Node node = 0;
        std::uint32_t next_edge = 0;
    };

    void push(std::uint32_t& list, std::uint32_t edge) {
        edges_[edge].next = list;
        list = edge;
    }

    void enter(Node node) {
        nodes_[node].state = State::on_path;
        path_.push_back({node, graph_.starts[node]});
    }

    void follow(Node source, std::uint32_t edge) {
        const Node target = graph_.targets[edge];
        const bool is_new = nodes_[target].state == State::unseen;
        const Node ancestor = is_new ? source : ancestors_.find(target);
        edges_[edge].source = source;
        if (nodes_[ancestor].state == State::on_path) push(nodes_[ancestor].waiting, edge);
        if (is_new) enter(target);
    }

    void leave(Node node) {
        for (std::uint32_t edge = nodes_[node].waiting, next = 0; edge != none; edge = next) {
            next = edges_[edge].next;
            const Node target = graph_.targets[edge];
            if (target == node) {
                forest_.back_edges.push_back({edges_[edge].source, node});
                pending_.push_back(edges_[edge].source);
            } else {
                push(nodes_[loops_.find(target)].predecessors, edge);
            }
        }
        gather_loop(node);
        nodes_[node].state = State::left;
        path_.pop_back();
        if (!path_.empty()) ancestors_.merge(node, path_.back().node);
    }

    void gather_loop(Node header) {
        while (!pending_.empty()) {
            const Node member = loops_.find(pending_.back());
            pending_.pop_back();
            if (member == header) continue;
            loops_.merge(member, header);
            forest_.enclosing[member] = header;
            for (std::uint32_t edge = nodes_[member].predecessors; edge != none; edge = edges_[edge].next)
                pending_.push_back(edges_[edge].source);
        }
    }

    const Graph& graph_;
    LoopForest& forest_;
    std::vector<NodeLists> nodes_;
    std::vector<Edge> edges_;
    DisjointSets ancestors_; ///< gives a node's nearest ancestor on the path
    DisjointSets loops_;     ///< gives the header of the outermost loop found around a node
    std::vector<Step> path_;
    std::vector<Node> pending_;
};

} // namespace

LoopForest::LoopForest(const Graph& graph) : enclosing(graph.size(), none) {
    Search search(graph, *this);
    for (Node root = 0; root < graph.size(); ++root) search.run_from(root);
}

} // namespace pleat

#include "frontend/store/stack_shapes.hpp"

#include "common/text/text.hpp"

#include <catch2/catch.hpp>

using namespace pleat;

namespace {

struct Tree {
    CallId stack(const std::vector<std::string>& names) {
        std::vector<NodeId> procedures;
        procedures.reserve(names.size());
        for (const std::string& name : names) procedures.push_back(store.add_node(root::procedure, name));
        return store.add_calls(procedures);
    }

    std::string text(CallId call) const {
        std::vector<std::string> names;
        for (const NodeId frame : store.stacks.frames(call)) names.push_back(store.resources[frame].name);
        return joined(names, ";");
    }

    Store store{MetricCatalog(), 10, second};
};

} // namespace

TEST_CASE("a full call tree gives no time to a caller or an edge that never had any") {
    Tree tree;
    const CallId known = tree.stack({"main", "parse"});
    tree.stack(std::vector<std::string>(CallTree::most_calls - 3, "recurse"));
    REQUIRE(tree.store.stacks.calls().size() == CallTree::most_calls);

    CHECK(tree.stack({"main", "parse"}) == known);
    // Neither main's own time, nor a call from main to parse.
    CHECK(tree.text(tree.stack({"main", "reload", "parse"})) == "main;(more calls)");
    CHECK(tree.text(tree.stack({"main", "parse", "next"})) == "main;parse;(more calls)");
    CHECK(tree.text(tree.stack({"start_thread", "main"})) == "(more calls)");

    const std::size_t size = tree.store.stacks.calls().size();
    const CallId cut = tree.stack({"main", "other"});
    CHECK(tree.stack({"main", "(more calls)", "deeper"}) == cut);
    CHECK(tree.store.stacks.calls().size() == size);
    CHECK_FALSE(StackShapes(tree.store)[cut].in_own_code);
}

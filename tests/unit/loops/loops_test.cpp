#include "platforms/arch/loops.hpp"
#include "tests/support/assembled_library.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>
#include <map>
#include <random>
#include <set>

using namespace pleat;
using namespace pleat::arch;

namespace {

std::string function(const std::string& name, const std::string& body) {
    return fmt::format(".text\n.type {0}, @function\n{0}:\n{1}\n.size {0}, . - {0}\n", name, body);
}

std::string table(const std::string& name, const std::vector<std::string>& cases) {
    std::string text = fmt::format("\n.pushsection .rodata\n{}:\n", name);
    for (const std::string& label : cases) text += fmt::format(".long {} - {}\n", label, name);
    return text + ".popsection\n";
}

std::string dispatch(const std::string& base) {
    return fmt::format("movsxd rax, dword ptr [{0} + rdi * 4]; add rax, {0}; jmp rax;", base);
}

/// The loops of the function `f`.
class Nest {
public:
    explicit Nest(const std::string& body, const std::string& others = "")
        : library_(function("f", body) + others), nest(of("f")) {}

    LoopNest of(const std::string& label) const { return find_loops(module(), *module().function_at(at(label))); }
    Offset at(const std::string& label) const { return static_cast<Offset>(module().symbol(label).value()); }

    /// The headers of the loops around a label, the innermost first.
    std::vector<Offset> around(const std::string& label) const {
        std::vector<Offset> headers;
        for (auto loop = nest.innermost(at(label)); loop != Loop::none; loop = nest.loops[loop].parent)
            headers.push_back(nest.loops[loop].header);
        return headers;
    }

private:
    const Module& module() const { return *library_.module(); }

    AssembledLibrary library_;

public:
    LoopNest nest;
};

using Headers = std::vector<Offset>;
using Blocks = std::set<std::size_t>;
using Successors = std::vector<std::vector<std::size_t>>;

/// The definition, followed literally: a header's loop is what it reaches and is reached from, among the blocks that
/// remain of the loop around it.
class NaiveLoops {
public:
    explicit NaiveLoops(const Successors& successors) : successors_(successors), headers(successors.size()) {
        Blocks all;
        for (std::size_t block = 0; block < successors.size(); ++block) all.insert(block);
        for (const std::size_t block : all) visit(block);
        split(all);
    }

private:
    void visit(std::size_t block) {
        if (std::ranges::count(order_, block) > 0) return;
        order_.push_back(block);
        for (const std::size_t next : successors_[block]) visit(next);
    }

    void reach(std::size_t from, const Blocks& within, Blocks& found) const {
        for (const std::size_t next : successors_[from])
            if (within.contains(next) && found.insert(next).second) reach(next, within, found);
    }

    void split(Blocks blocks) {
        for (const std::size_t header : order_) {
            if (!blocks.contains(header)) continue;
            Blocks reached, loop;
            reach(header, blocks, reached);
            for (const std::size_t block : reached) {
                Blocks onwards;
                reach(block, blocks, onwards);
                if (onwards.contains(header)) loop.insert(block);
            }
            for (const std::size_t block : loop) {
                headers[block].insert(headers[block].begin(), header);
                blocks.erase(block);
            }
            loop.erase(header);
            if (!loop.empty()) split(loop);
        }
    }

    const Successors& successors_;
    std::vector<std::size_t> order_;

public:
    /// For each block, the innermost first.
    std::vector<std::vector<std::size_t>> headers;
};

} // namespace

TEST_CASE("nested loops have their headers, back edges and bodies") {
    const Nest f("nop; outer: mov ecx, 9; inner: dec ecx; inner_end: jnz inner; between: dec edi; outer_end: jnz outer;"
                 "second: dec esi; jnz second; done: ret");
    REQUIRE(f.nest.loops.size() == 3);
    CHECK(f.around("f").empty());
    CHECK(f.around("inner_end") == Headers{f.at("inner"), f.at("outer")});
    CHECK(f.around("between") == Headers{f.at("outer")});
    CHECK(f.around("second") == Headers{f.at("second")});
    CHECK(f.around("done").empty());
    CHECK(f.nest.loops[0].back_edges == Headers{f.at("outer_end")});
    CHECK(f.nest.body(0) == std::vector<CodeRange>{{f.at("outer"), f.at("second")}});
    CHECK(f.nest.body(1) == std::vector<CodeRange>{{f.at("inner"), f.at("between")}});
}

TEST_CASE("a jump backwards need not close a loop") {
    CHECK(Nest("test edi, edi; jz rare; back: ret; rare: inc eax; jmp back").nest.loops.empty());
}

TEST_CASE("a loop with two ways in is found") {
    const Nest f("test edi, edi; jz two; one: inc eax; two: dec esi; jnz one; ret");
    CHECK(f.around("two") == Headers{f.at("one")});
}

TEST_CASE("a loop goes through a cold part, whichever part is asked about") {
    const Nest f("top: test eax, eax; jz f.cold; back: dec edi; jnz top; ret",
                 function("g", "ret") + function("f.cold", "inc eax; jmp back"));
    CHECK(f.around("f.cold") == Headers{f.at("top")});
    CHECK(f.nest.body(0).size() == 2);
    CHECK(f.of("f.cold").function == f.nest.function);
    CHECK(f.of("f.cold").body(0) == f.nest.body(0));
}

TEST_CASE("a cold part is known without a symbol, also if it has no frame") {
    const Nest f("nop; top: test eax, eax; jz .Lcold; back: dec edi; jnz top; ret",
                 function("g", "ret") + ".Lcold: .cfi_startproc; nop; cold: jmp back; .cfi_endproc\n");
    CHECK(f.around("cold") == Headers{f.at("top")});
    CHECK(f.of("cold").function == f.nest.function);
}

TEST_CASE("functions that call each other in their tails are no loop") {
    CHECK(Nest("dec edi; jnz g; ret", function("g", "jmp f")).nest.loops.empty());
}

TEST_CASE("nothing follows a call that never returns") {
    const std::string callee = GENERATE("abort@PLT", "die", "leads_to_die");
    const std::string others = function("die", "call exit@PLT") + function("leads_to_die", "jmp die");
    const auto body = [](const std::string& name) {
        return fmt::format("jz slow; back: test esi, esi; jz fatal; ret; fatal: call {}; slow: jmp back", name);
    };
    CHECK(Nest(body(callee), others).nest.loops.empty());
    CHECK(Nest(body("puts@PLT"), others).nest.loops.size() == 1);
}

TEST_CASE("a switch leads only to the cases of its own table") {
    const std::string check = GENERATE("cmp edi, 1; ja done;", "");
    const Nest f("lea r8, [rip + first]; lea r9, [rip + second];" + check + dispatch("r8") +
                 "a: inc ecx; jmp top; b: dec ecx; top:" + check + dispatch("r9") +
                 "again: inc edx; jmp top; done: ret" + table("first", {"a", "b"}) +
                 table("second", {"again", "done"}));
    REQUIRE(f.nest.loops.size() == 1);
    CHECK(f.around("again") == Headers{f.at("top")});
    CHECK(f.around("a").empty());
}

TEST_CASE("the check of the index ends a table") {
    const std::string check = GENERATE("cmp edi, 1; ja done;", "cmp edi, 2; jb 1f; ret; 1:", "and edi, 1;",
                                       "cmp dword ptr [rsi + 8], 1; ja done; mov edi, [rsi + 8];");
    const Nest f("jmp top; top: lea r8, [rip + cases];" + check + dispatch("r8") + "a: inc ecx; done: ret" +
                 table("cases", {"a", "done", "top"}));
    CHECK(f.nest.loops.empty());
}

TEST_CASE("a jump through an unknown table leads to the code that nothing else reaches") {
    const Nest f("nop; top: lodsq; jmp rax; a: inc ecx; jmp top; b: dec ecx; jmp top; done: ret");
    CHECK(f.around("a") == Headers{f.at("top")});
    CHECK(f.around("b") == Headers{f.at("top")});
    CHECK(f.around("done").empty());
}

TEST_CASE("cases that each jump through the table are one loop") {
    const Nest f("lea r8, [rip + cases];" + dispatch("r8") + "a: inc ecx;" + dispatch("r8") + "b: dec ecx;" +
                 dispatch("r8") + "done: ret" + table("cases", {"a", "b", "done"}));
    REQUIRE(f.nest.loops.size() == 1);
    CHECK(f.nest.body(0) == std::vector<CodeRange>{{f.at("a"), f.at("done")}});
}

TEST_CASE("a function over the limit is marked") {
    CHECK(Nest(fmt::format(".fill {}, 1, 0x90; jmp f", largest_searched_function)).nest.too_large);
}

TEST_CASE("a deep nest with a way into each level is searched") {
    constexpr int depth = 20'000;
    std::string body;
    for (int level = 0; level < depth; ++level) body += fmt::format("jz .Lend{}\n", level);
    for (int level = 0; level < depth; ++level) body += fmt::format(".Ltop{}: nop\n", level);
    for (int level = depth - 1; level >= 0; --level) body += fmt::format(".Lend{0}: jz .Ltop{0}\n", level);
    const LoopNest nest = Nest(body + "ret").nest;
    REQUIRE(nest.loops.size() == depth);
    CHECK(nest.loops.back().parent == depth - 2);
}

TEST_CASE("random functions have the loops that the definition gives") {
    std::mt19937 random(GENERATE(1, 2, 3));
    std::vector<Successors> graphs(200);
    const auto label = [](std::size_t graph, std::size_t block) { return fmt::format("g{}b{}", graph, block); };
    std::string source;
    for (std::size_t graph = 0; graph < graphs.size(); ++graph) {
        const std::size_t size = 1 + random() % 30;
        std::string body;
        for (std::size_t block = 0; block < size; ++block) {
            const std::size_t target = random() % size, kind = block + 1 == size ? random() % 2 : random() % 8;
            std::vector<std::size_t>& successors = graphs[graph].emplace_back();
            if (kind > 1) successors.push_back(block + 1);
            if (kind > 0) successors.push_back(target);
            const std::string end = kind == 0 ? "ret" : (kind == 1 ? "jmp " : "jz ") + label(graph, target);
            body += fmt::format("{}: inc eax; {}\n", label(graph, block), end);
        }
        source += function(fmt::format("g{}", graph), body);
    }
    Nest f("ret", source);
    std::size_t nested = 0;
    for (std::size_t graph = 0; graph < graphs.size(); ++graph) {
        const NaiveLoops expected(graphs[graph]);
        f.nest = f.of(label(graph, 0));
        for (std::size_t block = 0; block < graphs[graph].size(); ++block) {
            Headers headers;
            for (const std::size_t header : expected.headers[block]) headers.push_back(f.at(label(graph, header)));
            INFO(label(graph, block));
            REQUIRE(f.around(label(graph, block)) == headers);
            nested += headers.size() > 2;
        }
    }
    CHECK(nested > 100);
}

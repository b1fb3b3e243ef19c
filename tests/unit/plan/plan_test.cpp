// What the plan wants in each function of a library whose every instruction is given. No process is involved.
#include "platforms/linux/probes/plan.hpp"
#include "tests/support/assembled_library.hpp"

#include <catch2/catch.hpp>
#include <fmt/core.h>

using namespace pleat;
using Catch::Contains;
using Names = std::set<std::string>;

namespace {

constexpr Address first_place = 0x7f00'0000'0000, second_place = 0x7f00'1000'0000, routines = 0x7e00'0000'0000;

std::string function(const std::string& name, const std::string& body) {
    return fmt::format(".text; .p2align 4; .globl {0}; .type {0}, @function\n"
                       "{0}: .cfi_startproc; {1}\n.cfi_endproc; .size {0}, . - {0}\n",
                       name, body);
}

const std::string work = "mov rax, rdi; add rax, rsi; ";

const AssembledLibrary& sample_library() {
    static const AssembledLibrary library(
        function("leaf", work + "ret") + function("caller", work + "call leaf; ret") +
        function("first_tail", work + "jmp leaf") + function("second_tail", work + "jmp leaf") +
        function("dispatch", work + "jmp rdx") + function("garbled", work + ".byte 0x06; ret"));
    return library;
}

LoadedModule loaded_at(const AssembledLibrary& library, Address place) {
    return {.module = library.module(), .bias = {{}, place}, .begin = place, .end = place + 0x10'0000};
}

/// A plan, and the hooks that a process would have once its changes were made.
class Planned {
public:
    explicit Planned(const AssembledLibrary& library = sample_library()) : modules{loaded_at(library, first_place)} {}

    void ask(MetricId metric, const std::string& pattern) {
        requests.push_back({.id = ++last_request_, .metric = metric, .function = pattern});
    }

    void update() { plan.update(requests, AddressSpace(modules), patcher_); }

    /// Returns the functions that it changes.
    Names take_batch() {
        Names changed;
        for (const auto& [instance, wanted] : plan.take_changes(routines)) {
            const std::string name =
                plan.points().module(instance.module).loaded.module->procedure_name(*instance.function);
            hooks[name] = wanted;
            changed.insert(name);
        }
        return changed;
    }

    Names take_all() {
        Names changed;
        while (plan.changed()) changed.merge(take_batch());
        return changed;
    }

    Names settle() {
        update();
        return take_all();
    }

    Names with(arch::Code arch::Hooks::*place) const {
        Names names;
        for (const auto& [name, own] : hooks)
            if (!(own.*place).empty()) names.insert(name);
        return names;
    }

    Names entries() const { return with(&arch::Hooks::entry); }
    Names exits() const { return with(&arch::Hooks::exit); }

    FunctionInstance instance(const std::string& name) const {
        return {modules[0].begin, modules[0].module->find(name).at(0)};
    }
    Address address(const std::string& name) const { return modules[0].bias + instance(name).function->address; }

    const Accumulator& accumulator(MetricId metric, const std::string& name) {
        return plan.accumulators().at({metric, number(name), metric == metric::wall_time});
    }

    MetricCatalog metrics;
    Selection selection{{[this](const Path& path) { return number(path.back()); }, [](RequestId, ProcedureId) {}}};
    Plan plan{metrics, selection};
    std::vector<LoadedModule> modules;
    std::vector<Request> requests;
    std::map<std::string, arch::Hooks> hooks;

private:
    ProcedureId number(const std::string& name) {
        return procedures_.emplace(name, procedures_.size() + 1).first->second;
    }

    Patcher patcher_;
    std::map<std::string, ProcedureId> procedures_;
    RequestId last_request_ = 0;
};

Address no_memory(Address) { return 0; }

} // namespace

TEST_CASE("a count is one increment at the entry") {
    Planned p;
    p.ask(metric::procedure_calls, "caller");
    CHECK(p.settle() == Names{"caller"});
    CHECK(p.hooks["caller"] ==
          arch::Hooks{.entry = arch::count(p.accumulator(metric::procedure_calls, "caller").cell)});
    CHECK(p.settle().empty());
}

TEST_CASE("a timer stops in the function that its frame is handed to, but not in one that it calls") {
    Planned p;
    p.ask(metric::wall_time, "caller");
    p.settle();
    CHECK(p.exits() == Names{"caller"});
    p.ask(metric::wall_time, "first_tail");
    p.settle();
    CHECK(p.entries() == Names{"caller", "first_tail"});
    CHECK(p.exits() == Names{"caller", "first_tail", "leaf"});
}

TEST_CASE("exits that two timers share go in once, and stay until both have gone") {
    Planned p;
    p.ask(metric::wall_time, "first_tail");
    p.settle();
    p.ask(metric::wall_time, "second_tail");
    CHECK(p.settle() == Names{"second_tail"});
    p.requests.erase(p.requests.begin());
    CHECK(p.settle() == Names{"first_tail"});
    CHECK(p.exits() == Names{"second_tail", "leaf"});
    p.requests.clear();
    p.settle();
    CHECK(p.entries().empty());
    CHECK(p.exits().empty());
    CHECK(p.plan.accumulators().all().empty());
}

TEST_CASE("two requests for one figure share its probe") {
    Planned p;
    p.ask(metric::procedure_calls, "leaf");
    p.settle();
    p.ask(metric::procedure_calls, "lea?");
    CHECK(p.settle().empty());
    p.requests.erase(p.requests.begin());
    CHECK(p.settle().empty());
    CHECK(p.entries() == Names{"leaf"});
}

TEST_CASE("a function whose exits are unknown is counted, but its timer is refused") {
    Planned p;
    p.ask(metric::procedure_calls, "garbled");
    p.ask(metric::wall_time, "garbled");
    p.settle();
    CHECK(p.entries() == Names{"garbled"});
    CHECK(p.exits().empty());
    CHECK(p.accumulator(metric::procedure_calls, "garbled").shown_marks() == 0);
    CHECK(p.accumulator(metric::wall_time, "garbled").shown_marks() == (partial | refused));
    CHECK(p.plan.take_notices() ==
          std::vector<std::string>{"wall_time leaves out library.so/garbled: it holds an unknown instruction"});
    CHECK(!p.plan.has_notices());
}

TEST_CASE("exits that the patcher cannot place take out every timer that would end there") {
    Planned p;
    p.ask(metric::wall_time, "*_tail");
    p.ask(metric::wall_time, "caller");
    p.settle();
    p.plan.give_up({{p.instance("leaf"), false, "no room"}});
    p.take_all();
    CHECK(p.entries() == Names{"caller"});
    CHECK(p.exits() == Names{"caller"});
    CHECK(p.accumulator(metric::wall_time, "second_tail").shown_marks() == (partial | refused));
    CHECK(p.accumulator(metric::wall_time, "caller").shown_marks() == 0);
    CHECK_THAT(p.plan.take_notices().at(0), Contains("first_tail") && Contains("exits cannot be probed"));
}

TEST_CASE("without a clock the timers go and the counts stay") {
    Planned p;
    p.ask(metric::wall_time, "caller");
    p.ask(metric::procedure_calls, "leaf");
    p.settle();
    p.plan.give_up_timers("no clock");
    p.settle();
    CHECK(p.entries() == Names{"leaf"});
    CHECK(p.exits().empty());
}

TEST_CASE("the target of a jump through a pointer gets exits when a thread first goes there") {
    Planned p;
    p.ask(metric::wall_time, "dispatch");
    p.settle();
    CHECK(!p.hooks["dispatch"].open_exit.before.empty());
    CHECK(!p.plan.has_probes_for(no_memory, p.address("first_tail")));
    REQUIRE(p.plan.follow(no_memory, p.address("first_tail")));
    CHECK(p.plan.points().has_urgent_changes());
    CHECK(p.take_all() == Names{"first_tail", "leaf"});
    CHECK(p.plan.has_probes_for(no_memory, p.address("first_tail")));
    CHECK(p.entries() == Names{"dispatch"});
    CHECK(!p.plan.follow(no_memory, p.address("garbled")));
    CHECK(!p.plan.follow(no_memory, second_place));

    p.requests.clear();
    p.settle();
    CHECK(p.exits().empty());
    CHECK(p.plan.points().has_forgotten_targets());
}

TEST_CASE("after each batch, every timer that can start can also stop") {
    constexpr int length = 100; // more than one batch
    std::string source;
    for (int i = 0; i < length; ++i) source += function(fmt::format("f{}", i), work + fmt::format("jmp f{}", i + 1));
    const AssembledLibrary chain(source + function(fmt::format("f{}", length), work + "ret"));
    Planned p(chain);
    p.ask(metric::wall_time, "f*");
    p.update();
    int batches = 0;
    for (; p.plan.changed(); ++batches) {
        p.take_batch();
        const Names entries = p.entries(), exits = p.exits();
        bool frame_may_come = false;
        for (int i = 0; i <= length; ++i) {
            const std::string name = fmt::format("f{}", i);
            frame_may_come = frame_may_come || entries.contains(name);
            if (frame_may_come) REQUIRE(exits.contains(name));
        }
    }
    CHECK(batches > 1);
    CHECK(p.entries().size() == length + 1);
}

TEST_CASE("a library that is loaded again gets its probes again, and counts on in the same place") {
    Planned p;
    p.ask(metric::procedure_calls, "leaf");
    p.settle();
    const arch::Hooks before = p.hooks["leaf"];
    for (const Address place : {second_place, first_place}) {
        p.modules = {loaded_at(sample_library(), place)};
        p.update();
        CHECK(p.plan.points().changes() == std::set{p.instance("leaf")});
        p.take_all();
        CHECK(p.hooks["leaf"] == before);
    }
}

TEST_CASE("a sum over a recipe's own functions is guarded by a timer in the procedure that is asked about") {
    Planned p;
    p.ask(p.metrics.define({.name = "leaf_bytes", .recipes = {{{"leaf"}, Recipe::Sum::argument, "arg2"}}}), "caller");
    p.settle();
    CHECK(p.entries() == Names{"caller", "leaf"});
    CHECK(p.exits() == Names{"caller"});
    CHECK(p.plan.timers_at(p.modules[0], p.address("caller") + 3) ==
          std::vector{p.accumulator(metric::wall_time, "caller").cell});
}

TEST_CASE("any request has threads wait in the loader and before exec, but not before other calls") {
    const AssembledLibrary loader(function("_dl_debug_state", "ret") + function("leaf", work + "ret") +
                                  function("run", "mov eax, 59; syscall; ret") +
                                  function("own_id", "mov eax, 39; syscall; ret"));
    Planned p(loader);
    p.modules[0].loader = true;
    CHECK(p.settle().empty());
    p.ask(metric::procedure_calls, "leaf");
    CHECK(p.settle() == Names{"_dl_debug_state", "leaf", "run"});
    CHECK(p.hooks["run"].system_calls.sites.size() == 1);
    CHECK(!p.plan.points().misses_system_calls());

    p.plan.give_up({{p.instance("_dl_debug_state"), true, "no room"}});
    CHECK(p.plan.points().misses_system_calls());
    CHECK(p.accumulator(metric::procedure_calls, "leaf").shown_marks() == partial);
    CHECK_THAT(p.plan.take_notices().at(0), Contains("libraries loaded later"));
}

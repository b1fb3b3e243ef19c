#include "common/files.hpp"
#include "platforms/elf/elf_file.hpp"
#include "platforms/elf/names.hpp"
#include "platforms/linux/symbols/process_memory.hpp"
#include "platforms/runtimes/go/function_table.hpp"

#include <catch2/catch.hpp>
#include <cstring>
#include <dlfcn.h>
#include <fmt/core.h>
#include <random>
#include <unistd.h>

using namespace pleat;
using Role = Function::Role;

namespace {

/// A scratch folder in which names.cpp has been compiled.
class Workshop {
public:
    Workshop() {
        REQUIRE(mkdtemp(folder_.data()));
        run("g++ -O2 -g -c " PROGRAMS "/sampling/names.cpp && g++ names.o -o names");
    }
    ~Workshop() { std::ignore = std::system(("rm -r " + folder_).c_str()); }

    void run(const std::string& command) const {
        REQUIRE(std::system(fmt::format("cd {} && {}", folder_, command).c_str()) == 0);
    }
    std::string path(const std::string& name) const { return folder_ + "/" + name; }
    std::shared_ptr<const Module> make(const std::string& command) const {
        run("rm -f made && " + command);
        auto module = Module::open(path("made"), go::function_table_of);
        REQUIRE(module);
        return module;
    }

private:
    std::string folder_ = "/tmp/pleat-symbols.XXXXXX";
};

const Workshop& workshop() {
    static const Workshop one;
    return one;
}

std::size_t entries(const Module& module, const std::string& pattern) {
    return static_cast<std::size_t>(std::ranges::count(module.find(pattern), Role::entry, &Function::role));
}

std::string name_of(const Module& module, const std::string& pattern) {
    const auto found = module.find(pattern);
    return found.empty() ? "" : module.procedure_name(*found.front());
}

void read_everything(const Module& module) {
    LinkAddress end;
    for (const Function& function : module.functions()) {
        if (function.address < end || module.bytes_at(function.address).size() < function.size)
            FAIL("a function is out of bounds");
        end = function.address + function.size;
        module.return_address_on_top(end - 1);
    }
    module.find("geo::*");
    module.symbol("main");
    module.landing_pads();
    module.relocation_targets();
    module.build_id();
}

} // namespace

TEST_CASE("linker names become what a programmer writes") {
    const auto [linker, source, role] = GENERATE(table<std::string, std::string, Role>({
        {"_ZNK3geo4PairIilE3sumEv", "geo::Pair<int, long>::sum", Role::entry},
        {"_ZN3geo7convertIliEET_T0_", "geo::convert<long, int>", Role::entry},
        {"_ZN3geo5labelB5cxx11El.cold", "geo::label", Role::cold},
        {"_ZNK3geo5RatioclEl.isra.0", "geo::Ratio::operator()", Role::entry},
        {"has_part.part.0", "has_part", Role::outlined},
        {"has_part.part.0.cold", "has_part", Role::cold},
        {"solve._omp_fn.3", "solve", Role::outlined},
        {"_Z7numbersPZ7numbersiE17_Z7numbersi.Frame.actor", "numbers", Role::outlined},
        {"_Z7numbersi.resume", "numbers", Role::outlined},
        {"fixed.constprop.0", "fixed", Role::entry},
        {"realpath@@GLIBC_2.3", "realpath", Role::entry},
        {"__stats_MOD_weigh", "stats::weigh", Role::entry},
        {"__stats.detail_MOD_weigh.cold", "stats::weigh", Role::cold},
        {"_ZN3app5parse17h0123456789abcdefE.llvm.123", "app::parse", Role::entry},
        {"_ZN46_$LT$app..cold..Ice$u20$as$u20$app..Matter$GT$4melt17h0123456789abcdefE",
         "<app::cold::Ice as app::Matter>::melt", Role::entry},
        {"_RNvCs1234_3app5parse", "app::parse", Role::entry},
        {"_ZZ4mainENKUliE0_clEi.constprop.0", "main::{lambda(int)#2}::operator()", Role::entry},
        {"_ZNK8._anon_7clEv.cold", "._anon_7::operator()", Role::cold},
        {"camlSeries__fib_267", "Series.fib", Role::entry},
        {"camlStdlib__List.map_1034", "Stdlib.List.map", Role::entry},
        {"camlDune__exe__Main$run__all_12", "Main.run__all", Role::entry},
        {"camlStdlib__$40_196", "Stdlib.@", Role::entry},
        {"caml_alloc_shr", "caml_alloc_shr", Role::entry},
        {"_Znot_mangled", "_Znot_mangled", Role::entry},
    }));
    CHECK(source_name(linker, Dialect::c) == source);
    CHECK(role_of(linker, Dialect::c) == role);
    CHECK(holds_part(linker, literal_part(source)));
    CHECK(holds_part(linker, literal_part(linker)));
}

TEST_CASE("Fortran and Go have rules of their own") {
    CHECK(source_name("smooth_", Dialect::fortran) == "smooth");
    CHECK(source_name("smooth_", Dialect::c) == "smooth_");
    CHECK(source_name("main.cold", Dialect::go) == "main.cold");
    CHECK(role_of("main.cold", Dialect::go) == Role::entry);
}

TEST_CASE("procedures are found however the program was linked") {
    const std::string flags = GENERATE("", "-no-pie", "-static", "-fuse-ld=lld", "-Wl,-z,pack-relative-relocs");
    CAPTURE(flags);
    const auto module = workshop().make("g++ names.o -o made " + flags);
    CHECK(entries(*module, "geo::area") == 2);
    CHECK(entries(*module, "_ZN3geo4areaEl") == 2);
    CHECK(entries(*module, "geo::Pair<int, long>::operator<") == 1);
    CHECK(entries(*module, "geo::Pair*") == 2);
    CHECK(entries(*module, "geo::*") == 5);
    CHECK(entries(*module, "geo::Pair<int, long>::*") == 2);
    CHECK(entries(*module, "g?o::a*") == 2);
    CHECK(entries(*module, "*::sum") == 1);
    CHECK(entries(*module, "eo::*") == 0);
    CHECK(entries(*module, "scale") == 2);
    CHECK(entries(*module, "area") == 0);
    CHECK(module->find("geo::label").size() == 2);
    CHECK(entries(*module, "geo::label") == 1);
    CHECK(name_of(*module, "__inner_name") == "outer_name");
    CHECK(module->find("outer_name").size() == 2);
    CHECK(module->find("__inner_name") == module->find("outer_name"));

    const Function& main = *module->function_at(module->symbol("main").value());
    CHECK(module->return_address_on_top(main.address) == true);
    const auto in_main = [&](LinkAddress pad) { return module->procedure_name(*module->function_at(pad)) == "main"; };
    const auto pad = std::ranges::find_if(module->landing_pads(), in_main);
    REQUIRE(pad != module->landing_pads().end());
    CHECK(module->return_address_on_top(*pad) == false);
    if (flags != "-no-pie" && flags != "-static")
        CHECK(std::ranges::binary_search(module->relocation_targets(), module->symbol("frame_dummy").value()));
}

TEST_CASE("a stripped file keeps its functions' bounds") {
    const auto whole = Module::open(workshop().path("names"));
    const auto stripped = workshop().make("strip names -o made");
    for (const Function* function : whole->find("geo::*")) {
        const Function* const same = stripped->function_at(function->address);
        REQUIRE(same);
        CHECK(same->size == function->size);
        CHECK(same->role == function->role);
        CHECK(stripped->find(fmt::format("made+{:#x}", function->address.value())) == std::vector{same});
    }
}

TEST_CASE("a debuglink is followed only to the right file") {
    const std::string id = GENERATE("sha1", "none");
    const std::string link = "g++ names.o -Wl,--build-id=" + id +
                             " -o full && objcopy --only-keep-debug full made.debug && "
                             "objcopy --strip-all --add-gnu-debuglink=made.debug full made";
    CHECK(entries(*workshop().make(link), "geo::area") == 2);
    CHECK(entries(*workshop().make(link + " && g++ names.o -no-pie -o made.debug"), "geo::area") == 0);
}

TEST_CASE("the C library's names are those that programmers use") {
    Dl_info place{};
    void* const loaded = dlopen("libc.so.6", RTLD_NOW);
    void* const chosen = dlsym(loaded, "strlen");
    REQUIRE(dladdr(chosen, &place));
    const auto base = reinterpret_cast<Address>(place.dli_fbase);
    const auto on_disk = Module::open(place.dli_fname);
    const Module in_memory(ElfFile::from_memory(memory_of(getpid()), base), "gone", "");
    // Without its build id, no debug file can be found for it.
    const auto bare =
        workshop().make(fmt::format("objcopy -R .note.gnu.build-id -R .gnu_debuglink {} made", place.dli_fname));

    for (const Module* libc : {on_disk.get(), &in_memory, bare.get()}) {
        CHECK(libc->name() == "libc.so.6");
        for (const char* name : {"malloc", "free", "read", "fopen", "puts", "strchr", "memcmp", "pthread_cond_wait"})
            CHECK(name_of(*libc, name) == name);
        CHECK(name_of(*libc, "__libc_malloc") == "malloc");
        CHECK(std::ranges::count(libc->find("strlen"), reinterpret_cast<Address>(chosen) - Bias({}, base),
                                 &Function::address) == 1);
        CHECK(Bias({}, base) + libc->symbol("realpath").value() ==
              reinterpret_cast<Address>(dlsym(loaded, "realpath")));
    }
    CHECK(std::ranges::equal(in_memory.landing_pads(), on_disk->landing_pads()));
}

TEST_CASE("a stripped Go program still has its names") {
    const auto module = workshop().make("strip \"$(go env GOROOT)/bin/gofmt\" -o made");
    CHECK(entries(*module, "main.main") == 1);
    CHECK(entries(*module, "go/printer.(*printer).print") == 1);
}

TEST_CASE("damage never leads outside the file") {
    workshop().run("strip -g names -o sound");
    const std::string sound = read_whole_file(workshop().path("sound"), 1 << 24);
    std::mt19937 random(7);
    for (int round = 0; round < 1000; ++round) {
        std::string damaged = sound;
        for (int i = 0; i < 60; ++i)
            damaged[random() % damaged.size()] = static_cast<char>(random() % 2 ? random() : 0xff);
        if (round % 10 == 0) damaged.resize(random() % damaged.size());
        std::FILE* const file = std::fopen(workshop().path("damaged").c_str(), "w");
        std::fwrite(damaged.data(), 1, damaged.size(), file);
        std::fclose(file);
        if (const auto module = Module::open(workshop().path("damaged"), go::function_table_of))
            read_everything(*module);
    }
}

TEST_CASE("a file may be cut short while it is open") {
    const auto module = workshop().make("cp names made");
    workshop().run(": > made");
    read_everything(*module);
    CHECK(module->find("geo::area").empty());
}

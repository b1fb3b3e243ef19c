#include "platforms/runtimes/jit/hints.hpp"

#include "common/text/text.hpp"
#include "platforms/elf/elf_file.hpp"

#include <fmt/core.h>

namespace pleat::jit {
namespace {

struct Hint {
    std::string_view module; ///< how the name of one of its modules starts
    std::string_view symbol; ///< or else a symbol that the executable exports or imports
    std::string_view runtime;
    std::string_view remedy;
};

/// Some embed others, so the first that fits counts.
constexpr std::array<Hint, 14> hints{{
    {"deno", "", "Deno", "start it with --v8-flags=--perf-basic-prof"},
    {"libnode.", "node_module_register", "Node.js", "start it with --perf-basic-prof, also in NODE_OPTIONS"},
    {"libcoreclr.", "DotNetRuntimeInfo", ".NET", "start it with DOTNET_PerfMapEnabled=3 in its environment"},
    {"libmono", "mono_jit_init", "Mono", "start it with --jitmap"},
    {"libj9jit", "", "OpenJ9", "start it with -Xjit:perfTool"},
    {"libjvm.", "", "Java", "run jcmd PID Compiler.perfmap, which Java has from version 16"},
    {"beam.", "", "Erlang", "start it with +JPperf true"},
    {"libjulia", "", "Julia", "start it with ENABLE_JITPROFILING=1 in its environment"},
    {"libruby", "ruby_init", "Ruby", "start it with --yjit-perf"},
    {"php", "zend_execute", "PHP", "set opcache.jit_debug=16"},
    {"wasmtime", "", "Wasmtime", "start it with --profile=perfmap"},
    {"llvmjit.", "", "PostgreSQL", "set jit_profiling_support=on"},
    {"libllvmlite.", "", "Numba", "start it with NUMBA_ENABLE_PROFILING=1 in its environment"},
    {"libluajit", "luaJIT_setmode", "LuaJIT", "use a build of it with LUAJIT_USE_PERFTOOLS defined"},
}};

bool fits(const Hint& hint, const LoadedModule& loaded) {
    return loaded.module->name().starts_with(hint.module) ||
           (loaded.executable && !hint.symbol.empty() && loaded.module->elf().dynamic_symbols().mentions(hint.symbol));
}

} // namespace

std::string unnamed_code_notice(std::span<const LoadedModule> modules) {
    const auto executable = std::ranges::find_if(modules, &LoadedModule::executable);
    const std::string program = executable == modules.end() ? "a program" : printable(executable->module->name());
    const std::string problem =
        program + " spends much time in generated code that has no names, shown as (unknown code)";
    for (const Hint& hint : hints)
        if (std::ranges::any_of(modules, [&](const LoadedModule& loaded) { return fits(hint, loaded); }))
            return fmt::format("{}. It runs {}: {}", problem, hint.runtime, hint.remedy);
    return problem + ". If its JIT compiler can write a perf map or a jitdump file, turn that on";
}

} // namespace pleat::jit

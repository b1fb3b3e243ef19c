#include "platforms/runtimes/cpython/runtime.hpp"

#include "platforms/elf/elf_file.hpp"
#include "platforms/runtimes/cpython/stack_reader.hpp"

#include <algorithm>
#include <fmt/core.h>
#include <set>

namespace pleat::cpython {
namespace {

using Outcome = StackReader::Outcome;

/// Searching more of a program's own symbols would hold up the daemon.
constexpr std::size_t most_static_names = 4 << 20;
/// A few samples always fail, as while a thread starts. So many, if they are a twentieth of all, are worth a notice.
constexpr std::uint64_t failures_worth_notice = 20;

/// What a module's symbols and sections say of the interpreter in it.
struct Binary {
    std::string name;
    Placement placement;
    Address version_variable = 0; ///< Py_Version, from 3.11
    /// Up to 3.10, by the newest function that it has. 0 without symbols.
    int version = 0;
};

void take_symbol(Binary& binary, std::string_view name, Address address, Address size) {
    if (name.starts_with("_PyEval_EvalFrameDefault")) binary.placement.evaluator.push_back({address, address + size});
    if (name == "_PyRuntime") binary.placement.runtime = address;
    if (name == "Py_Version") binary.version_variable = address;
    constexpr std::array<std::pair<std::string_view, int>, 4> additions{{{"PyEval_EvalFrameEx", oldest_version - 1},
                                                                         {"PyConfig_InitPythonConfig", 8},
                                                                         {"PyFrame_GetCode", 9},
                                                                         {"PyGC_Enable", 10}}};
    for (const auto& [function, version] : additions)
        if (name == function) binary.version = std::max(binary.version, version);
}

std::optional<Binary> interpreter_in(const LoadedModule& loaded) {
    const ElfFile& file = loaded.module->elf();
    Binary binary{loaded.module->name(), {.module{loaded.begin, loaded.end}}};
    // From 3.10 this survives stripping, also in a program that exports nothing.
    if (const Section* const section = file.section(".PyRuntime"))
        binary.placement.runtime = loaded.bias + LinkAddress(section->header.sh_addr);

    const auto has_evaluator = [](const SymbolTable& table) { return table.mentions("PyEval_EvalFrameEx"); };
    const bool is_exported = has_evaluator(file.dynamic_symbols());
    SymbolTable table = file.static_symbols();
    const bool may_be_static = is_exported || loaded.executable || binary.placement.runtime != 0;
    if (!may_be_static || table.strings.size() > most_static_names || !has_evaluator(table))
        table = is_exported ? file.dynamic_symbols() : SymbolTable{};
    for (const Elf64_Sym& symbol : table.symbols)
        if (symbol.st_shndx != SHN_UNDEF)
            take_symbol(binary, table.name(symbol), loaded.bias + LinkAddress(symbol.st_value), symbol.st_size);
    return binary.version != 0 || binary.placement.runtime != 0 ? std::optional(binary) : std::nullopt;
}

/// Whether the first thread state, found by these offsets, points back at its interpreter.
bool fits(const Layout& layout, MemoryView& memory, Address runtime) {
    const Address interpreter = memory.at(runtime + layout.first_interpreter);
    const Address thread = memory.at(interpreter + layout.interpreter.first_thread);
    return interpreter != 0 && memory.at(thread + layout.thread.interpreter) == interpreter;
}

/// Nothing while that cannot be told.
std::optional<Description> identify(const Binary& binary, const MemoryReader& reader) {
    if (auto description = describe(reader, binary.placement.runtime)) return description;
    MemoryView memory(reader, 16);
    const int version = binary.version_variable ? minor_version(memory.at(binary.version_variable)) : binary.version;
    if (version != 0) return Description{version, fixed_layout(version)};
    for (const int candidate : {10, 11, 12})
        if (const auto layout = fixed_layout(candidate); layout && fits(*layout, memory, binary.placement.runtime))
            return Description{candidate, layout};
    return std::nullopt;
}

class CPython final : public Runtime {
public:
    explicit CPython(RuntimeHost& host) : host_(host) {}

    bool find() override {
        for (const LoadedModule& loaded : host_.modules()) {
            if (loaded.is_copy || !searched_.emplace(loaded.begin, loaded.inode).second) continue;
            if (auto found = interpreter_in(loaded)) {
                binary_ = std::move(*found);
                return true;
            }
        }
        if (searched_.size() > 2 * host_.modules().size()) searched_.clear();
        return false;
    }

    bool needs_stops() const override { return reader_ || version_ == 0; }

    void read(const NativeStack& stack, std::vector<RuntimeFrame>& frames) override {
        // Once its code runs, its data are mapped too.
        const auto runs_it = [&](Address position) { return binary_.placement.module.contains(position); };
        if (version_ == 0 && (!stack.complete || std::ranges::any_of(stack.positions, runs_it))) start();
        if (reader_) count(reader_->read(stack, frames));
    }

    void thread_ended(TaskId thread) override {
        if (reader_) reader_->thread_ended(thread);
    }

private:
    void start() {
        const auto description = identify(binary_, host_.memory());
        if (!description) return;
        version_ = std::max(description->version, 1);
        if (description->layout) {
            reader_.emplace(host_, *description->layout, binary_.placement);
            return;
        }
        const std::string version =
            version_ < oldest_version ? fmt::format("older than 3.{}", oldest_version) : fmt::format("3.{}", version_);
        host_.notice(fmt::format("{} is Python {}, whose functions pleat cannot read; it knows 3.{} to 3.{}{}",
                                 binary_.name, version, oldest_version, newest_version,
                                 version_ > newest_version ? ". Start it with -X perf to get their names" : ""));
    }

    void count(Outcome outcome) {
        if (outcome == Outcome::no_python) return;
        ++samples_;
        std::uint64_t& times = outcomes_[outcome];
        ++times;
        if (outcome == Outcome::read || times < failures_worth_notice || times * failures_worth_notice < samples_)
            return;
        if (!noticed_.insert(outcome).second) return;
        const char* const cause = outcome == Outcome::not_stopped ? "its threads could not be stopped for them"
                                  : outcome == Outcome::too_deep  ? "its stacks are too deep"
                                                                  : "this build is not laid out as pleat expects";
        host_.notice(fmt::format("some samples of {} (Python 3.{}) lack Python functions, since {}; those functions' "
                                 "figures are too low, and the stacks show {}",
                                 binary_.name, version_, cause, unread_frames));
    }

    RuntimeHost& host_;
    std::set<std::pair<Address, std::uint64_t>> searched_; ///< the modules' places and inodes
    Binary binary_;
    int version_ = 0; ///< until it is known
    std::optional<StackReader> reader_;
    std::uint64_t samples_ = 0;
    std::map<Outcome, std::uint64_t> outcomes_;
    std::set<Outcome> noticed_;
};

} // namespace

std::unique_ptr<Runtime> make_runtime(RuntimeHost& host) { return std::make_unique<CPython>(host); }

} // namespace pleat::cpython

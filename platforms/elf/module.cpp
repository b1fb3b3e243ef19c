#include "platforms/elf/module.hpp"

#include "common/fiber.hpp"
#include "common/text/text.hpp"
#include "platforms/elf/debuginfod.hpp"
#include "platforms/elf/function_table.hpp"

#include <algorithm>
#include <charconv>
#include <fmt/core.h>
#include <fnmatch.h>
#include <map>
#include <set>
#include <thread>
#include <unistd.h>

namespace pleat {
namespace {

using Functions = std::vector<const Function*>;

constexpr std::size_t remembered_searches = 4096;
constexpr std::size_t large_code = 2 << 20;
constexpr std::size_t large_names = 256 << 10;
constexpr std::size_t huge_file = 3 << 20;
/// Of MiniDebugInfo or .debug_frame: more takes over a millisecond to read.
constexpr std::size_t large_section = 16 << 10;

template <class Value>
std::vector<Value> sorted_once_each(std::vector<Value> values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    return values;
}

/// The namespaces and classes with which every name that it matches begins.
std::string_view scope_of_glob(std::string_view glob) {
    const std::size_t end = glob.substr(0, glob.find_first_of("*?[\\")).rfind("::");
    return end == glob.npos ? std::string_view() : glob.substr(0, end + 2);
}

} // namespace

/// A background thread may use unwinding() once it has been called, and what is Lazy.
struct Module::Tables {
    std::shared_ptr<const ElfFile> file;
    std::string path;
    std::string root;
    std::string name;
    std::shared_ptr<const RuntimeTable> runtime;

    const ElfFile* debug_file() {
        return debug_file_.get(false, [this] { return find_debug_file(*file, path, root); }).get();
    }

    std::span<const SymbolTable> symbols() {
        return symbols_.get(false, [this] {
            std::vector tables{file->dynamic_symbols(), file->static_symbols()};
            if (tables.back().symbols.empty() && debug_file()) tables.back() = debug_file()->static_symbols();
            return tables;
        });
    }

    /// With those of the MiniDebugInfo, which may take long.
    std::vector<SymbolTable> function_symbols() {
        std::vector tables(symbols().begin(), symbols().end());
        if (!tables.back().symbols.empty()) return tables;
        const auto& mini = mini_debug_info_.get(false, [this] { return unpack_mini_debug_info(*file); });
        if (mini) tables.back() = mini->static_symbols();
        return tables;
    }

    const ElfFile* holder_of(std::string_view section) { return file->section(section) ? file.get() : debug_file(); }

    Dwarf* dwarf() {
        return dwarf_.get(false, [this] { return DebugInformation(holder_of(".debug_info")); }).get();
    }

    const DebugFrames& debug_frames() {
        // A runtime's own table says the same.
        return debug_frames_.get(false,
                                 [&] { return DebugFrames(runtime ? nullptr : holder_of(DebugFrames::section)); });
    }

    bool lacks_symbols() { return !runtime && symbols().back().symbols.empty(); }

    /// The same tables with a debug file from a debuginfod server; null if none has come in time. Functions keep their
    /// identity, and take from there only their names.
    Tables* fetch(const std::stop_token& stop = {}) {
        const auto ask = [&]() -> std::unique_ptr<Tables> {
            auto fetched_file = debug_file() ? nullptr : fetch_debug_file(file->build_id(), stop);
            if (!fetched_file) return nullptr;
            auto tables = std::make_unique<Tables>();
            tables->file = file;
            tables->name = name;
            tables->runtime = runtime;
            tables->debug_file_.get(false, [&] { return std::move(fetched_file); });
            if (lacks_symbols()) tables->table();
            return tables;
        };
        return has_debuginfod_servers() ? fetched_.get(true, ask).get() : nullptr;
    }

    Tables* fetched() { return fetched_.ready() ? fetch() : nullptr; }
    Tables* fetched_names() { return fetched() && lacks_symbols() ? fetched() : nullptr; }

    /// Has another thread ask the server.
    bool awaits_names() {
        if (!has_debuginfod_servers() || fetched_.ready() || !lacks_symbols()) return false;
        return fetcher_.joinable() || start(fetcher_, [this](const std::stop_token& stop) { fetch(stop); });
    }

    bool has_large(std::string_view section) const {
        return file->section(section) && file->section(section)->bytes.size() > large_section;
    }

    bool mentions(std::string_view text) {
        return std::ranges::any_of(symbols(), [&](const SymbolTable& table) { return table.mentions(text); });
    }

    bool has_much_code() const {
        return std::ranges::any_of(file->segments(), [](const Segment& segment) {
            return segment.executable && segment.bytes.size() > large_code;
        });
    }

    bool has_large_frames() const { return !runtime && has_large(DebugFrames::section); }

    bool has_many_names() {
        return has_large(mini_debug_section) ||
               std::ranges::any_of(symbols(), [](const SymbolTable& one) { return one.strings.size() > large_names; });
    }

    /// Runs a search of the names, in the background if they are many.
    template <class Search>
    auto search_names(const Search& search) {
        if (!has_many_names()) return search();
        unwinding();
        decltype(search()) found;
        in_background([&] { found = search(); });
        return found;
    }

    Dialect dialect() {
        return dialect_.get(!dialect_.ready() && has_many_names(), [this] {
            return runtime ? runtime->dialect() : mentions("_gfortran_") ? Dialect::fortran : Dialect::c;
        });
    }

    const UnwindTables& unwinding() { return unwinding_ ? *unwinding_ : unwinding_.emplace(*file); }
    bool has_table() const { return table_.ready(); }

    const FunctionTable& table() {
        const bool takes_long = !has_table() && (has_many_names() || has_much_code() || has_large_frames());
        const UnwindTables& frames = unwinding();
        return table_.get(takes_long, [&] {
            debug_frames();
            return FunctionTable(*file, function_symbols(), frames, dialect(), runtime.get());
        });
    }

    /// Returns false if we can have no more threads.
    static bool start(std::jthread& thread, const auto& work) {
        try {
            thread = std::jthread(work);
            return true;
        } catch (const std::system_error&) {
            return false;
        }
    }

    bool read_table_ahead() {
        if (has_table() || reader_.joinable()) return true;
        unwinding();
        return start(reader_, [this] { table(); });
    }

    bool has_table_soon() {
        if (has_table()) return true;
        const bool is_quick = file->bytes().size() < huge_file && !has_large(mini_debug_section) && !has_large_frames();
        return is_quick || !read_table_ahead();
    }

    /// Empty if no symbol names it.
    std::string source_name_of(const Function& function) {
        Tables* const other = function.named ? nullptr : fetched_names();
        if (const Function* const same = other ? other->table().at(function.address) : nullptr)
            return other->source_name_of(*same);
        if (!function.named) return {};
        std::string text = source_name(table().procedure_alias(function), dialect());
        const auto ordinal = table().ordinals.find(&function);
        return ordinal == table().ordinals.end() ? text : fmt::format("{}#{}", text, ordinal->second);
    }

    std::string make_name(const Function& function) {
        std::string text = source_name_of(function);
        return text.empty() ? fmt::format("{}+{:#x}", name, function.address.value()) : text;
    }

    const std::string& procedure_name(const Function& function) {
        const std::vector<Function>& functions = table().functions;
        procedure_names_.resize(functions.size());
        auto& known = procedure_names_[static_cast<std::size_t>(&function - functions.data())];
        if (!known) known = std::make_unique<std::string>(make_name(function));
        return *known;
    }

    /// Most modules have no such symbol, and their function tables then stay unread.
    bool may_have_alias_with(std::string_view part) {
        if (part.empty() || has_table() || dialect() == Dialect::go) return true;
        return std::ranges::any_of(function_symbols(), [&](const SymbolTable& table) {
            return table.mentions(part) && std::ranges::any_of(table.symbols, [&](const Elf64_Sym& symbol) {
                       return symbol.st_shndx != SHN_UNDEF && holds_part(table.name(symbol), part);
                   });
        });
    }

    void each_alias_with(std::string_view part, const auto& visit) {
        if (!may_have_alias_with(part)) return;
        for (const FunctionTable::Alias& alias : table().aliases)
            if (holds_part(alias.name(), part)) visit(alias.name(), table().functions[alias.function]);
    }

    Functions with_procedure_name(const std::string& wanted) {
        Functions found;
        const auto consider = [&](std::string_view, const Function& function) {
            if (make_name(function) == wanted) found.push_back(&function);
        };
        if (const std::string prefix = name + "+0x"; wanted.starts_with(prefix)) {
            std::uint64_t address = 0;
            std::from_chars(wanted.data() + prefix.size(), wanted.data() + wanted.size(), address, 16);
            if (const Function* function = table().at(LinkAddress(address))) consider({}, *function);
        } else {
            each_alias_with(literal_part(wanted), consider);
        }
        return found;
    }

    /// A linker name, or the source name of a function that the linker folded into another.
    Functions with_alias(const std::string& wanted) {
        std::set<std::string> procedures;
        each_alias_with(literal_part(wanted), [&](std::string_view alias, const Function& function) {
            if (alias == wanted || source_name(alias, dialect()) == wanted) procedures.insert(make_name(function));
        });
        Functions found;
        for (const std::string& procedure : procedures)
            std::ranges::copy(with_procedure_name(procedure), std::back_inserter(found));
        return found;
    }

    Functions matching(const std::string& glob) {
        const std::string_view part = literal_part(scope_of_glob(glob));
        if (!may_have_alias_with(part)) return {};
        Functions found;
        for (const Function& function : table().functions) {
            yield_if_due();
            if (!part.empty() && !holds_part(table().procedure_alias(function), part)) continue;
            if (glob == "*" || fnmatch(glob.c_str(), make_name(function).c_str(), 0) == 0) found.push_back(&function);
        }
        return found;
    }

    /// Demangling gives a `*` only to operators and types. Any other name with one stands as it is among the symbols.
    bool can_only_be_glob(const std::string& pattern) {
        return pattern.find('*') != pattern.npos && pattern.find_first_of("<({[ ") == pattern.npos &&
               pattern.find("operator") == pattern.npos && !runtime && !mentions(pattern);
    }

    Functions search(const std::string& pattern) {
        if (pattern == "*" || can_only_be_glob(pattern)) return matching(pattern);
        Functions found = with_procedure_name(pattern);
        if (found.empty()) found = with_alias(pattern);
        if (found.empty() && pattern.find_first_of("*?[") != pattern.npos) found = matching(pattern);
        if (found.empty() && dialect() == Dialect::fortran) { // which ignores case
            const std::string lower = lower_case(pattern);
            if (mentions(lower + '_') || lower.find("::") != lower.npos) found = with_procedure_name(lower);
        }
        return found;
    }

    /// Those that begin where the fetched symbols have such a function.
    Functions search_fetched(const std::string& pattern) {
        Functions found;
        for (const Function* const other : fetched_names()->search(pattern)) {
            const Function* const own = table().at(other->address);
            if (own && own->address == other->address && own->role == other->role) found.push_back(own);
        }
        return found;
    }

    std::optional<LinkAddress> symbol(std::string_view linker_name) {
        std::optional<LinkAddress> old_version;
        for (const SymbolTable& table : symbols()) {
            if (!table.mentions(linker_name)) continue;
            for (const Elf64_Sym& symbol : table.symbols) {
                const int type = ELF64_ST_TYPE(symbol.st_info);
                if (symbol.st_shndx == SHN_UNDEF || type > STT_FUNC || table.name(symbol) != linker_name) continue;
                if (!table.superseded(symbol)) return LinkAddress(symbol.st_value);
                old_version = LinkAddress(symbol.st_value);
            }
        }
        return old_version;
    }

    void release_pages() {
        file->release_pages();
        if (debug_file_.ready() && debug_file()) debug_file()->release_pages();
    }

    std::map<std::string, Functions> searches;
    Lazy<std::vector<LinkAddress>> landing_pads;
    Lazy<std::vector<LinkAddress>> relocation_targets;

private:
    Lazy<std::unique_ptr<ElfFile>> debug_file_;
    Lazy<std::unique_ptr<ElfFile>> mini_debug_info_;
    Lazy<DebugInformation> dwarf_;
    Lazy<DebugFrames> debug_frames_;
    Lazy<std::vector<SymbolTable>> symbols_;
    Lazy<std::unique_ptr<Tables>> fetched_;
    Lazy<Dialect> dialect_;
    std::optional<UnwindTables> unwinding_;
    Lazy<FunctionTable> table_;
    std::vector<std::unique_ptr<std::string>> procedure_names_; ///< in the order of the functions
    std::jthread reader_, fetcher_;                             ///< last, so that they end first
};

Module::Module(std::unique_ptr<ElfFile> file, std::string path, std::string root, FindRuntimeTable find_table)
    : tables_(std::make_unique<Tables>()) {
    const std::string_view soname = file->soname().substr(0, 255);
    tables_->name = soname.empty() ? path.substr(path.rfind('/') + 1) : std::string(soname);
    tables_->file = std::move(file);
    tables_->path = std::move(path);
    tables_->root = std::move(root);
    if (find_table) tables_->runtime = find_table(*tables_->file);
}

Module::~Module() = default;

std::shared_ptr<const Module> Module::open(const std::string& path, FindRuntimeTable find_table) {
    auto file = ElfFile::open(path);
    return file ? std::make_shared<Module>(std::move(file), path, "", find_table) : nullptr;
}

const std::string& Module::name() const { return tables_->name; }
const std::string& Module::file() const { return tables_->path; }
const ElfFile& Module::elf() const { return *tables_->file; }
const RuntimeTable* Module::runtime_table() const { return tables_->runtime.get(); }
std::string Module::build_id() const { return elf().build_id(); }
LinkAddress Module::entry_point() const { return elf().entry_point(); }
bool Module::has_section(std::string_view name) const { return elf().section(name) != nullptr; }
std::span<const Segment> Module::segments() const { return elf().segments(); }
Bytes Module::bytes_at(LinkAddress address) const { return elf().bytes_at(address); }
bool Module::is_large() const { return tables_->has_much_code(); }
void Module::read_functions_ahead() const { tables_->read_table_ahead(); }
bool Module::has_functions_soon() const { return tables_->has_table_soon(); }
bool Module::has_names_soon() const { return !tables_->awaits_names() && has_functions_soon(); }
std::span<const Function> Module::functions() const { return tables_->table().functions; }
const Function* Module::function_at(LinkAddress address) const { return tables_->table().at(address); }
const std::string& Module::procedure_name(const Function& function) const { return tables_->procedure_name(function); }

std::string_view Module::linker_name(const Function& function) const { return tables_->table().linker_name(function); }

Dwarf* Module::dwarf() const {
    if (Dwarf* const own = tables_->dwarf()) return own;
    Tables* const fetched = gettid() == getpid() ? tables_->fetched() : tables_->fetch();
    return fetched ? fetched->dwarf() : nullptr;
}

std::span<const SymbolTable> Module::symbol_tables() const {
    return tables_->fetched_names() ? tables_->fetched_names()->symbols() : tables_->symbols();
}

bool Module::is_stripped() const {
    return tables_->lacks_symbols() && !has_section(mini_debug_section) && !tables_->fetched();
}

void Module::await_debug_file() const {
    if (!has_section(".debug_info")) tables_->fetch();
}

void Module::await_names() const {
    if (tables_->lacks_symbols()) tables_->fetch();
    functions();
}

Functions Module::find(const std::string& pattern) const {
    Functions found = find_by_own_symbols(pattern);
    if (found.empty() && tables_->fetched_names()) {
        functions();
        in_background([&] { found = sorted_once_each(tables_->search_fetched(pattern)); });
    }
    return found;
}

Functions Module::find_by_own_symbols(const std::string& pattern) const {
    if (const auto known = tables_->searches.find(pattern); known != tables_->searches.end()) return known->second;
    Functions found = tables_->search_names([&] { return sorted_once_each(tables_->search(pattern)); });
    std::erase_if(found, [](const Function* function) { return function->role == Function::Role::stub; });
    if (tables_->searches.size() >= remembered_searches) tables_->searches.clear();
    tables_->searches[pattern] = found;
    return found;
}

std::vector<std::string> Module::procedure_names() const {
    return tables_->search_names([this] {
        std::vector<std::string> names;
        for (const Function& function : functions()) {
            yield_if_due();
            std::string name = function.role == Function::Role::stub ? "" : tables_->source_name_of(function);
            if (!name.empty()) names.push_back(std::move(name));
        }
        return sorted_once_each(std::move(names));
    });
}

std::optional<LinkAddress> Module::symbol(std::string_view linker_name) const {
    return tables_->search_names([&] { return tables_->symbol(linker_name); });
}

std::span<const LinkAddress> Module::landing_pads() const {
    const UnwindTables& frames = tables_->unwinding();
    return tables_->landing_pads.get(is_large(), [&] { return sorted_once_each(frames.landing_pads()); });
}

std::span<const LinkAddress> Module::relocation_targets() const {
    return tables_->relocation_targets.get(is_large(), [&] { return sorted_once_each(elf().relocation_targets()); });
}

void Module::release_pages() const { tables_->release_pages(); }

std::optional<FrameRule> Module::frame_rule(LinkAddress address) const { return tables_->unwinding().rule_at(address); }

std::optional<FrameRule> Module::debug_frame_rule(LinkAddress address) const {
    return tables_->debug_frames().rule_at(address);
}

std::optional<bool> Module::return_address_on_top(LinkAddress address) const {
    const auto rule = frame_rule(address);
    if (!rule || rule->cfa.base == dwarf_register::none) return std::nullopt;
    const FrameRule::Value& return_address = rule->registers.front();
    return rule->cfa.base == dwarf_register::stack_pointer && !rule->cfa.stored && return_address.stored &&
           return_address.base == dwarf_register::cfa && rule->cfa.offset + std::int64_t{return_address.offset} == 0;
}

} // namespace pleat

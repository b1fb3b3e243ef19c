#include "platforms/elf/module.hpp"

#include "common/fiber.hpp"
#include "common/text/text.hpp"
#include "platforms/elf/function_table.hpp"

#include <algorithm>
#include <charconv>
#include <elfutils/libdw.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <map>
#include <set>
#include <thread>

namespace pleat {
namespace {

using Functions = std::vector<const Function*>;

constexpr std::size_t remembered_searches = 4096;
constexpr std::size_t large_code = 2 << 20;
constexpr std::size_t large_names = 256 << 10;
constexpr std::size_t huge_file = 3 << 20;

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

/// A background thread may use symbols() and unwinding() once they have been called, and what is Lazy.
struct Module::Tables {
    std::unique_ptr<ElfFile> file;
    std::string path;
    std::string root;
    std::string name;
    const RuntimeTable* runtime = nullptr;

    const ElfFile* debug_file() {
        return debug_file_.get(false, [this] { return find_debug_file(*file, path, root); }).get();
    }

    std::span<const SymbolTable> symbols() {
        if (symbols_.empty()) {
            symbols_ = {file->dynamic_symbols(), file->static_symbols()};
            if (symbols_.back().symbols.empty() && debug_file()) symbols_.back() = debug_file()->static_symbols();
        }
        return symbols_;
    }

    Dwarf* dwarf() {
        const ElfFile* const holder = file->section(".debug_info") ? file.get() : debug_file();
        if (!dwarf_ && holder) dwarf_.reset(dwarf_begin_elf(holder->elf(), DWARF_C_READ, nullptr));
        return dwarf_.get();
    }

    bool mentions(std::string_view text) {
        return std::ranges::any_of(symbols(), [&](const SymbolTable& table) { return table.mentions(text); });
    }

    bool has_much_code() const {
        return std::ranges::any_of(file->segments(), [](const Segment& segment) {
            return segment.executable && segment.bytes.size() > large_code;
        });
    }

    bool has_many_names() {
        return std::ranges::any_of(symbols(), [](const SymbolTable& one) { return one.strings.size() > large_names; });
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
            return runtime ? runtime->dialect : mentions("_gfortran_") ? Dialect::fortran : Dialect::c;
        });
    }

    const UnwindTables& unwinding() { return unwinding_ ? *unwinding_ : unwinding_.emplace(*file); }
    bool has_table() const { return table_.ready(); }

    const FunctionTable& table() {
        const bool takes_long = !has_table() && (has_many_names() || has_much_code());
        const UnwindTables& frames = unwinding();
        return table_.get(takes_long, [&] { return FunctionTable(*file, symbols(), frames, dialect(), runtime); });
    }

    /// Returns false if we can have no more threads.
    bool read_table_ahead() {
        if (has_table() || reader_.joinable()) return true;
        symbols();
        unwinding();
        try {
            reader_ = std::jthread([this] { table(); });
            return true;
        } catch (const std::system_error&) {
            return false;
        }
    }

    bool has_table_soon() { return has_table() || file->bytes().size() < huge_file || !read_table_ahead(); }

    std::string make_name(const Function& function) {
        std::string text = function.named ? source_name(table().procedure_alias(function), dialect()) : "";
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
        return std::ranges::any_of(symbols(), [&](const SymbolTable& table) {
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
    std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_{nullptr, dwarf_end};
    std::vector<SymbolTable> symbols_;
    Lazy<Dialect> dialect_;
    std::optional<UnwindTables> unwinding_;
    Lazy<FunctionTable> table_;
    std::vector<std::unique_ptr<std::string>> procedure_names_; ///< in the order of the functions
    std::jthread reader_;                                       ///< last, so that it ends first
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
Dwarf* Module::dwarf() const { return tables_->dwarf(); }
std::span<const SymbolTable> Module::symbol_tables() const { return tables_->symbols(); }
std::string Module::build_id() const { return elf().build_id(); }
LinkAddress Module::entry_point() const { return elf().entry_point(); }
bool Module::has_section(std::string_view name) const { return elf().section(name) != nullptr; }
std::span<const Segment> Module::segments() const { return elf().segments(); }
Bytes Module::bytes_at(LinkAddress address) const { return elf().bytes_at(address); }
bool Module::is_large() const { return tables_->has_much_code(); }
void Module::read_functions_ahead() const { tables_->read_table_ahead(); }
bool Module::has_functions_soon() const { return tables_->has_table_soon(); }
std::span<const Function> Module::functions() const { return tables_->table().functions; }
const Function* Module::function_at(LinkAddress address) const { return tables_->table().at(address); }
const std::string& Module::procedure_name(const Function& function) const { return tables_->procedure_name(function); }

std::string_view Module::linker_name(const Function& function) const { return tables_->table().linker_name(function); }

Functions Module::find(const std::string& pattern) const {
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
            if (function.named && function.role != Function::Role::stub) names.push_back(tables_->make_name(function));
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

std::optional<bool> Module::return_address_on_top(LinkAddress address) const {
    const auto rule = frame_rule(address);
    if (!rule || rule->cfa.base == dwarf_register::none) return std::nullopt;
    const FrameRule::Value& return_address = rule->registers.front();
    return rule->cfa.base == dwarf_register::stack_pointer && !rule->cfa.stored && return_address.stored &&
           return_address.base == dwarf_register::cfa && rule->cfa.offset + std::int64_t{return_address.offset} == 0;
}

} // namespace pleat

#pragma once

#include "common/model/focus.hpp"
#include "platforms/elf/address.hpp"
#include "platforms/elf/frame_rule.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

struct Dwarf;

// Samples and probes need to know where a file's functions are, what programmers call them, and how to unwind them.
// Files are often stripped, may be huge or damaged, and can change on disk while they are mapped.
//
// Module answers those questions. It maps the file (elf_file), cuts its code into functions by symbols and unwind
// entries (function_table, unwind_tables), and turns linker names into source names (names). Each table is read when
// first needed.
//
// This folder knows no process: addresses are as linked, and loaded memory comes through a MemoryReader. Nothing in a
// file is trusted, so every view is clipped to its bounds. A call that reads a large table may yield the calling fiber.
namespace pleat {

/// A stretch of a module's code, from a symbol or, failing that, from the unwind tables. Aliases make one Function.
struct Function {
    enum class Role : std::uint8_t {
        entry,    ///< calls of its procedure arrive here; also clones, and the implementations behind an ifunc
        cold,     ///< `.cold`: reached by jumps from within its parent's frame
        outlined, ///< `.part`, `._omp_fn`: called like a function, but no call of its procedure
        stub,     ///< PLT entries and ifunc resolvers: never the procedure that they lead to
    };

    LinkAddress address{};
    std::uint32_t size = 0;
    Role role = Role::entry;
    bool named = false; ///< by a symbol
};

struct Segment {
    LinkAddress address{};
    std::span<const std::uint8_t> bytes; ///< as in the file
    bool executable = false;
    bool writable = false;
};

class ElfFile;
class RuntimeTable;
struct SymbolTable;

/// Gives null for a file without such a table.
using FindRuntimeTable = std::unique_ptr<RuntimeTable> (*)(const ElfFile& file);

/// An executable or library, shared by all the processes that map it. Tables are read when first needed: for
/// a fiber that may yield, those of a large module are read in the background.
class Module {
public:
    /// `root` is where the process's own file system shows, in which to look for a debug file.
    Module(std::unique_ptr<ElfFile> file, std::string path, std::string root, FindRuntimeTable find_table = nullptr);
    ~Module();
    /// Nothing if the file is no ELF file for this host's processor.
    static std::shared_ptr<const Module> open(const std::string& path, FindRuntimeTable find_table = nullptr);

    /// Its node in the Procedure hierarchy: `libc.so.6`.
    const std::string& name() const;
    const std::string& file() const;
    const ElfFile& elf() const;
    /// From the file or its separate debug file, like the symbols. Null if there is none. Any thread may call this;
    /// all but the daemon's own wait a while for a debuginfod server.
    Dwarf* dwarf() const;
    const RuntimeTable* runtime_table() const;
    /// Whether it has names only for the functions that it exports.
    bool is_stripped() const;
    std::span<const SymbolTable> symbol_tables() const;
    std::string build_id() const;
    LinkAddress entry_point() const;
    bool has_section(std::string_view name) const;
    std::span<const Segment> segments() const;
    /// From `address` to the end of its segment; empty outside the file.
    std::span<const std::uint8_t> bytes_at(LinkAddress address) const;

    /// Whether reading all of its code or tables takes more than two or three milliseconds.
    bool is_large() const;
    /// Has another thread read the functions.
    void read_functions_ahead() const;
    /// Whether the functions can be had within a few milliseconds. If not, another thread starts to read them.
    bool has_functions_soon() const;
    /// The same, but false also while a debuginfod server is being asked for their names, which this sets going.
    bool has_names_soon() const;
    /// Yields until the functions have been read, and the server has answered or has had its time.
    void await_names() const;
    /// The same for a module that lacks symbols or debug information, without the functions.
    void await_debug_file() const;
    /// By address; they do not overlap.
    std::span<const Function> functions() const;
    const Function* function_at(LinkAddress address) const;
    /// What a programmer calls it, or `MODULE+0xOFFSET`.
    const std::string& procedure_name(const Function& function) const;
    std::string_view linker_name(const Function& function) const;
    /// Every function of the procedures that `pattern` names: as a procedure name, else as a linker name (any
    /// alias), else as a glob. No stubs.
    std::vector<const Function*> find(const std::string& pattern) const;
    /// Those that have a name, sorted.
    std::vector<std::string> procedure_names() const;
    /// A function or variable by its exact linker name. Quick, without reading all the tables.
    std::optional<LinkAddress> symbol(std::string_view linker_name) const;

    /// Where the unwinder can enter the code, sorted.
    std::span<const LinkAddress> landing_pads() const;
    /// The code addresses that dynamic relocations store into data, such as computed-goto labels, sorted.
    std::span<const LinkAddress> relocation_targets() const;
    /// By .eh_frame.
    std::optional<FrameRule> frame_rule(LinkAddress address) const;
    /// By .debug_frame, which is read with the functions.
    std::optional<FrameRule> debug_frame_rule(LinkAddress address) const;
    /// Whether the return address is on top of the stack before the instruction at `address`; nothing if the
    /// unwind tables do not say.
    std::optional<bool> return_address_on_top(LinkAddress address) const;

    /// As in ElfFile, for the debug file too.
    void release_pages() const;

private:
    struct Tables;

    std::vector<const Function*> find_by_own_symbols(const std::string& pattern) const;

    std::unique_ptr<Tables> tables_;
};

} // namespace pleat

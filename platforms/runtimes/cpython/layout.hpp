#pragma once

#include "platforms/elf/memory_reader.hpp"

namespace pleat::cpython {

constexpr int oldest_version = 8, newest_version = 14;

/// The N of 3.N, from a number such as sys.hexversion.
constexpr int minor_version(std::uint64_t hexversion) { return static_cast<int>(hexversion >> 16 & 0xff); }

/// Offsets in CPython's structures. They come from its internal headers.
struct Layout {
    int version = 0; ///< the N of 3.N
    bool free_threaded = false;

    Address first_interpreter = 0; ///< _PyRuntimeState.interpreters.head
    struct {
        Address next, first_thread, sys_dict;
    } interpreter{};
    struct {
        Address next, interpreter;
        Address posix_thread; ///< thread_id
        Address current;      ///< the innermost frame; in 3.11 and 3.12, the _PyCFrame that has it
    } thread{};
    struct {
        Address current, previous;
    } cframe{};
    struct {
        Address previous, code;
        Address instruction;   ///< up to 3.10 an index, and later a pointer
        Address entry_mark;    ///< is_entry in 3.11, and later owner
        Address bytecode_copy; ///< tlbc_index; 0 where threads share the bytecode
    } frame{};
    struct {
        Address file, name, first_line, line_table, bytecode;
        Address bytecode_copies; ///< co_tlbc
    } code{};
    struct {
        Address type, size, type_name, list_items, dict_keys, bytes;
    } object{};
    struct {
        Address length, state;
        Address ascii_text; ///< the size of PyASCIIObject
    } string{};
};

/// For the versions up to 3.12, whose offsets are fixed.
std::optional<Layout> fixed_layout(int version);

/// What a _PyRuntime of 3.13 or later starts with.
struct Description {
    int version = 0;
    /// Nothing if the version is unknown, or if an offset makes no sense.
    std::optional<Layout> layout{};
};

/// Nothing for an earlier version.
std::optional<Description> describe(const MemoryReader& memory, Address runtime);

} // namespace pleat::cpython

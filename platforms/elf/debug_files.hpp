#pragma once

#include "platforms/elf/elf_file.hpp"

// The places other than a file's own plain sections in which its symbols and debug information can be. Each function
// gives null for what is not there, or is damaged.
namespace pleat {

/// The separate debug file of `file`, by build id or debuglink, looked for under `root` and then on this host.
std::unique_ptr<ElfFile> find_debug_file(const ElfFile& file, const std::string& path, const std::string& root);

/// MiniDebugInfo: a compressed file in a section of this name, with the symbols of the functions that are not exported.
constexpr std::string_view mini_debug_section = ".gnu_debugdata";
std::unique_ptr<ElfFile> unpack_mini_debug_info(const ElfFile& file);

/// A file of only the wanted sections, decompressed. libdw would decompress all that there are, and knows zstd only
/// from 0.189.
std::unique_ptr<ElfFile> unpack_sections(const ElfFile& file, bool (*is_wanted)(std::string_view name));

/// What libdw makes of a file's DWARF.
class DebugInformation {
public:
    /// The file may be null.
    explicit DebugInformation(const ElfFile* file);

    /// Null if there is none.
    Dwarf* get() const { return dwarf_.get(); }

private:
    std::unique_ptr<ElfFile> unpacked_;
    std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
};

} // namespace pleat

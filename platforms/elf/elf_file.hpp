#pragma once

#include "platforms/elf/memory_reader.hpp"

#include <elf.h>

struct Elf;

namespace pleat {

using Bytes = std::span<const std::uint8_t>;

/// The whole records at the start of `bytes`; none if they are misaligned, as only in a damaged file.
template <class Record>
std::span<const Record> records(Bytes bytes) {
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(Record) != 0) return {};
    return {reinterpret_cast<const Record*>(bytes.data()), bytes.size() / sizeof(Record)};
}

/// As much of the range as lies within `bytes`.
Bytes clipped(Bytes bytes, std::uint64_t offset, std::uint64_t size = UINT64_MAX);
std::string_view string_at(Bytes strings, std::uint64_t offset);

struct SymbolTable {
    std::span<const Elf64_Sym> symbols;
    Bytes strings;
    std::span<const Elf64_Versym> versions;

    std::string_view name(const Elf64_Sym& symbol) const { return string_at(strings, symbol.st_name); }
    /// Whether the symbol is there only for programs linked against an older release.
    bool superseded(const Elf64_Sym& symbol) const;
    bool mentions(std::string_view text) const;
};

struct Section {
    std::string_view name;
    Elf64_Shdr header{};
    Bytes bytes;
};

/// A function that a file takes from another.
struct Import {
    std::string_view name;
    /// If the loader may put off finding it until its first call: the word that points into this file until then.
    std::optional<LinkAddress> lazy_slot;
};

/// An ELF file for this host's processor, in memory. Every view that it gives is in bounds, whatever the file holds.
class ElfFile {
public:
    /// These give nothing for what is unreadable or not such a file.
    static std::unique_ptr<ElfFile> open(const std::string& path);
    /// Puts together the loaded part of a file whose header is at `header`.
    static std::unique_ptr<ElfFile> from_memory(const MemoryReader& read, Address header);
    /// `fill` gets so many zeros to write the file into, and tells whether it could.
    static std::unique_ptr<ElfFile> from_bytes(std::size_t size,
                                               const std::function<bool(std::span<std::uint8_t>)>& fill);
    ~ElfFile();

    Elf* elf() const { return elf_; }
    /// The same file as one without section headers. The caller ends it.
    Elf* open_without_sections() const;
    Bytes bytes() const { return image_; }
    LinkAddress entry_point() const;
    std::span<const Elf64_Phdr> program_headers() const { return program_headers_; }
    std::span<const Segment> segments() const { return segments_; }
    /// From `address` to the end of its segment.
    Bytes bytes_at(LinkAddress address) const;
    bool is_code(LinkAddress address) const;
    std::span<const Section> sections() const { return sections_; }
    const Section* section(std::string_view name) const;

    std::string build_id() const;
    std::string_view soname() const;
    SymbolTable dynamic_symbols() const;
    SymbolTable static_symbols() const;
    /// Those that the loader applies at once.
    std::span<const Elf64_Rela> relocations() const { return records<Elf64_Rela>(dynamic_table(DT_RELA, DT_RELASZ)); }
    /// The code addresses that dynamic relocations store, in no order.
    std::vector<LinkAddress> relocation_targets() const;
    /// Those of the named functions that it imports.
    std::vector<Import> imports(std::span<const std::string> names) const;

    /// Whether the headers and notes loaded at `start` are the ones that this file had when it was read.
    bool is_loaded_at(const MemoryReader& read, Address start) const;
    /// Lets go of the resident pages of code and symbols. They come back from the file when they are read again.
    void release_pages() const;

private:
    ElfFile(std::span<std::uint8_t> image, Bias applied_bias);
    static std::unique_ptr<ElfFile> parse(std::span<std::uint8_t> image, Bias applied_bias);
    std::optional<std::uint64_t> dynamic(Elf64_Sxword tag) const;
    Bytes dynamic_table(Elf64_Sxword address_tag, Elf64_Sxword size_tag = DT_NULL) const;
    std::size_t dynamic_symbol_count() const;
    /// For a pointer in the image, which the loader may or may not have relocated.
    LinkAddress as_linked(std::uint64_t stored) const {
        return stored >= applied_bias_ + LinkAddress() ? stored - applied_bias_ : LinkAddress(stored);
    }

    std::span<std::uint8_t> image_;
    Bias applied_bias_; ///< what the loader added to the pointers in an image taken from a process
    Elf* elf_ = nullptr;
    std::span<const Elf64_Phdr> program_headers_;
    std::span<const Elf64_Dyn> dynamic_;
    std::vector<Segment> segments_;
    std::vector<Section> sections_;
    std::vector<std::uint8_t> identity_; ///< what follows the ELF header, up to the end of the notes
    bool from_file_ = false;
};

} // namespace pleat

#include "platforms/elf/debug_files.hpp"

#include <algorithm>
#include <cstring>
#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

namespace pleat {
namespace {

/// Symbols and DWARF shrink to a fifth or so. Anything beyond this is taken for damage.
constexpr std::uint64_t highest_compression = 200;
constexpr std::uint64_t small_section = 1 << 20;
constexpr std::uint64_t most_decoder_memory = 256 << 20;
constexpr Elf64_Word compressed_by_zstd = 2; // ELFCOMPRESS_ZSTD, which glibc 2.36 lacks

std::uint64_t largest_unpacked(Bytes packed) { return small_section + packed.size() * highest_compression; }

bool is_compressed(const Section& section) { return (section.header.sh_flags & SHF_COMPRESSED) != 0; }

/// Zeros if it is too short for one.
Elf64_Chdr compression_of(const Section& section) {
    Elf64_Chdr header{};
    if (section.bytes.size() >= sizeof header) std::memcpy(&header, section.bytes.data(), sizeof header);
    return header;
}

bool unpack(const Section& section, std::span<std::uint8_t> room) {
    if (!is_compressed(section)) {
        std::ranges::copy(section.bytes, room.begin());
        return true;
    }
    const Bytes packed = clipped(section.bytes, sizeof(Elf64_Chdr));
    uLongf size = room.size();
    switch (compression_of(section).ch_type) {
    case ELFCOMPRESS_ZLIB:
        return uncompress(room.data(), &size, packed.data(), packed.size()) == Z_OK && size == room.size();
    case compressed_by_zstd: return ZSTD_decompress(room.data(), size, packed.data(), packed.size()) == size;
    default: return false;
    }
}

/// Lists of locations, macros and indexes of names are large, and nothing here reads them.
bool is_read(std::string_view name) {
    constexpr std::string_view unread[] = {".debug_loc", ".debug_mac", ".debug_pub", ".debug_gnu_pub", ".debug_names"};
    const auto begins = [&](std::string_view prefix) { return name.starts_with(prefix); };
    return name == ".gnu_debugaltlink" || (begins(".debug_") && std::ranges::none_of(unread, begins));
}

} // namespace

std::unique_ptr<ElfFile> find_debug_file(const ElfFile& file, const std::string& path, const std::string& root) {
    const std::string id = file.build_id();
    std::vector<std::string> places;
    if (id.size() > 2)
        places.push_back(fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)));
    GElf_Word checksum = 0;
    if (const char* const link = file.elf() ? dwelf_elf_gnu_debuglink(file.elf(), &checksum) : nullptr) {
        const std::string folder = path.substr(0, path.rfind('/') + 1);
        places.insert(places.end(), {folder + link, folder + ".debug/" + link, "/usr/lib/debug" + folder + link});
    }
    for (const std::string& place : places) {
        for (const std::string& candidate : {root + place, place}) {
            auto debug = ElfFile::open(candidate);
            if (!debug || (debug->static_symbols().symbols.empty() && !debug->section(".debug_info"))) continue;
            if (id.empty() ? crc32_z(0, debug->bytes().data(), debug->bytes().size()) == checksum
                           : debug->build_id() == id)
                return debug;
        }
    }
    return nullptr;
}

std::unique_ptr<ElfFile> unpack_mini_debug_info(const ElfFile& file) {
    const Section* const section = file.section(mini_debug_section);
    if (!section) return nullptr;
    const Bytes packed = section->bytes;
    return ElfFile::from_bytes(largest_unpacked(packed), [&](std::span<std::uint8_t> room) {
        std::uint64_t memory = most_decoder_memory;
        std::size_t read = 0, written = 0;
        return lzma_stream_buffer_decode(&memory, 0, nullptr, packed.data(), &read, packed.size(), room.data(),
                                         &written, room.size()) == LZMA_OK;
    });
}

std::unique_ptr<ElfFile> unpack_sections(const ElfFile& file, bool (*is_wanted)(std::string_view name)) {
    constexpr std::size_t most_sections = 64;
    std::vector<const Section*> sources;
    std::vector<Elf64_Shdr> headers(1);
    std::string names(1, '\0');
    std::uint64_t end = sizeof(Elf64_Ehdr);
    const auto add = [&](Elf64_Word name, Elf64_Word type, std::uint64_t size) {
        headers.push_back({.sh_name = name, .sh_type = type, .sh_offset = end, .sh_size = size, .sh_addralign = 1});
        end = (end + size + alignof(Elf64_Shdr) - 1) & -alignof(Elf64_Shdr);
    };
    for (const Section& section : file.sections()) {
        const std::uint64_t size = is_compressed(section) ? compression_of(section).ch_size : section.bytes.size();
        if (!is_wanted(section.name) || size == 0 || file.section(section.name) != &section) continue;
        if (size > largest_unpacked(section.bytes) || sources.size() == most_sections) return nullptr;
        sources.push_back(&section);
        add(static_cast<Elf64_Word>(names.size()), SHT_PROGBITS, size);
        names.append(section.name).push_back('\0');
    }
    if (sources.empty()) return nullptr;
    add(0, SHT_STRTAB, names.size());

    Elf64_Ehdr header = records<Elf64_Ehdr>(file.bytes()).front();
    header.e_phoff = 0;
    header.e_phnum = 0;
    header.e_shoff = end;
    header.e_shnum = static_cast<Elf64_Half>(headers.size());
    header.e_shstrndx = static_cast<Elf64_Half>(headers.size() - 1);
    const std::size_t table_size = std::span(headers).size_bytes();
    return ElfFile::from_bytes(end + table_size, [&](std::span<std::uint8_t> image) {
        std::memcpy(image.data(), &header, sizeof header);
        std::memcpy(&image[end], headers.data(), table_size);
        std::ranges::copy(names, &image[headers.back().sh_offset]);
        for (std::size_t i = 0; i < sources.size(); ++i)
            if (!unpack(*sources[i], image.subspan(headers[i + 1].sh_offset, headers[i + 1].sh_size))) return false;
        return true;
    });
}

DebugInformation::DebugInformation(const ElfFile* file) : dwarf_(nullptr, dwarf_end) {
    if (file && std::ranges::any_of(file->sections(), is_compressed)) {
        unpacked_ = unpack_sections(*file, is_read);
        file = unpacked_.get();
    }
    if (file) dwarf_.reset(dwarf_begin_elf(file->elf(), DWARF_C_READ, nullptr));
}

} // namespace pleat

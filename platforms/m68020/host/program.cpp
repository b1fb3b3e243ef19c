#include "platforms/m68020/host/program.hpp"

#include "common/error.hpp"
#include "common/files.hpp"

#include <gelf.h>

namespace pleat::m68020 {
namespace {

constexpr std::size_t largest_file = 1 << 30;
constexpr std::uint64_t address_space = 0xffff0000;

/// Functions, and the labels that assembly programs export in their place.
std::vector<Symbol> read_symbols(Elf* elf) {
    std::vector<Symbol> symbols;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section));) {
        GElf_Shdr table{};
        if (!gelf_getshdr(section, &table) || table.sh_type != SHT_SYMTAB) continue;
        Elf_Data* const data = elf_getdata(section, nullptr);
        GElf_Sym symbol{};
        for (int i = 0; gelf_getsym(data, i, &symbol); ++i) {
            const int type = GELF_ST_TYPE(symbol.st_info);
            if (type != STT_FUNC && (type != STT_NOTYPE || GELF_ST_BIND(symbol.st_info) == STB_LOCAL)) continue;
            GElf_Shdr home{};
            const char* const name = elf_strptr(elf, table.sh_link, symbol.st_name);
            if (!gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) || (home.sh_flags & SHF_EXECINSTR) == 0 ||
                symbol.st_value - home.sh_addr >= home.sh_size || !name || *name == 0)
                continue;
            const auto end = symbol.st_size != 0 ? symbol.st_value + symbol.st_size : home.sh_addr + home.sh_size;
            symbols.push_back({static_cast<u32>(symbol.st_value), static_cast<u32>(end), name});
        }
    }
    return symbols;
}

} // namespace

Program::Program(const std::string& path) : file(path) {
    std::string image = read_whole_file(path, largest_file);
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(image.data(), image.size()), elf_end);
    GElf_Ehdr header{};
    if (!gelf_getehdr(elf.get(), &header) || header.e_machine != EM_68K || gelf_getclass(elf.get()) != ELFCLASS32)
        fail("{} is not an m68k ELF program, and pleat has no agent for other processors", path);
    const auto require_static = [&](bool is_static) {
        if (!is_static) fail("{} is not a static executable; link it with -static", path);
    };
    require_static(header.e_type == ET_EXEC);
    entry = static_cast<u32>(header.e_entry);
    header_count = header.e_phnum;

    for (int i = 0; i < header.e_phnum; ++i) {
        GElf_Phdr part{};
        if (!gelf_getphdr(elf.get(), i, &part)) fail("{} is damaged: {}", path, elf_errmsg(-1));
        require_static(part.p_type != PT_INTERP);
        if (part.p_type != PT_LOAD || part.p_memsz == 0) continue;
        if (part.p_filesz > part.p_memsz || part.p_vaddr + part.p_memsz > address_space ||
            (part.p_filesz != 0 && part.p_offset + part.p_filesz > image.size()) ||
            (!segments.empty() && part.p_vaddr < extent.end))
            fail("{} is damaged or cut short", path);
        const Segment& segment =
            segments.emplace_back(Segment{static_cast<u32>(part.p_vaddr), static_cast<u32>(part.p_memsz),
                                          part.p_filesz != 0 ? image.substr(part.p_offset, part.p_filesz) : ""});
        extent = {std::min(extent.begin, segment.address), segment.address + segment.size};
        if ((part.p_flags & PF_X) != 0) code_size += segment.size;
        if (header.e_phoff - part.p_offset < part.p_filesz)
            headers = static_cast<u32>(part.p_vaddr + header.e_phoff - part.p_offset);
    }
    if (segments.empty()) fail("{} has nothing to load", path);
    symbols = read_symbols(elf.get());
}

} // namespace pleat::m68020

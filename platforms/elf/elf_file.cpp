#include "platforms/elf/elf_file.hpp"

#include "common/descriptor.hpp"
#include "common/fiber.hpp"
#include "platforms/elf/machine.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <map>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/user.h>

namespace pleat {
namespace {

constexpr std::uint64_t largest_loaded_image = 4ULL << 30;

/// The end of each mapped image, by its start.
std::map<std::uintptr_t, std::uintptr_t>& images() {
    static auto& mapped = *new std::map<std::uintptr_t, std::uintptr_t>; // outlives every static ElfFile
    return mapped;
}

std::mutex images_mutex; ///< no image is read while this is held

/// Reading a mapped file that somebody has since cut short raises SIGBUS. What is gone then reads as zeros.
void replace_lost_page(int, siginfo_t* fault, void*) {
    const auto address = reinterpret_cast<std::uintptr_t>(fault->si_addr);
    const std::scoped_lock lock(images_mutex);
    const auto after = images().upper_bound(address);
    if (after == images().begin() || address >= std::prev(after)->second ||
        mmap(reinterpret_cast<void*>(address & PAGE_MASK), PAGE_SIZE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        std::signal(SIGBUS, SIG_DFL);
        std::raise(SIGBUS);
    }
}

/// Writable, because libelf unpacks compressed sections in place. No descriptor: zeros.
std::span<std::uint8_t> map_image(std::size_t size, int descriptor) {
    const int flags = MAP_PRIVATE | MAP_NORESERVE | (descriptor < 0 ? MAP_ANONYMOUS : 0);
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (start == MAP_FAILED) return {};
    return {static_cast<std::uint8_t*>(start), size};
}

const Elf64_Ehdr* header_of(Bytes image) {
    const auto headers = records<Elf64_Ehdr>(image);
    if (headers.empty()) return nullptr;
    const Elf64_Ehdr& header = headers.front();
    const bool ours = std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
                      header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_machine == machine_type;
    return ours ? &header : nullptr;
}

std::span<const Elf64_Phdr> program_headers_of(Bytes image) {
    const Elf64_Ehdr* const header = header_of(image);
    if (!header) return {};
    return records<Elf64_Phdr>(clipped(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)));
}

/// The program headers and the notes, with the build id, as far as they are loaded with the first page.
Bytes identity_of(Bytes image) {
    std::uint64_t end = 0;
    for (const Elf64_Phdr& part : program_headers_of(image)) {
        if (part.p_type == PT_LOAD && end == 0 && part.p_offset != 0) return {};
        if (part.p_type == PT_LOAD && end == 0)
            end = header_of(image)->e_phoff + program_headers_of(image).size_bytes();
        if (part.p_type == PT_NOTE && end != 0 && part.p_offset < PAGE_SIZE)
            end = std::max(end, part.p_offset + part.p_filesz);
    }
    return clipped(clipped(image, 0, std::min<std::uint64_t>(end, PAGE_SIZE)), sizeof(Elf64_Ehdr));
}

} // namespace

Bytes clipped(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
    if (offset > bytes.size()) return {};
    return bytes.subspan(offset, std::min(size, bytes.size() - offset));
}

std::string_view string_at(Bytes strings, std::uint64_t offset) {
    if (offset >= strings.size()) return {};
    const auto* const text = reinterpret_cast<const char*>(strings.data() + offset);
    return {text, strnlen(text, strings.size() - offset)};
}

bool SymbolTable::superseded(const Elf64_Sym& symbol) const {
    constexpr Elf64_Versym hidden = 0x8000;
    const auto index = static_cast<std::size_t>(&symbol - symbols.data());
    if (index < versions.size()) return (versions[index] & hidden) != 0;
    const std::string_view text = name(symbol);
    return text.find('@') != text.npos && text.find("@@") == text.npos;
}

bool SymbolTable::mentions(std::string_view text) const {
    return !strings.empty() && memmem(strings.data(), strings.size(), text.data(), text.size());
}

ElfFile::ElfFile(std::span<std::uint8_t> image, Bias applied_bias) : image_(image), applied_bias_(applied_bias) {
    [[maybe_unused]] static const bool prepared = [] {
        struct sigaction action {};
        action.sa_sigaction = replace_lost_page;
        action.sa_flags = SA_SIGINFO;
        sigaction(SIGBUS, &action, nullptr);
        return elf_version(EV_CURRENT) != EV_NONE;
    }();
    const auto start = reinterpret_cast<std::uintptr_t>(image.data());
    const std::scoped_lock lock(images_mutex);
    images()[start] = start + image.size();
}

ElfFile::~ElfFile() {
    elf_end(elf_);
    const std::scoped_lock lock(images_mutex);
    images().erase(reinterpret_cast<std::uintptr_t>(image_.data()));
    munmap(image_.data(), image_.size());
}

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    auto parsed = file ? parse(map_image(static_cast<std::size_t>(status.st_size), file.get()), {}) : nullptr;
    if (parsed) parsed->from_file_ = true;
    return parsed;
}

std::unique_ptr<ElfFile> ElfFile::from_memory(const MemoryReader& read, Address header) {
    alignas(Elf64_Ehdr) std::array<std::uint8_t, PAGE_SIZE> first_page{};
    read(header, first_page);
    std::vector<Elf64_Phdr> loads;
    std::uint64_t size = 0;
    for (const Elf64_Phdr& part : program_headers_of(first_page)) {
        if (part.p_type != PT_LOAD) continue;
        if (part.p_offset > largest_loaded_image || part.p_filesz > largest_loaded_image) return nullptr;
        size = std::max(size, part.p_offset + part.p_filesz);
        loads.push_back(part);
    }
    if (size < sizeof(Elf64_Ehdr)) return nullptr;
    const std::span<std::uint8_t> image = map_image(size, -1);
    if (image.empty()) return nullptr;

    const Bias bias(LinkAddress(loads.front().p_vaddr - loads.front().p_offset), header);
    for (const Elf64_Phdr& part : loads)
        read(bias + LinkAddress(part.p_vaddr), image.subspan(part.p_offset, part.p_filesz));
    auto& copy = *reinterpret_cast<Elf64_Ehdr*>(image.data());
    // Section headers are not loaded.
    copy.e_shoff = 0;
    copy.e_shnum = 0;
    copy.e_shstrndx = 0;
    return parse(image, bias);
}

std::unique_ptr<ElfFile> ElfFile::from_bytes(std::size_t size,
                                             const std::function<bool(std::span<std::uint8_t>)>& fill) {
    const std::span<std::uint8_t> image = map_image(size, -1);
    if (image.empty() || fill(image)) return parse(image, {});
    munmap(image.data(), image.size());
    return nullptr;
}

std::unique_ptr<ElfFile> ElfFile::parse(std::span<std::uint8_t> image, Bias applied_bias) {
    if (image.empty()) return nullptr;
    std::unique_ptr<ElfFile> file(new ElfFile(image, applied_bias));
    if (!header_of(image)) return nullptr;
    file->elf_ = elf_memory(reinterpret_cast<char*>(image.data()), image.size());

    const Bytes identity = identity_of(image);
    file->identity_.assign(identity.begin(), identity.end());
    file->program_headers_ = program_headers_of(image);
    for (const Elf64_Phdr& part : file->program_headers_) {
        const Bytes bytes = clipped(image, part.p_offset, part.p_filesz);
        if (part.p_type == PT_DYNAMIC) file->dynamic_ = records<Elf64_Dyn>(bytes);
        if (part.p_type == PT_LOAD && part.p_vaddr <= UINT64_MAX - bytes.size())
            file->segments_.push_back(
                {LinkAddress(part.p_vaddr), bytes, (part.p_flags & PF_X) != 0, (part.p_flags & PF_W) != 0});
    }

    // The loader ignores sections, so a program runs however wrong they are.
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file->elf_, section));) {
        Elf64_Shdr header{};
        gelf_getshdr(section, &header);
        const Bytes bytes = header.sh_type == SHT_NOBITS ? Bytes() : clipped(image, header.sh_offset, header.sh_size);
        file->sections_.push_back({{}, header, bytes});
    }
    std::size_t names = 0;
    if (elf_getshdrstrndx(file->elf_, &names) == 0 && names - 1 < file->sections_.size())
        for (Section& section : file->sections_)
            section.name = string_at(file->sections_[names - 1].bytes, section.header.sh_name);
    return file;
}

/// libelf counts the sections only as it opens a file.
Elf* ElfFile::open_without_sections() const {
    auto& header = *reinterpret_cast<Elf64_Ehdr*>(image_.data());
    const Elf64_Off offset = std::exchange(header.e_shoff, 0);
    const Elf64_Half count = std::exchange(header.e_shnum, 0);
    Elf* const opened = elf_memory(reinterpret_cast<char*>(image_.data()), image_.size());
    header.e_shoff = offset;
    header.e_shnum = count;
    return opened;
}

LinkAddress ElfFile::entry_point() const { return LinkAddress(records<Elf64_Ehdr>(image_).front().e_entry); }

Bytes ElfFile::bytes_at(LinkAddress address) const {
    for (const Segment& segment : segments_)
        if (address - segment.address < segment.bytes.size()) return segment.bytes.subspan(address - segment.address);
    return {};
}

bool ElfFile::is_code(LinkAddress address) const {
    return std::ranges::any_of(segments_, [&](const Segment& segment) {
        return segment.executable && address - segment.address < segment.bytes.size();
    });
}

const Section* ElfFile::section(std::string_view name) const {
    const auto found = std::ranges::find(sections_, name, &Section::name);
    return found == sections_.end() ? nullptr : &*found;
}

std::string ElfFile::build_id() const {
    const void* id = nullptr;
    const ssize_t size = elf_ ? dwelf_elf_gnu_build_id(elf_, &id) : 0;
    std::string text;
    for (ssize_t i = 0; i < std::min<ssize_t>(size, 64); ++i)
        text += fmt::format("{:02x}", static_cast<const std::uint8_t*>(id)[i]);
    return text;
}

std::optional<std::uint64_t> ElfFile::dynamic(Elf64_Sxword tag) const {
    for (const Elf64_Dyn& entry : dynamic_) {
        if (entry.d_tag == DT_NULL) break;
        if (entry.d_tag == tag) return entry.d_un.d_val;
    }
    return std::nullopt;
}

Bytes ElfFile::dynamic_table(Elf64_Sxword address_tag, Elf64_Sxword size_tag) const {
    const auto address = dynamic(address_tag);
    return address ? clipped(bytes_at(as_linked(*address)), 0, dynamic(size_tag).value_or(UINT64_MAX)) : Bytes();
}

std::string_view ElfFile::soname() const {
    return string_at(dynamic_table(DT_STRTAB, DT_STRSZ), dynamic(DT_SONAME).value_or(UINT64_MAX));
}

/// Only the hash tables tell, where there are no sections.
std::size_t ElfFile::dynamic_symbol_count() const {
    if (const auto hash = records<std::uint32_t>(dynamic_table(DT_HASH)); hash.size() >= 2) return hash[1];
    const auto hash = records<std::uint32_t>(dynamic_table(DT_GNU_HASH));
    if (hash.size() < 4) return 0;
    const std::size_t first_hashed = hash[1], buckets = 4 + 2 * std::size_t{hash[2]}, chains = buckets + hash[0];
    if (chains > hash.size() || hash[0] == 0) return 0;
    std::size_t last = std::ranges::max(hash.subspan(buckets, hash[0]));
    if (last < first_hashed) return first_hashed;
    while (chains + last - first_hashed < hash.size() && (hash[chains + last - first_hashed] & 1) == 0) ++last;
    return last + 1;
}

SymbolTable ElfFile::dynamic_symbols() const {
    return {records<Elf64_Sym>(clipped(dynamic_table(DT_SYMTAB), 0, dynamic_symbol_count() * sizeof(Elf64_Sym))),
            dynamic_table(DT_STRTAB, DT_STRSZ), records<Elf64_Versym>(dynamic_table(DT_VERSYM))};
}

SymbolTable ElfFile::static_symbols() const {
    for (const Section& section : sections_) {
        const std::size_t strings = std::size_t{section.header.sh_link} - 1; // the null section is not listed
        if (section.header.sh_type == SHT_SYMTAB && strings < sections_.size())
            return {records<Elf64_Sym>(section.bytes), sections_[strings].bytes, {}};
    }
    return {};
}

std::vector<LinkAddress> ElfFile::relocation_targets() const {
    std::vector<LinkAddress> targets;
    const auto keep = [&](LinkAddress target) {
        if (is_code(target)) targets.push_back(target);
    };
    const auto symbols = dynamic_symbols().symbols;
    for (const Elf64_Rela& relocation : relocations()) {
        const auto type = ELF64_R_TYPE(relocation.r_info);
        const auto symbol = ELF64_R_SYM(relocation.r_info);
        const auto addend = static_cast<std::uint64_t>(relocation.r_addend);
        if (type == relative_relocation) keep(LinkAddress(addend));
        if (type == absolute_relocation && symbol < symbols.size() && symbols[symbol].st_shndx != SHN_UNDEF)
            keep(LinkAddress(symbols[symbol].st_value) + addend);
    }

    // Packed relocations: an even word is a place, an odd one a bitmap of the 63 places that follow.
    const auto keep_stored = [&](LinkAddress place) {
        if (const auto words = records<std::uint64_t>(bytes_at(place)); !words.empty()) keep(as_linked(words.front()));
    };
    LinkAddress next{};
    for (const std::uint64_t word : records<std::uint64_t>(dynamic_table(DT_RELR, DT_RELRSZ))) {
        if (word % 2 == 0) {
            keep_stored(LinkAddress(word));
            next = LinkAddress(word) + sizeof word;
            continue;
        }
        for (int bit = 1; bit < 64; ++bit, next += sizeof word)
            if (word >> bit & 1) keep_stored(next);
    }
    return targets;
}

std::vector<Import> ElfFile::imports(std::span<const std::string> names) const {
    const SymbolTable table = dynamic_symbols();
    std::map<std::size_t, Import> found; // by the symbol's index
    for (std::size_t index = 0; index < table.symbols.size(); ++index) {
        if (table.symbols[index].st_shndx != SHN_UNDEF) continue;
        const auto name = std::ranges::find(names, table.name(table.symbols[index]));
        if (name != names.end()) found[index] = {*name, {}};
    }
    if (found.empty()) return {};
    // Any other reference than the linkage table's is filled in at once.
    for (const Bytes relocations : {dynamic_table(DT_JMPREL, DT_PLTRELSZ), dynamic_table(DT_RELA, DT_RELASZ)}) {
        for (const Elf64_Rela& relocation : records<Elf64_Rela>(relocations)) {
            const auto entry = found.find(ELF64_R_SYM(relocation.r_info));
            const bool lazy = ELF64_R_TYPE(relocation.r_info) == jump_slot_relocation;
            if (entry != found.end())
                entry->second.lazy_slot = lazy ? std::optional(LinkAddress(relocation.r_offset)) : std::nullopt;
        }
    }
    std::vector<Import> imports;
    for (const auto& [index, one] : found) imports.push_back(one);
    return imports;
}

bool ElfFile::is_loaded_at(const MemoryReader& read, Address start) const {
    std::array<std::uint8_t, PAGE_SIZE> room;
    const std::span loaded = std::span(room).first(identity_.size());
    return read(start + sizeof(Elf64_Ehdr), loaded) == loaded.size() && std::ranges::equal(loaded, identity_);
}

void ElfFile::release_pages() const {
    if (!from_file_) return;
    // The section headers must stay, since libelf changes them as it unpacks.
    const std::uint64_t headers = records<Elf64_Ehdr>(image_).front().e_shoff;
    const std::uint64_t before = std::min<std::uint64_t>(headers, image_.size()) & PAGE_MASK;
    const std::uint64_t after = (before + (sections_.size() + 1) * sizeof(Elf64_Shdr) + 2 * PAGE_SIZE) & PAGE_MASK;
    constexpr std::uint64_t piece = 4 << 20;
    for (std::uint64_t at = 0; at < before; at += piece) {
        yield_if_due();
        madvise(&image_[at], std::min(piece, before - at), MADV_DONTNEED);
    }
    if (after < image_.size()) madvise(&image_[after], image_.size() - after, MADV_DONTNEED);
}

} // namespace pleat

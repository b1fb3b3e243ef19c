#include "platforms/linux/symbols/address_space.hpp"

#include "common/descriptor.hpp"
#include "platforms/linux/symbols/elf_file.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/user.h>

namespace pleat {

/// A line of /proc/PID/maps.
struct MappedFile {
    Mapping range;
    std::uint64_t offset = 0;
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::string_view path;
    bool deleted = false;
    Address header = 0;  ///< where the start of the same file was last mapped
    bool copied = false; ///< it may be a copy of the file's code, and has no offset
};

namespace {

/// Modules that no process maps any more, kept because the next process will likely map them again.
constexpr std::size_t spare_modules = 256;
constexpr std::string_view deleted_mark = " (deleted)";

std::string read_maps(int tid) {
    const Descriptor file(open(fmt::format("/proc/{}/maps", tid).c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    std::array<char, 16384> part;
    for (ssize_t size = 0; (size = read(file.get(), part.data(), part.size())) > 0;)
        text.append(part.data(), static_cast<std::size_t>(size));
    return text;
}

std::string_view without_deleted_mark(std::string_view path) {
    return path.ends_with(deleted_mark) ? path.substr(0, path.size() - deleted_mark.size()) : path;
}

MappedFile parse_line(std::string_view line) {
    const auto skip = [&](std::size_t size) { line.remove_prefix(std::min(size, line.size())); };
    const auto number = [&](int base) {
        std::uint64_t value = 0;
        skip(static_cast<std::size_t>(std::from_chars(line.begin(), line.end(), value, base).ptr - line.begin()) + 1);
        return value;
    };
    MappedFile file;
    file.range.begin = number(16);
    file.range.end = number(16);
    file.range.executable = line.size() > 2 && line[2] == 'x';
    skip(5);
    file.offset = number(16);
    file.device = number(16) << 32;
    file.device |= number(16);
    file.inode = number(10);
    skip(line.find_first_not_of(' '));
    file.path = without_deleted_mark(line);
    file.deleted = file.path.size() != line.size();
    return file;
}

std::string executable_of(int tid) {
    std::array<char, PATH_MAX> path;
    const ssize_t size = readlink(fmt::format("/proc/{}/exe", tid).c_str(), path.data(), path.size());
    return std::string(without_deleted_mark({path.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}));
}

/// For file systems whose inode numbers differ between stat and the maps, as overlays' can.
bool starts_alike(int tid, const MappedFile& mapped, const std::string& path) {
    std::array<std::uint8_t, PAGE_SIZE> in_process{}, in_file{};
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    return read_memory(tid, mapped.header, in_process) > 0 && read(file.get(), in_file.data(), in_file.size()) > 0 &&
           in_process == in_file;
}

/// Where the module lies, given that `mapped` shows some of its code.
std::optional<LoadedModule> locate(std::shared_ptr<const Module> module, const MappedFile& mapped) {
    std::optional<Address> bias;
    Address begin = UINT64_MAX, end = 0;
    for (const Elf64_Phdr& part : module->elf().program_headers()) {
        if (part.p_type != PT_LOAD) continue;
        begin = std::min(begin, part.p_vaddr & PAGE_MASK);
        end = std::max(end, part.p_vaddr + part.p_memsz);
        if (mapped.copied) {
            if (part.p_flags & PF_X && mapped.header - begin + (part.p_vaddr & PAGE_MASK) == mapped.range.begin)
                bias = mapped.header - begin;
        } else if (!bias && part.p_flags & PF_X && mapped.offset >= (part.p_offset & PAGE_MASK) &&
                   mapped.offset < part.p_offset + part.p_filesz)
            bias = mapped.range.begin - mapped.offset + part.p_offset - part.p_vaddr;
    }
    if (!bias || *bias + begin > mapped.range.begin || *bias + end <= mapped.range.begin) return std::nullopt;
    return LoadedModule{std::move(module), *bias, *bias + begin, *bias + end, false, mapped.device, mapped.inode};
}

} // namespace

struct ModuleCache::State {
    /// Device, inode, size and time of change: a rebuilt file often gets the inode of the old one.
    using Key = std::array<std::uint64_t, 4>;
    struct Entry {
        std::shared_ptr<const Module> module;
        std::uint64_t last_use = 0;
        bool worth_keeping = true;
        bool announced = false;
    };

    Sink& sink;
    std::map<Key, Entry> entries;
    std::uint64_t uses = 0;

    static Key key_of(const struct stat& status) {
        return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
                static_cast<std::uint64_t>(to_nanos(status.st_mtim))};
    }

    Entry* known(const Key& key) {
        const auto found = entries.find(key);
        const bool valid =
            found != entries.end() && (found->second.worth_keeping || found->second.module.use_count() > 1);
        return valid ? &found->second : nullptr;
    }

    Entry& admit(const Key& key, Entry entry) {
        forget_oldest_spares();
        entry.last_use = ++uses;
        return entries[key] = std::move(entry);
    }

    std::shared_ptr<const Module> use(Entry& entry, bool executable) {
        entry.last_use = ++uses;
        const Module& module = *entry.module;
        if (!std::exchange(entry.announced, true))
            sink.module_loaded(
                {module.name(), module.file(), module.build_id(), executable, [weak = std::weak_ptr(entry.module)] {
                     const auto alive = weak.lock();
                     return alive ? alive->procedure_names() : std::vector<std::string>();
                 }});
        return entry.module;
    }

    void forget_oldest_spares() {
        if (entries.size() < spare_modules) return;
        std::vector<std::pair<std::uint64_t, Key>> spares;
        for (const auto& [key, entry] : entries)
            if (entry.module.use_count() == 1) spares.emplace_back(entry.last_use, key);
        std::ranges::sort(spares, std::greater());
        for (std::size_t i = spare_modules - 1; i < spares.size(); ++i) entries.erase(spares[i].second);
    }
};

ModuleCache::ModuleCache(Sink& sink) : state_(new State{sink}) {}
ModuleCache::~ModuleCache() = default;

std::shared_ptr<const Module> ModuleCache::module_of(int tid, const MappedFile& mapped, bool executable) {
    const std::string path(mapped.path), root = fmt::format("/proc/{}/root", tid);
    const bool vdso = mapped.inode == 0;
    if (!vdso) {
        // The maps give the path from our root if the file lies below it, and else from the process's.
        const std::string held =
            executable ? fmt::format("/proc/{}/exe", tid)
                       : fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapped.range.begin, mapped.range.end);
        for (const std::string& candidate : {root + path, path, held}) {
            struct stat status {};
            if (stat(candidate.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
            if (candidate != held &&
                (mapped.deleted || (status.st_ino != mapped.inode && !starts_alike(tid, mapped, candidate))))
                continue;
            const State::Key key = State::key_of(status);
            if (State::Entry* const entry = state_->known(key)) return state_->use(*entry, executable);
            if (auto file = ElfFile::open(candidate))
                return state_->use(state_->admit(key, {std::make_shared<Module>(std::move(file), path, root)}),
                                   executable);
        }
    }
    // Such a key tells files apart only while some process holds the inode.
    const State::Key key{mapped.device, mapped.inode, 0, 0};
    if (State::Entry* const entry = state_->known(key)) return state_->use(*entry, executable);
    auto file = ElfFile::from_process(tid, mapped.header);
    if (!file) return nullptr;
    State::Entry entry{.module = std::make_shared<Module>(std::move(file), path, root), .worth_keeping = vdso};
    return state_->use(state_->admit(key, std::move(entry)), executable);
}

void ModuleCache::preload(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || state_->known(State::key_of(status))) return;
    if (auto module = Module::open(path)) state_->admit(State::key_of(status), {std::move(module)}).module->functions();
}

Path LoadedModule::procedure_path(const Function& function) const {
    const std::string& name = module->procedure_name(function);
    return executable ? Path{name} : Path{module->name(), name};
}

bool AddressSpace::refresh(int tid, ModuleCache& cache) {
    const std::string text = read_maps(tid);
    if (text.empty()) return false; // the thread has ended

    std::vector<LoadedModule> modules;
    std::optional<std::string> main_program;
    MappedFile file_start;
    mappings_.clear();
    for (std::size_t at = 0, end = 0; (end = text.find('\n', at)) != text.npos; at = end + 1) {
        MappedFile mapped = parse_line(std::string_view(text).substr(at, end - at));
        mappings_.push_back(mapped.range);
        // Some programs put a copy of their code in its place, for the sake of huge pages.
        if (mapped.range.executable && mapped.range.begin == file_start.range.end && !file_start.range.executable &&
            mapped.inode != file_start.inode && (mapped.path.empty() || mapped.deleted)) {
            const Mapping range = mapped.range;
            mapped = file_start;
            mapped.range = range;
            mapped.copied = true;
        }
        if (mapped.inode == 0 && mapped.path != "[vdso]") continue;
        if (mapped.offset == 0 && !mapped.copied &&
            !(mapped.range.executable && mapped.inode != 0 && mapped.inode == file_start.inode &&
              mapped.range.begin == file_start.range.end)) // lld maps a small file's first page twice
            file_start = mapped;
        if (!mapped.range.executable || (!modules.empty() && mapped.range.begin < modules.back().end)) continue;
        if (file_start.inode == mapped.inode) mapped.header = file_start.range.begin;

        const LoadedModule* const old = module_at(mapped.range.begin);
        const bool known = old && old->inode == mapped.inode && old->device == mapped.device;
        if (!known && !main_program) main_program = executable_of(tid);
        const bool executable = known ? old->executable : mapped.path == *main_program;
        auto module = known ? old->module : cache.module_of(tid, mapped, executable);
        if (auto loaded = module ? locate(std::move(module), mapped) : std::nullopt) {
            loaded->executable = executable;
            modules.push_back(std::move(*loaded));
        }
    }
    const bool changed = !std::ranges::equal(modules, modules_, [](const LoadedModule& a, const LoadedModule& b) {
        return a.module == b.module && a.bias == b.bias;
    });
    if (changed) modules_ = std::move(modules);
    return changed;
}

const LoadedModule* AddressSpace::module_at(Address address) const {
    const auto found = std::ranges::upper_bound(modules_, address, {}, &LoadedModule::end);
    return found != modules_.end() && found->begin <= address ? &*found : nullptr;
}

} // namespace pleat

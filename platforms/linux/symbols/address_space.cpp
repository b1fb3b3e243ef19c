#include "platforms/linux/symbols/address_space.hpp"

#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "common/fiber.hpp"
#include "common/files.hpp"
#include "platforms/elf/debuginfod.hpp"
#include "platforms/elf/missing_function.hpp"
#include "platforms/linux/symbols/auxiliary_vector.hpp"
#include "platforms/linux/symbols/process_memory.hpp"
#include "platforms/runtimes/go/function_table.hpp"
#include "platforms/runtimes/libc/libc.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>
#include <sys/user.h>

namespace pleat {
namespace {

/// Modules that no process maps any more, kept because the next process will likely map them again.
constexpr std::size_t spare_modules = 256;
/// Most tables are read soon after the start, so memory is given back ever more seldom.
constexpr Nanos first_release = 500 * millisecond;
constexpr Nanos longest_release_interval = 10 * second;
constexpr Nanos confirmation_lifetime = 4 * millisecond;
/// Trimming a larger one would hold up the daemon for milliseconds. What is free there is used again.
constexpr std::ptrdiff_t largest_trimmed_heap = 32 << 20;
const char* const heap_start = static_cast<char*>(sbrk(0));

/// Empty if the thread has ended, or if its process has made itself unreadable.
std::string read_maps(int tid) {
    constexpr std::size_t largest = std::size_t{1} << 30;
    try {
        return read_whole_file(fmt::format("/proc/{}/maps", tid), largest);
    } catch (const Error&) {
        return {};
    }
}

std::string root_of(int tid) { return fmt::format("/proc/{}/root", tid); }

std::string executable_of(int tid) {
    std::array<char, PATH_MAX> path;
    const ssize_t size = readlink(fmt::format("/proc/{}/exe", tid).c_str(), path.data(), path.size());
    return std::string(without_deleted_mark({path.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}));
}

/// For file systems whose inode numbers differ between stat and the maps, as overlays' can.
bool starts_alike(int tid, const MappedCode& mapped, const std::string& path) {
    std::array<std::uint8_t, PAGE_SIZE> in_process{}, in_file{};
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    return read_memory(tid, mapped.header, in_process) > 0 && read(file.get(), in_file.data(), in_file.size()) > 0 &&
           in_process == in_file;
}

/// What the loader added to the module's addresses, if `mapped` shows this segment of its code.
std::optional<Bias> bias_of(const Elf64_Phdr& segment, LinkAddress module_begin, const MappedCode& mapped) {
    if (!mapped.offset) {
        const Bias bias(module_begin, mapped.header);
        return bias + LinkAddress(segment.p_vaddr & PAGE_MASK) == mapped.range.begin ? std::optional(bias)
                                                                                     : std::nullopt;
    }
    if (*mapped.offset < (segment.p_offset & PAGE_MASK) || *mapped.offset >= segment.p_offset + segment.p_filesz)
        return std::nullopt;
    return Bias(LinkAddress(segment.p_vaddr), mapped.range.begin - *mapped.offset + segment.p_offset);
}

/// Where the module lies, given that `mapped` shows some of its code.
std::optional<LoadedModule> locate(std::shared_ptr<const Module> module, const MappedCode& mapped, bool executable) {
    if (!module) return std::nullopt;
    std::optional<Bias> bias;
    LinkAddress begin(UINT64_MAX), end;
    for (const Elf64_Phdr& part : module->elf().program_headers()) {
        if (part.p_type != PT_LOAD) continue;
        begin = std::min(begin, LinkAddress(part.p_vaddr & PAGE_MASK));
        end = std::max(end, LinkAddress(part.p_vaddr) + part.p_memsz);
        if (!bias && part.p_flags & PF_X) bias = bias_of(part, begin, mapped);
    }
    if (!bias || *bias + begin > mapped.range.begin || *bias + end <= mapped.range.begin) return std::nullopt;
    return LoadedModule{std::move(module), *bias, *bias + begin, *bias + end, executable, mapped.device, mapped.inode};
}

/// Whether the loader has put the same file elsewhere, and this mapping is no part of that.
bool is_copy(const LoadedModule& loaded, const MappedCode& mapped, const MapsFile& maps) {
    return mapped.header != loaded.begin && std::ranges::any_of(maps.code, [&](const MappedCode& other) {
               if (other.inode != mapped.inode || other.device != mapped.device) return false;
               const auto original = locate(loaded.module, other, loaded.executable);
               return original && original->begin == other.header;
           });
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
        bool executable = false; ///< some process has run it
    };

    Sink& sink;
    std::map<Key, Entry> entries;
    std::uint64_t uses = 0;
    Nanos release_interval = first_release;
    Nanos next_release = now() + first_release;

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
        return entries.insert_or_assign(key, std::move(entry)).first->second;
    }

    std::shared_ptr<const Module> use(Entry& entry, bool executable) {
        entry.last_use = ++uses;
        entry.executable |= executable;
        const Module& module = *entry.module;
        if (entry.announced) return entry.module;
        entry.announced = true;
        sink.resources().module_loaded(
            {module.name(), module.file(), module.build_id(), executable, [weak = std::weak_ptr(entry.module)] {
                 const auto alive = weak.lock();
                 return alive ? alive->procedure_names() : std::vector<std::string>();
             }});
        return entry.module;
    }

    /// The entry of the mapped file, if any of the ways to it is open.
    Entry* from_file(int tid, const MappedCode& mapped, bool executable) {
        const std::string held =
            executable ? fmt::format("/proc/{}/exe", tid)
                       : fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapped.range.begin, mapped.range.end);
        // The maps give the path from our root if the file lies below it, and else from the process's.
        for (const std::string& candidate : {root_of(tid) + mapped.path, mapped.path, held}) {
            struct stat status {};
            if (mapped.deleted && candidate != held) continue;
            if (stat(candidate.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
            if (candidate != held && status.st_ino != mapped.inode && !starts_alike(tid, mapped, candidate)) continue;
            if (Entry* const entry = known(key_of(status))) return entry;
            if (auto file = ElfFile::open(candidate))
                return &admit(key_of(status), {std::make_shared<Module>(std::move(file), mapped.path, root_of(tid),
                                                                        go::function_table_of)});
        }
        return nullptr;
    }

    Entry* from_memory(int tid, const MappedCode& mapped) {
        // Without a size and a time, the key is unique only while some process holds the inode.
        const Key key{mapped.device, mapped.inode, 0, 0};
        if (Entry* const entry = known(key)) return entry;
        auto file = ElfFile::from_memory(memory_of(tid), mapped.header);
        if (!file) return nullptr;
        return &admit(
            key, {.module = std::make_shared<Module>(std::move(file), mapped.path, root_of(tid), go::function_table_of),
                  .worth_keeping = mapped.inode == 0});
    }

    /// Unused modules whose files have been removed are dropped, since our mapping would keep their disk space in use.
    void forget_removed_spares() {
        std::erase_if(entries, [](const auto& keyed) {
            const auto& [key, entry] = keyed;
            struct stat status {};
            return entry.module.use_count() == 1 &&
                   (stat(entry.module->file().c_str(), &status) != 0 || key_of(status) != key);
        });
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

std::shared_ptr<const Module> ModuleCache::module_of(int tid, const MappedCode& mapped, bool executable) {
    State::Entry* entry = mapped.inode == 0 ? nullptr : state_->from_file(tid, mapped, executable);
    if (!entry) entry = state_->from_memory(tid, mapped);
    return entry ? state_->use(*entry, executable) : nullptr;
}

std::string ModuleCache::why_missing(const std::string& function) const {
    constexpr std::size_t most_programs = 8;
    std::vector<State::Entry> programs;
    for (const auto& [key, entry] : state_->entries)
        if (entry.executable) programs.push_back(entry);
    // A launcher such as a shell is mostly stripped, and is not what the user means.
    std::ranges::sort(programs, std::greater(), &State::Entry::last_use);
    programs.resize(std::min(programs.size(), most_programs));
    std::string reason;
    for (const State::Entry& program : programs) {
        if (!program.module->is_stripped()) return pleat::why_missing(*program.module, function);
        if (reason.empty()) reason = pleat::why_missing(*program.module, function);
    }
    return reason;
}

void ModuleCache::collect() {
    if (has_debuginfod_servers())
        for (const std::string& problem : take_debuginfod_problems()) state_->sink.notice(problem);
    if (now() < state_->next_release) return;
    state_->next_release = now() + state_->release_interval;
    state_->release_interval = std::min(2 * state_->release_interval, longest_release_interval);
    state_->forget_removed_spares();
    std::vector<std::shared_ptr<const Module>> modules;
    for (const auto& [key, entry] : state_->entries) modules.push_back(entry.module);
    const Yielding yielding(true);
    for (const auto& module : modules) module->release_pages();
    if (static_cast<char*>(sbrk(0)) - heap_start < largest_trimmed_heap) malloc_trim(0);
}

void ModuleCache::preload(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || state_->known(State::key_of(status))) return;
    const auto module = Module::open(path, go::function_table_of);
    if (!module) return;
    state_->admit(State::key_of(status), {module});
    module->functions();
}

bool is_unloaded(const LoadedModule& loaded, int tid) {
    if (loaded.executable || loaded.is_copy || loaded.replaced || libc::is_glibc(*loaded.module) ||
        now() - loaded.confirmed_at < confirmation_lifetime)
        return loaded.replaced;
    loaded.confirmed_at = now();
    loaded.replaced = !loaded.module->elf().is_loaded_at(memory_of(tid), loaded.begin);
    return loaded.replaced;
}

bool AddressSpace::refresh(int tid, ModuleCache& cache) {
    MapsFile maps(read_maps(tid));
    if (maps.mappings.empty()) return false;
    mappings_ = std::move(maps.mappings);

    std::vector<LoadedModule> modules;
    std::optional<std::string> main_program;
    for (const MappedCode& mapped : maps.code) {
        if (!modules.empty() && mapped.range.begin < modules.back().end) continue;
        const LoadedModule* const old = module_at(mapped.range.begin);
        // A rebuilt library often gets both the inode and the place of the old one.
        const bool known = old && old->inode == mapped.inode && old->device == mapped.device && !old->replaced;
        if (!known && !main_program) main_program = executable_of(tid);
        const bool executable = known ? old->executable : mapped.path == *main_program;
        auto loaded = locate(known ? old->module : cache.module_of(tid, mapped, executable), mapped, executable);
        if (!loaded) continue;
        if (is_copy(*loaded, mapped, maps)) {
            loaded->is_copy = true;
            loaded->begin = mapped.range.begin;
            loaded->end = mapped.range.end;
        }
        modules.push_back(std::move(*loaded));
    }
    const bool changed = !std::ranges::equal(modules, modules_, [](const LoadedModule& a, const LoadedModule& b) {
        return a.module == b.module && a.bias == b.bias && a.begin == b.begin;
    });
    if (changed) {
        modules_ = std::move(modules);
        const Address loader_bias = auxiliary_value(tid, AT_BASE);
        for (LoadedModule& loaded : modules_) loaded.loader = loader_bias != 0 && loaded.bias == Bias({}, loader_bias);
    }
    for (const LoadedModule& loaded : modules_) loaded.replaced = false;
    return changed;
}

const LoadedModule* AddressSpace::executable() const {
    const auto found = std::ranges::find_if(modules_, [](const auto& one) { return one.executable && !one.is_copy; });
    return found == modules_.end() ? nullptr : &*found;
}

const LoadedModule* AddressSpace::module_at(Address address) const {
    const auto found = std::ranges::upper_bound(modules_, address, {}, &LoadedModule::end);
    return found != modules_.end() && found->begin <= address ? &*found : nullptr;
}

} // namespace pleat

#include "platforms/linux/probes/slab.hpp"

#include "common/error.hpp"

#include <climits>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <thread>

namespace pleat {
namespace {

constexpr std::uint64_t magic = 0x6261'6c73'2d74'6c70; // "plt-slab"

void futex(void* word, int operation, std::uint32_t value) { syscall(SYS_futex, word, operation, value, nullptr); }

long checked(long result, const char* deed) {
    if (result < 0) fail("it cannot {} memory for the counters: {}", deed, std::strerror(static_cast<int>(-result)));
    return result;
}

/// Then even memory that no file system limits can be refused.
bool overcommit_is_off() {
    static const bool off = proc_text("sys/vm/overcommit_memory").starts_with('2');
    return off;
}

} // namespace

/// Waits for the bell. It owns SLAB_OWNER as a robust futex, so the kernel marks that word when the daemon dies.
class Slab::Listener {
public:
    Listener(std::uint8_t* slab, EventLoop& loop, std::function<void()> ring)
        : slab_(slab), head_({slab, PAGE_SIZE}, -1, 0),
          thread_([this, &loop, ring = std::move(ring)] { listen(loop, ring); }) {
        tid_.wait(0);
    }

    ~Listener() {
        stopping_ = true;
        ++head_.at<std::uint32_t>(SLAB_BELL);
        futex(slab_ + SLAB_BELL, FUTEX_WAKE, INT_MAX);
        thread_.join();
    }

    std::uint32_t tid() const { return tid_; }

private:
    void listen(EventLoop& loop, const std::function<void()>& ring) {
        // The list stays in our own memory, out of the program's reach.
        list_ = {{&entry_}, slab_ + SLAB_OWNER - reinterpret_cast<std::uint8_t*>(&entry_), nullptr};
        entry_.next = &list_.list;
        syscall(SYS_set_robust_list, &list_, sizeof list_);
        head_.at<std::uint32_t>(SLAB_OWNER) = static_cast<std::uint32_t>(gettid());
        tid_ = static_cast<std::uint32_t>(gettid());
        tid_.notify_one();
        const auto posted = std::make_shared<std::atomic<bool>>(false);
        for (;;) {
            const std::uint32_t seen = head_.at<std::uint32_t>(SLAB_BELL);
            if (stopping_) return;
            futex(slab_ + SLAB_BELL, FUTEX_WAIT, seen);
            if (stopping_ || posted->exchange(true)) continue;
            loop.post([posted, ring] {
                *posted = false;
                ring();
            });
        }
    }

    std::uint8_t* slab_;
    Slot head_;
    robust_list_head list_{};
    robust_list entry_{};
    std::atomic<std::uint32_t> tid_ = 0;
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

Slab::Slab(Standstill& standstill, std::size_t slot_size, std::size_t slots, EventLoop& loop,
           std::function<void()> ring)
    : slot_size_(slot_size), size_(offset_of(slots)) {
    create(standstill.errand(), standstill.process());
    if (!standstill.errand().filtered() && !overcommit_is_off()) reserved_ = slots;
    for (std::size_t index = slots; index > 0;) free_.push_back(--index);
    if (reserved_ == slots && slot_size <= Slot::largest_read_whole) file_ = Descriptor();
    try {
        listener_ = std::make_unique<Listener>(local_, loop, std::move(ring));
    } catch (const std::system_error& error) {
        munmap(local_, size_);
        fail("pleatd cannot start a thread for it: {}; raise `ulimit -u`", error.what());
    }
}

std::size_t Slab::offset_of(std::size_t index) const {
    // A hole after each ends the search for its last.
    const std::size_t gap = slot_size_ > Slot::largest_read_whole ? 2 * PAGE_SIZE : 0;
    return PAGE_SIZE + index * (slot_size_ + gap);
}

void Slab::create(Errand& errand, const Process& process) {
    // A seccomp filter may kill for memfd_create, but not for what a dynamic loader does.
    const long theirs =
        checked(errand.filtered() ? errand.open(SYS_openat, {static_cast<Address>(AT_FDCWD), errand.lend("/dev/shm"),
                                                             O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR})
                                  : errand.open(SYS_memfd_create, {errand.lend("pleat"), MFD_CLOEXEC}),
                "get");
    file_ = Descriptor(open(fmt::format("/proc/{}/fd/{}", process.any_thread(), theirs).c_str(), O_RDWR | O_CLOEXEC));
    if (!file_ && errno == EMFILE) fail_errno("pleatd cannot open the counters' memory");
    struct stat status {};
    if (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 0 || status.st_size != 0)
        fail("its descriptors are hidden from pleat, as after a change of user");
    if (fchmod(file_.get(), S_IRUSR | S_IWUSR) != 0 || ftruncate(file_.get(), static_cast<off_t>(size_)) != 0 ||
        pwrite(file_.get(), &magic, sizeof magic, SLAB_MAGIC) != sizeof magic)
        fail_errno("there is no memory for the counters");
    remote_ = static_cast<Address>(checked(
        errand.call(SYS_mmap, {0, size_, PROT_READ | PROT_WRITE, MAP_SHARED, static_cast<Address>(theirs), 0}), "map"));
    void* const ours = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (ours == MAP_FAILED) fail_errno("there is no memory for the counters");
    local_ = static_cast<std::uint8_t*>(ours);
}

bool Slab::is_owner_word(const Process& process, Address word) {
    return word % PAGE_SIZE == SLAB_OWNER && process.read_word(word - SLAB_OWNER + SLAB_MAGIC) == magic;
}

std::vector<Mapping> Slab::find_all(const Process& process) {
    std::vector<Mapping> slabs;
    const std::string maps = proc_text(process.any_thread(), "maps");
    for (const std::string_view name : {"/memfd:pleat ", "/shm/#"}) {
        for (std::size_t at = 0; (at = maps.find(name, at)) != maps.npos; ++at) {
            Mapping mapping;
            std::sscanf(&maps[maps.rfind('\n', at) + 1], "%lx-%lx", &mapping.begin, &mapping.end);
            if (process.read_word(mapping.begin + SLAB_MAGIC) == magic) slabs.push_back(mapping);
        }
    }
    return slabs;
}

Slab::~Slab() {
    listener_.reset();
    munmap(local_, size_);
}

bool Slab::reserve(std::size_t slots) {
    if (slots > reserved_ && fallocate(file_.get(), 0, static_cast<off_t>(offset_of(reserved_)),
                                       static_cast<off_t>(offset_of(slots) - offset_of(reserved_))) == 0)
        reserved_ = slots;
    return slots <= reserved_;
}

std::optional<std::size_t> Slab::take(const Slot::Copy& contents) {
    if (free_.empty() || !reserve(free_.back() + 1)) return std::nullopt;
    const std::size_t index = free_.back();
    free_.pop_back();
    const Slot fresh = slot(index);
    fresh.assign(contents);
    fresh.at(SLOT_SIGNAL_PC) = 0;
    fresh.at(SLOT_SLAB) = remote_;
    fresh.at<std::uint32_t>(SLOT_OWNER) = listener_->tid();
    return index;
}

void Slab::wake_waiters() const { futex(local_ + SLAB_OWNER, FUTEX_WAKE, INT_MAX); }

} // namespace pleat

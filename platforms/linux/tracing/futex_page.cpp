#include "platforms/linux/tracing/futex_page.hpp"

#include "common/error.hpp"
#include "platforms/arch/slot.h"

#include <climits>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr std::uint64_t magic = 0x6c6c'6562'2d74'6c70; // "plt-bell"

void futex(void* word, int operation, std::uint32_t value) { syscall(SYS_futex, word, operation, value, nullptr); }

/// The signal that ends a listener's wait.
int interrupting_signal() { return SIGRTMIN; }

void let_signal_interrupt() {
    struct sigaction action {};
    action.sa_handler = [](int) {};
    sigaction(interrupting_signal(), &action, nullptr);
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, interrupting_signal());
    pthread_sigmask(SIG_SETMASK, &others, nullptr);
}

/// The process may have put any other file in its place, so it is looked at before it is opened.
Descriptor open_new_memory_file(const Process& process, long theirs) {
    const Descriptor path(
        open(fmt::format("/proc/{}/fd/{}", process.any_thread(), theirs).c_str(), O_PATH | O_CLOEXEC));
    struct stat status {};
    if (fstat(path.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 0 || status.st_size != 0)
        return {};
    return Descriptor(open(fmt::format("/proc/self/fd/{}", path.get()).c_str(), O_RDWR | O_CLOEXEC));
}

/// Gives the file its page, which then nobody can take away, and only the returned mapping can write. Null on failure.
void* map_and_seal(const Descriptor& file) {
    if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0 || ftruncate(file.get(), PAGE_SIZE) != 0 ||
        pwrite(file.get(), &magic, sizeof magic, FUTEX_PAGE_MAGIC) != sizeof magic)
        return nullptr;
    void* const page = mmap(nullptr, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (page == MAP_FAILED) return nullptr;
    if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) == 0) return page;
    munmap(page, PAGE_SIZE);
    return nullptr;
}

std::shared_ptr<FutexPage> share_page(Address page, RemoteSyscalls& remote, const Process& process, EventLoop& loop,
                                      const FutexPage::OnWake& on_wake) {
    const RemoteSyscalls::Arguments creation{remote.lend("pleat"), MFD_CLOEXEC | MFD_ALLOW_SEALING};
    RemoteSyscalls::Arguments mapping{page, PAGE_SIZE, PROT_READ, MAP_SHARED | MAP_FIXED, STDERR_FILENO + 1, 0};
    if (!remote.allows(SYS_memfd_create, creation) || !remote.allows(SYS_mmap, mapping) ||
        !remote.allows(SYS_close, {mapping[4]}))
        return nullptr;
    const long theirs = remote.open(SYS_memfd_create, creation);
    void* const ours = theirs < 0 ? nullptr : map_and_seal(open_new_memory_file(process, theirs));
    if (!ours) return nullptr;
    try {
        auto futex_page = std::make_shared<FutexPage>(ours, loop, on_wake);
        mapping[4] = static_cast<Address>(theirs);
        return static_cast<Address>(remote.call(SYS_mmap, mapping)) == page ? futex_page : nullptr;
    } catch (const std::system_error&) {
        return nullptr; // we can have no more threads
    }
}

} // namespace

std::shared_ptr<FutexPage> FutexPage::put_at(Address page, RemoteSyscalls& remote, const Process& process,
                                             EventLoop& loop, const OnWake& on_wake) {
    if (auto futex_page = share_page(page, remote, process, loop, on_wake)) return futex_page;
    const long result =
        remote.call(SYS_mmap, {page, PAGE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, ~Address{0}, 0});
    if (static_cast<Address>(result) != page) fail("it cannot map memory for the counters");
    process.write(page + FUTEX_PAGE_OWNER, bytes_of(std::uint32_t{1}));
    process.write(page + FUTEX_PAGE_MAGIC, bytes_of(magic));
    return nullptr;
}

bool FutexPage::is_at(const Process& process, Address page) {
    return process.read_word(page + FUTEX_PAGE_MAGIC) == magic;
}

void FutexPage::Unmap::operator()(std::uint32_t* page) const { munmap(page, PAGE_SIZE); }

bool FutexPage::is_owner_word(const Process& process, Address word) {
    return word % PAGE_SIZE == FUTEX_PAGE_OWNER && is_at(process, word - FUTEX_PAGE_OWNER);
}

FutexPage::FutexPage(void* page, EventLoop& loop, OnWake on_wake)
    : page_(static_cast<std::uint32_t*>(page)),
      thread_([this, &loop, on_wake = std::move(on_wake)] { listen(loop, on_wake); }) {
    listening_.wait(false);
}

FutexPage::~FutexPage() {
    stopping_ = true;
    restart_listener();
    thread_.join();
}

void FutexPage::wake_waiters() const { futex(&word(FUTEX_PAGE_OWNER), FUTEX_WAKE, INT_MAX); }

void FutexPage::restart_listener() {
    ++std::atomic_ref(word(FUTEX_PAGE_WAKE));
    // Both wake and signal it. FUTEX_REQUEUE may have moved its wait, and the user's queue of signals may be full.
    futex(&word(FUTEX_PAGE_WAKE), FUTEX_WAKE, INT_MAX);
    pthread_kill(thread_.native_handle(), interrupting_signal());
}

void FutexPage::listen(EventLoop& loop, const OnWake& on_wake) {
    let_signal_interrupt();
    list_ = {{&entry_}, reinterpret_cast<char*>(&word(FUTEX_PAGE_OWNER)) - reinterpret_cast<char*>(&entry_), nullptr};
    entry_.next = &list_.list;
    syscall(SYS_set_robust_list, &list_, sizeof list_);
    word(FUTEX_PAGE_OWNER) = static_cast<std::uint32_t>(gettid());
    listening_ = true;
    listening_.notify_one();
    const auto posted = std::make_shared<std::atomic<bool>>(false);
    for (;;) {
        const std::uint32_t seen = std::atomic_ref(word(FUTEX_PAGE_WAKE));
        if (stopping_) return;
        futex(&word(FUTEX_PAGE_WAKE), FUTEX_WAIT, seen);
        if (stopping_ || *posted) continue;
        *posted = true;
        loop.post([posted, on_wake, futex_page = this] {
            *posted = false;
            on_wake(futex_page);
        });
    }
}

} // namespace pleat

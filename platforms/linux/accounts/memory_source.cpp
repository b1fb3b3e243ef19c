#include "platforms/linux/accounts/memory_source.hpp"

#include "platforms/linux/proc/growth.hpp"
namespace pleat {
namespace {

/// Memory can be taken from a process that does not run.
constexpr Nanos idle_review_interval = 5 * second;
/// A census takes one part in this many of a processor.
constexpr Nanos census_spacing = 300;
/// Or in this many, while the figure is in doubt.
constexpr Nanos census_spacing_in_doubt = 50;
/// The budget of this much time can be saved up, for the moments when a program starts its processes.
constexpr Nanos longest_saving = 3 * second;
/// The host's figure is an estimate once a census has been due for this long.
constexpr Nanos longest_delay = 10 * second;
/// It is in doubt after this long, if a tenth of it is pages of files that have been touched since the last census.
constexpr Nanos longest_delay_in_doubt = second / 2;

/// The address of the first stack is chosen anew at each exec. It is hidden from those who may not trace the process.
std::uint64_t family_of_running(const Process& process) {
    const std::uint64_t stack_start = task_status(process.pid, process.pid).layout.stack_start;
    return stack_start != 0 ? stack_start : process.task;
}

} // namespace

std::int64_t MemorySource::Account::repeated() const {
    return std::min(census.repeated.anonymous, resident.anonymous) +
           std::min(census.repeated.file + std::min(file_growth(), census.untouched), resident.file);
}

MemorySource::MemorySource(Tracer& tracer, Sink& sink) : sink_(sink) { tracer.observe(*this); }

void MemorySource::process_started(Process& process, Process* parent) {
    const std::uint64_t family = parent             ? accounts_.at(parent->task).family
                                 : process.attached ? family_of_running(process)
                                                    : process.task;
    Account started{.process = &process,
                    .family = family,
                    .clock = ProcessClock(process.pid),
                    .statm = {process.pid, "statm"},
                    .tid = process.pid};
    Account& account = accounts_.emplace(process.task, std::move(started)).first->second;
    // After a vfork the memory is the parent's.
    if (process.shares_memory) return publish(account);
    families_[family].insert(process.task);
    guess_sharing(account, parent);
    if (process.attached) read(account);
    note_change();
}

void MemorySource::guess_sharing(Account& account, const Process* parent) {
    const std::set<TaskId>& family = families_.at(account.family);
    if (!parent && family.size() == 1) return;
    Account& elder = accounts_.at(parent ? parent->task : *family.begin());
    read(elder);
    account.census.repeated.anonymous = elder.resident.anonymous;
    account.census.untouched = elder.resident.file + elder.census.untouched;
}

void MemorySource::thread_ending(Thread& thread, Ending ending) {
    if (ending != Ending::exec && thread.process->threads.size() == 1) read(accounts_.at(thread.process->task));
}

void MemorySource::process_ending(Process& process, Ending) {
    const auto ended = accounts_.extract(process.task);
    if (!ended) return;
    publish(ended.mapped());
    const auto family = families_.find(ended.mapped().family);
    if (family == families_.end()) return;
    const bool was_eldest = *family->second.begin() == process.task;
    family->second.erase(process.task);
    note_change();
    // The pages that it shared now count for the next oldest process, both among its relatives and on the host.
    if (family->second.empty())
        families_.erase(family);
    else if (was_eldest)
        inherit(accounts_.at(*family->second.begin()), {0, ended.mapped().census.repeated.file});
    if (accounts_.size() == 1 || (!accounts_.empty() && accounts_.begin()->first > process.task))
        inherit(accounts_.begin()->second, {});
}

void MemorySource::inherit(Account& heir, PageCounts repeated) {
    const std::int64_t before = heir.repeated();
    heir.census.repeated = repeated;
    heir.census.untouched = 0;
    heir.inherited += static_cast<double>(before - heir.repeated()) * static_cast<double>(time_in_tick(heir));
    heir.has_inherited = true;
}

void MemorySource::collect() {
    finish_census();
    const Nanos time = now();
    for (auto& [task, account] : accounts_) {
        const bool has_run = account.clock.advance() != 0;
        if (!has_run && !account.has_inherited && time < account.next_review) continue;
        const std::int64_t before = account.resident.all();
        read(account);
        account.has_inherited = account.inherited != 0;
        account.inherited = 0;
        account.next_review = time + idle_review_interval;
        if (!has_run) account.statm.rest();
        // A write to a page that a fork has left shared makes a copy, and changes no size.
        if (has_run && account.census.repeated.anonymous > 0)
            count_copies(account, account.is_new ? 0 : account.resident.all() - before);
        account.is_new = false;
        if (account.resident.all() != before || (has_run && account.census.repeated.anonymous > 0)) note_change();
    }
    collected_ = now();
    if (accounts_.size() < 2) changed_since_.reset();
    if (!changed_since_) return;
    const bool doubtful = is_in_doubt();
    if (doubtful || time - *changed_since_ >= longest_delay) sink_.add(metric::memory, {}, 0, estimated);
    const bool is_urgent = doubtful || has_many_copies();
    if (!census_.valid() && (time >= spent_until_ || (is_urgent && time >= next_in_doubt_))) start_census();
}

void MemorySource::count_copies(Account& account, std::int64_t new_pages) {
    const std::int64_t faults = growth(account.faults, task_status(account.process->pid, account.tid).faults);
    account.copies += std::max<std::int64_t>(faults - std::max<std::int64_t>(new_pages, 0), 0);
}

std::int64_t MemorySource::distinct_pages() const {
    std::int64_t pages = 0;
    for (const auto& [task, account] : accounts_) pages += account.resident.all() - account.repeated();
    return pages;
}

bool MemorySource::has_many_copies() const {
    std::int64_t copies = 0;
    for (const auto& [task, account] : accounts_) copies += std::min(account.copies, account.census.repeated.anonymous);
    return copies * 100 > distinct_pages();
}

void MemorySource::read(Account& account) {
    const Process& process = *account.process;
    if (process.shares_memory) return;
    // A thread that has ended shows no memory.
    if (!process.threads.empty() && !process.threads.contains(account.tid)) {
        account.tid = process.any_thread();
        account.statm = {account.tid, "statm"};
    }
    // One that has already given up its memory keeps its last level.
    const std::optional<PageCounts> resident = parse_statm(account.statm.read());
    if (!resident) return;
    account.resident = *resident;
    publish(account);
}

void MemorySource::publish(const Account& account) {
    if (account.resident.all() == 0 && !account.process->shares_memory) return;
    // A level holds from the start of the tick.
    const double repeated = static_cast<double>(account.repeated()) +
                            account.inherited / static_cast<double>(std::max<Nanos>(time_in_tick(account), 1));
    sink_.level(metric::memory, account.process->task, static_cast<double>(account.resident.all() * getpagesize()),
                repeated * getpagesize());
}

void MemorySource::start_census() {
    std::vector<CensusSubject> subjects;
    for (auto& [task, account] : accounts_) {
        account.copies = 0;
        if (account.process->shares_memory) continue;
        const bool has_kin = families_.at(account.family).size() > 1;
        subjects.push_back({task, account.tid, has_kin ? account.family : 0});
    }
    try {
        census_ = std::async(std::launch::async, [subjects = std::move(subjects), stop = stop_.get_token()] {
            std::vector<CensusEntry> entries = take_census(subjects, stop);
            return Census{std::move(entries), read_clock(CLOCK_THREAD_CPUTIME_ID)};
        });
        changed_since_.reset();
    } catch (const std::system_error&) {
        // The user may have no more threads. The figure is marked when it gets stale.
    }
}

void MemorySource::finish_census() {
    if (!census_.valid() || census_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    const Census census = census_.get();
    spent_until_ = std::clamp(spent_until_, now() - longest_saving, now()) + census.cost * census_spacing;
    next_in_doubt_ = now() + census.cost * census_spacing_in_doubt;
    for (const CensusEntry& entry : census.entries) {
        const auto found = accounts_.find(entry.task);
        if (found == accounts_.end()) continue;
        Account& account = found->second;
        if (!entry.complete) sink_.add(metric::memory, {}, 0, estimated);
        if (!entry.complete && entry.repeated.all() == 0) continue;
        // If the older processes that shared its pages have ended meanwhile, those pages now count for this one.
        const bool is_eldest = *families_.at(account.family).begin() == entry.task;
        if (is_eldest && entry.repeated.anonymous > 0) continue;
        if (found == accounts_.begin() && (entry.repeated.all() > 0 || accounts_.size() == 1)) continue;
        account.census = entry;
        publish(account);
    }
}

bool MemorySource::is_in_doubt() const {
    if (now() - changed_since_.value_or(now()) < longest_delay_in_doubt) return false;
    std::int64_t doubtful = 0;
    for (const auto& [task, account] : accounts_) doubtful += account.file_growth();
    return doubtful * 10 > distinct_pages() || has_many_copies();
}

} // namespace pleat

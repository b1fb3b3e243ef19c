#pragma once

#include "platforms/linux/accounts/page_census.hpp"
#include "platforms/linux/proc/process_clock.hpp"
#include "platforms/linux/tracing/tracer.hpp"

#include <future>
#include <set>

namespace pleat {

/// Each process's resident size, and how much of it an older process has too, so that the host counts a page once.
///
/// The sizes are read in every tick. What is shared takes a census of all pages, which runs on a thread of its own,
/// as often as a budget of processor time allows. In between, a forked child shares what its parent has, and a
/// process that touches more of a file is taken to find the pages that others have there first.
class MemorySource final : public Source, public ProcessObserver {
public:
    MemorySource(Tracer& tracer, Sink& sink);
    MemorySource(const MemorySource&) = delete;
    MemorySource& operator=(const MemorySource&) = delete;
    ~MemorySource() override { stop_.request_stop(); }

    void collect() override;

    void process_started(Process& process, Process* parent) override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;

private:
    struct Account {
        const Process* process = nullptr;
        /// Equal for the processes that were forked from one program image.
        std::uint64_t family = 0;
        ProcessClock clock;
        ProcFile statm;
        int tid = 0; ///< the thread whose statm that is
        Nanos next_review = 0;
        PageCounts resident{};
        CensusEntry census{}; ///< from the last one, or else guessed
        Nanos started = now();
        bool is_new = true; ///< so its pages came by the fork, and not by faults
        std::int64_t faults = 0;
        /// The faults since the last census began that added no page, as when a shared one is copied.
        std::int64_t copies = 0;
        /// In this tick, the pages that it has inherited times the time for which they still counted for an older
        /// process.
        double inherited = 0;
        bool has_inherited = false; ///< in this tick or the last

        /// What it has touched of files since then.
        std::int64_t file_growth() const { return std::max<std::int64_t>(resident.file - census.resident.file, 0); }
        std::int64_t repeated() const;
    };

    struct Census {
        std::vector<CensusEntry> entries;
        Nanos cost = 0;
    };

    void read(Account& account);
    void publish(const Account& account);
    /// From now on only these of its pages count for another.
    void inherit(Account& heir, PageCounts repeated);
    Nanos time_in_tick(const Account& account) const { return now() - std::max(collected_, account.started); }
    void guess_sharing(Account& account, const Process* parent);
    void start_census();
    void finish_census();
    bool is_in_doubt() const;
    static void count_copies(Account& account, std::int64_t new_pages);
    std::int64_t distinct_pages() const;
    bool has_many_copies() const;
    void note_change() { changed_since_ = changed_since_.value_or(now()); }

    Sink& sink_;
    std::map<TaskId, Account> accounts_; ///< oldest first
    std::map<std::uint64_t, std::set<TaskId>> families_;
    /// When the first change came that no census has begun to look at.
    std::optional<Nanos> changed_since_;
    /// The time up to which the budget has been spent.
    Nanos spent_until_ = 0;
    Nanos next_in_doubt_ = 0; ///< when the next census may begin if the figure is in doubt
    Nanos collected_ = 0;
    std::stop_source stop_;
    std::future<Census> census_;
};

} // namespace pleat

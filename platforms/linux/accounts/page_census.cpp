#include "platforms/linux/accounts/page_census.hpp"

#include "platforms/linux/tracing/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <thread>

namespace pleat {
namespace {

// The bits of a word in `pagemap`.
constexpr std::uint64_t present = std::uint64_t{1} << 63;
constexpr std::uint64_t of_file = std::uint64_t{1} << 61;
constexpr std::uint64_t exclusive = std::uint64_t{1} << 56;

constexpr std::size_t pages_in_read = 4096;

/// A thread that has used up its time slice can lose the processor while it holds the process's lock.
void rest_if_due(Nanos& rested) {
    constexpr Nanos longest_stretch = 200 * microsecond;
    if (now() - rested < longest_stretch) return;
    std::this_thread::sleep_for(std::chrono::nanoseconds(longest_stretch));
    rested = now();
}

/// Absent pages must be read too, and a sanitizer reserves terabytes.
bool is_too_sparse(std::uint64_t pages, const PageCounts& resident) {
    constexpr std::uint64_t always_read = (std::uint64_t{64} << 30) / PAGE_SIZE;
    constexpr std::uint64_t most_for_each_resident = 64;
    return pages > std::max(always_read, most_for_each_resident * static_cast<std::uint64_t>(resident.all()));
}

/// A process's present pages of one kind.
struct Tally {
    std::int64_t own = 0;      ///< that no earlier process has, and that cannot be the page of zeros
    std::int64_t repeated = 0; ///< that an earlier process has

    /// The page of zeros, hugetlbfs and devices are present, but are no part of the resident size.
    std::int64_t repeated_of(std::int64_t resident) const {
        return std::clamp<std::int64_t>(resident - own, 0, repeated);
    }
};

class ProcessCensus {
public:
    ProcessCensus(const CensusSubject& subject, PageRegister& pages, const std::stop_token& stop)
        : subject_(subject), pages_(pages), stop_(stop),
          pagemap_(open(fmt::format("/proc/{}/pagemap", subject.tid).c_str(), O_RDONLY | O_CLOEXEC)) {}

    std::optional<CensusEntry> take() {
        const std::optional<PageCounts> before = read_resident();
        if (!before) return std::nullopt;
        CensusEntry entry{.task = subject_.task, .complete = static_cast<bool>(pagemap_)};
        const std::string maps = pagemap_ ? proc_text(subject_.tid, "maps") : "";
        for (const MapsLine& line : maps_lines(maps)) {
            if (!line.accessible || (line.device == 0 && subject_.family == 0)) continue;
            if (is_too_sparse((line.range.end - line.range.begin) / PAGE_SIZE, *before))
                entry.complete = false;
            else
                read_mapping(line);
        }
        const std::optional<PageCounts> after = read_resident();
        if (!after) return std::nullopt;
        entry.resident = *after;
        entry.repeated = {anonymous_.repeated_of(after->anonymous), file_.repeated_of(after->file)};
        return entry;
    }

private:
    std::optional<PageCounts> read_resident() const { return parse_statm(proc_text(subject_.tid, "statm")); }

    void read_mapping(const MapsLine& line) {
        const std::uint64_t end = line.range.end / PAGE_SIZE;
        for (std::uint64_t page = line.range.begin / PAGE_SIZE; page < end && !stop_.stop_requested();) {
            rest_if_due(rested_);
            const std::size_t wanted = std::min<std::uint64_t>(end - page, words_.size()) * sizeof(std::uint64_t);
            const ssize_t size =
                pread(pagemap_.get(), words_.data(), wanted, static_cast<off_t>(page * sizeof(std::uint64_t)));
            if (size <= 0) return;
            for (const std::uint64_t word : std::span(words_).first(size / sizeof(std::uint64_t))) {
                if (word & present) count(line, page, word);
                ++page;
            }
        }
    }

    void count(const MapsLine& line, std::uint64_t page, std::uint64_t word) {
        if (word & of_file) {
            const std::uint64_t in_file = page - line.range.begin / PAGE_SIZE + line.offset / PAGE_SIZE;
            if (line.device == 0) return;
            ++(pages_.add({line.device, line.inode}, in_file) ? file_.repeated : file_.own);
        } else if (word & exclusive) {
            ++anonymous_.own;
        } else if (subject_.family != 0) {
            anonymous_.repeated += pages_.add({0, subject_.family}, page);
        }
    }

    const CensusSubject& subject_;
    PageRegister& pages_;
    const std::stop_token& stop_;
    Descriptor pagemap_;
    std::array<std::uint64_t, pages_in_read> words_{};
    Nanos rested_ = now();
    Tally anonymous_;
    Tally file_;
};

} // namespace

bool PageRegister::add(Object object, std::uint64_t page) {
    const std::uint64_t block = page / Block().size();
    const std::size_t bit = page % Block().size();
    if (!last_.blocks || last_.block != block || last_.object != object) {
        last_ = {object, block, &objects_[object].blocks[block], &uses_[object]};
        if (last_.blocks->current.none()) last_.use->push_back(last_.blocks);
    }
    last_.blocks->current.set(bit);
    return last_.blocks->earlier.test(bit);
}

void PageRegister::finish_process() {
    FileUse& finished = finished_.emplace_back();
    for (const auto& [object, use] : uses_) {
        Pages& pages = objects_.at(object);
        std::int64_t own = 0;
        for (Blocks* const blocks : use) {
            own += static_cast<std::int64_t>(blocks->current.count());
            pages.count += static_cast<std::int64_t>((blocks->current & ~blocks->earlier).count());
            blocks->earlier |= blocks->current;
            blocks->current.reset();
        }
        if (object.device == 0) continue;
        finished.files.push_back(&pages);
        finished.pages += own;
    }
    uses_.clear();
    last_ = {};
}

std::int64_t PageRegister::untouched_by(std::size_t process) const {
    const FileUse& use = finished_.at(process);
    std::int64_t all = 0;
    for (const Pages* const file : use.files) all += file->count;
    return all - use.pages;
}

std::vector<CensusEntry> take_census(std::span<const CensusSubject> subjects, const std::stop_token& stop) {
    PageRegister pages;
    std::vector<std::optional<CensusEntry>> taken;
    for (const CensusSubject& subject : subjects) {
        if (stop.stop_requested()) return {};
        taken.push_back(ProcessCensus(subject, pages, stop).take());
        pages.finish_process();
    }
    std::vector<CensusEntry> entries;
    for (std::size_t process = 0; const std::optional<CensusEntry>& entry : taken) {
        if (entry) {
            entries.push_back(*entry);
            entries.back().untouched = pages.untouched_by(process);
        }
        ++process;
    }
    return entries;
}

} // namespace pleat

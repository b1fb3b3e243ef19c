#include "platforms/runtimes/jit/followed_file.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"

#include <array>

namespace pleat::jit {
namespace {

constexpr std::size_t chunk_size = 32 * 1024, remembered_bytes = 256, most_complaints = 8;
constexpr std::chrono::microseconds longest_lock_wait(200);

} // namespace

void FollowedFile::open(const ProcessFiles& process, const std::string& path) try {
    path_ = path;
    Descriptor file = process.open(path);
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) return;
    if (file_ && identity_ == std::pair(status.st_dev, status.st_ino)) return;
    start_over();
    file_ = std::move(file);
    identity_ = {status.st_dev, status.st_ino};
    parser_ = make_parser_(process.own_pid());
    if (!process.is_stale(status) || status.st_size == 0) return;

    // The process may yet append to it, or write it anew.
    offset_ = status.st_size;
    last_bytes_.resize(std::min(remembered_bytes, static_cast<std::size_t>(offset_)));
    std::ignore = pread(file_.get(), last_bytes_.data(), last_bytes_.size(), offset_ - std::ssize(last_bytes_));
    complain("is not used: it is older than the process, so an earlier one with the same id wrote it");
} catch (const Error& error) {
    complain(fmt::format("is not used: {}", error.what()));
}

void FollowedFile::start_over() {
    file_ = Descriptor();
    buffer_.reset();
    offset_ = 0;
    last_bytes_.clear();
    CodeMap old; // freed without the lock
    const std::scoped_lock lock(mutex_);
    std::swap(map_, old);
}

void FollowedFile::catch_up(const std::atomic<bool>& cancelled) {
    try {
        if (file_ && parser_) read_to_end(cancelled);
    } catch (const Error& error) {
        // Later entries could replace any of the earlier ones.
        Descriptor file = std::move(file_);
        start_over();
        file_ = std::move(file);
        parser_.reset();
        complain(fmt::format("is not used: {}", error.what()));
    }
    is_behind_ = false;
}

void FollowedFile::find_buffer(int pid, Address streams) {
    if (file_ && !buffer_ && streams != 0) buffer_ = StreamBuffer::find(pid, streams, file_.get());
}

std::optional<std::string> FollowedFile::read_chunk(off_t offset) const {
    std::array<char, chunk_size> room;
    const ssize_t size = pread(file_.get(), room.data(), room.size(), offset);
    if (size < 0) fail_errno("it cannot be read");
    std::string bytes(room.data(), static_cast<std::size_t>(size));
    if (!buffer_ || bytes.size() == chunk_size) return bytes;
    const auto unflushed = buffer_->read(file_.get(), offset + size, chunk_size - bytes.size());
    return unflushed ? std::optional(bytes + *unflushed) : std::nullopt;
}

void FollowedFile::read_to_end(const std::atomic<bool>& cancelled) {
    while (!cancelled) {
        const auto chunk = read_chunk(offset_ - std::ssize(last_bytes_));
        if (!chunk) return;
        const std::string_view bytes = *chunk;
        if (!bytes.starts_with(last_bytes_)) return start_over();
        const std::string_view added = bytes.substr(last_bytes_.size());
        if (added.empty()) return;
        const bool has_more = bytes.size() == chunk_size;
        if (struct stat status{}; has_more && fstat(file_.get(), &status) == 0) {
            if (status.st_size - offset_ > largest_backlog) fail("it has more than {} GiB", largest_backlog >> 30);
            if (status.st_size - offset_ > off_t{8 * chunk_size}) is_behind_ = true;
        }
        offset_ += std::ssize(added);
        last_bytes_ = bytes.substr(bytes.size() - std::min(bytes.size(), remembered_bytes));

        std::vector<Entry> entries;
        parser_->feed(added, entries);
        bool has_room = true;
        for (Entry& entry : entries) {
            const std::scoped_lock lock(mutex_);
            has_room &= map_.add(std::move(entry));
        }
        if (!has_room)
            complain(fmt::format("names more code than fits into {} MiB; the rest stays unknown",
                                 CodeMap::most_bytes >> 20));
        if (!has_more) return;
    }
}

void FollowedFile::complain(std::string_view problem) {
    const std::string text = fmt::format("{} {}", printable(path_), problem);
    if (text == last_complaint_) return;
    last_complaint_ = text;
    const std::scoped_lock lock(mutex_);
    if (complaints_.size() < most_complaints) complaints_.push_back(text);
    has_complaints_ = true;
}

std::optional<CodeMap::Found> FollowedFile::at(Address address) {
    const std::unique_lock lock(mutex_, longest_lock_wait);
    return lock ? map_.at(address) : std::nullopt;
}

std::vector<std::string> FollowedFile::take_complaints() {
    if (!has_complaints_) return {};
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return {};
    has_complaints_ = false;
    return std::exchange(complaints_, {});
}

} // namespace pleat::jit

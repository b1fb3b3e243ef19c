#include "frontend/hosts/program_output.hpp"

#include "common/files.hpp"

#include <utility>

namespace pleat {

namespace {
constexpr Nanos longest_hold = second;
constexpr std::size_t longest_line = 65536;
} // namespace

OutputWriter::~OutputWriter() {
    if (!thread_.joinable()) return;
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    changed_.notify_one();
    thread_.join();
}

void OutputWriter::write(int descriptor, std::string bytes, std::function<void(int)> done) {
    if (!thread_.joinable()) thread_ = std::thread([this] { work(); });
    const std::lock_guard lock(mutex_);
    jobs_.push_back({descriptor, std::move(bytes), std::move(done)});
    changed_.notify_one();
}

void OutputWriter::work() {
    for (;;) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
        if (jobs_.empty()) return;
        Job job = std::move(jobs_.front());
        jobs_.pop_front();
        lock.unlock();
        const int error = write_all(job.descriptor, job.bytes) ? 0 : errno;
        loop_.post([error, done = std::move(job.done)] { done(error); });
    }
}

void LineBuffer::add(std::string_view bytes) {
    const std::size_t whole_lines = bytes.rfind('\n') + 1;
    if (whole_lines > 0) {
        held_ += bytes.substr(0, whole_lines);
        flush();
    }
    if (whole_lines == bytes.size()) return;
    if (held_.empty()) timer_.at(now() + longest_hold, [this] { flush(); });
    held_ += bytes.substr(whole_lines);
    if (held_.size() >= longest_line) flush();
}

void LineBuffer::flush() {
    timer_.cancel();
    std::string lines = std::exchange(held_, {});
    if (!lines.empty()) emit_(std::move(lines));
}

} // namespace pleat

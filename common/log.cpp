#include "common/log.hpp"

#include <cerrno>
#include <mutex>

namespace pleat {
namespace {

std::mutex writer_mutex;
LogWriter current_writer;
thread_local bool is_writing = false;

} // namespace

std::atomic<bool> has_log_writer = false;

void set_log_writer(LogWriter writer) {
    const std::lock_guard lock(writer_mutex);
    current_writer = std::move(writer);
    has_log_writer = bool(current_writer);
}

void write_log(const std::string& text) {
    if (is_writing) return;
    // A caller may be about to report errno.
    const int cause = errno;
    const std::lock_guard lock(writer_mutex);
    is_writing = true;
    if (current_writer) current_writer(text);
    is_writing = false;
    errno = cause;
}

} // namespace pleat

#pragma once

#include "common/descriptor.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pleat {

/// A short file in /proc that is read again and again. Opening costs more than reading, so from its second read
/// on it stays open, as long as all such files together take no more than a quarter of the descriptor limit.
class ProcFile {
public:
    using Buffer = std::array<char, 2048>;

    explicit ProcFile(std::string path) : path_(std::move(path)) {}
    ProcFile(ProcFile&&) = default;
    ~ProcFile();

    /// Empty if it cannot be read.
    std::string_view read(Buffer& buffer);

private:
    std::string path_;
    Descriptor kept_;
    bool read_before_ = false;
};

/// From `schedstat`.
struct SchedulerCounts {
    std::int64_t cpu_time = 0;
    std::int64_t switches = 0;
    std::int64_t queued_time = 0; ///< ready to run, but waiting for a processor
};

/// From `io`.
struct IoCounts {
    std::int64_t operations = 0;
    std::int64_t bytes = 0;
};

/// From `stat`.
struct MemoryCounts {
    std::int64_t faults = 0;
    std::int64_t resident_pages = 0;
};

std::optional<SchedulerCounts> parse_schedstat(std::string_view text);
std::optional<IoCounts> parse_io(std::string_view text);
std::optional<MemoryCounts> parse_stat(std::string_view text);

} // namespace pleat

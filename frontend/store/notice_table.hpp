#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace pleat {

/// Keeps a run's notices as lines for its recording, in bounded memory. Every notice is counted in one line.
///
/// Equal notices share a line. Once there are many lines, so do those that differ only in their numbers, such as
/// process ids. Once the lines are too large together, notices of new kinds are counted in a last one.
class NoticeTable {
public:
    static constexpr std::size_t most_exact_lines = 1000;
    static constexpr std::size_t most_bytes = std::size_t{4} << 20;

    explicit NoticeTable(std::vector<std::string>& lines) : lines_(lines) {}

    void add(const std::string& text, std::uint64_t times = 1);

private:
    struct Entry {
        std::size_t line = 0;
        std::uint64_t times = 0;
    };
    using Entries = std::unordered_map<std::string, Entry>;

    /// Counts in the entry with this key, and starts one if need be.
    Entry& count(Entries& entries, const std::string& key, std::uint64_t times);

    std::vector<std::string>& lines_;
    Entries by_text_;
    Entries by_pattern_; ///< the text without its numbers; the empty pattern is for all that have no room
    std::size_t bytes_ = 0;
};

} // namespace pleat

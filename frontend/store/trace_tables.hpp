#pragma once

#include "common/model/trace.hpp"

#include <array>
#include <map>

namespace pleat {

inline constexpr std::array trace_table_names{"opcodes", "addresses", "registers"};

/// The latest rows that each tracing machine has sent.
class TraceTables {
public:
    static constexpr std::size_t most_rows = 1'000'000; ///< in each table

    struct Entry : TraceRow {
        std::string machine;
        std::uint64_t revision = 0;
    };
    using Entries = std::vector<const Entry*>;

    /// Fails if the row names no table.
    void put(const std::string& machine, TraceRow row);
    /// Counts by falling value, and registers in their order.
    Entries ranked(TraceTable table, std::size_t limit = SIZE_MAX) const;
    /// Rises with every put().
    std::uint64_t revision() const { return revision_; }
    Entries changed_since(std::uint64_t revision) const;

private:
    using Table = std::map<std::pair<std::string, std::uint64_t>, Entry>;
    std::array<Table, trace_table_names.size()> tables_;
    std::uint64_t revision_ = 0;
};

} // namespace pleat

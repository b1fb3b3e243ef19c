#pragma once

#include "frontend/store/store.hpp"

// Which source files and lines matter, and what a run has kept of them.
namespace pleat {

/// Fails with the reason if the samples have no lines.
void require_lines(const Store& store);

struct HotFile {
    std::string name;
    double share = 0;                 ///< the highest that it has of any metric
    std::vector<std::uint32_t> lines; ///< the hottest first
};

/// Those that were sampled, the hottest first.
std::vector<HotFile> hottest_files(const Store& store, std::size_t most);

struct HotLine {
    NodeId node = 0;
    bool in_callee = false; ///< the procedure's own code has no sample with a line
};

/// Where the selection's procedure, or the whole program, has most of its metric. Fails if no line is known.
HotLine hottest_line(const Store& store, const Selection& selection);

/// The number that a node below a file stands for; 0 if it is none.
std::uint32_t line_number(std::string_view name);

/// The full name of the sampled file that has this name or tail. Fails with the reason if there is not just one.
std::string find_source_name(const Store& store, const std::string& tail);

/// What the store keeps of the file, or else why it has none.
SourceFile kept_source(const Store& store, const std::string& name);

/// Unless the text is known to be current, takes it from the folders in PLEAT_SOURCE_PATH, if one has a tail of the
/// file's name.
void apply_source_path(SourceFile& file);

} // namespace pleat

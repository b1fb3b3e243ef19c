#pragma once

#include "common/text/section_file.hpp"
#include "frontend/store/store.hpp"

namespace pleat {

/// A hypothesis's place among the built-in ones, or after them among the user's own.
using HypothesisId = std::size_t;

namespace hypothesis {
enum : HypothesisId { cpu_bound, sync_wait, io_wait, small_io, imbalance, built_in };
}

struct Hypothesis {
    std::string name;
    /// For a built-in one, the share of the time from which it holds. For the user's own, the metric's value.
    double threshold = 0;
    Selection measured; ///< for the user's own
    std::string advice;
};

struct ConsultantSettings {
    bool enabled = false;
    std::vector<Hypothesis> hypotheses{
        {"cpu_bound", 0.2}, {"sync_wait", 0.2}, {"io_wait", 0.2}, {"small_io", 0.2}, {"imbalance", 0.2}};
    /// Reads and writes are small below this mean size, and matter from this rate.
    double small_io_bytes = 1024;
    double small_io_rate = 1000;

    /// From a feedback file: the findings of earlier runs, by hypothesis and procedure, and what not to probe.
    std::set<std::pair<std::string, Path>> expected;
    std::set<Path> avoided;

    /// Reads `%begin consultant`.
    void read_thresholds(const SectionFile::Section& section);
    /// Reads `%begin hypothesis NAME`.
    void add_hypothesis(const SectionFile::Section& section, const MetricCatalog& metrics);
};

} // namespace pleat

#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace pleat {

/// Every run has these three hierarchies, since tasks and stacks are made of their nodes.
inline constexpr std::array<std::string_view, 3> basic_hierarchies{"Machine", "Process", "Procedure"};

/// A further hierarchy, as its source declares it.
struct Hierarchy {
    std::string name;                 ///< of ASCII letters
    std::vector<std::string> metrics; ///< those that it can refine; none if this run does not measure by it
    std::string why_unmeasured;       ///< what to tell a user who asks for it while it has no metrics
    bool flat = false;                ///< it has one level, so a slash in a typed name belongs to the node
    bool always_named = false;        ///< full names show it also where it is not refined
    bool sampled = false;             ///< stack samples carry its nodes, so it can be asked about afterwards
    /// Its first level holds the paths of files, of which a tail may be typed. The second, if any, holds numbers.
    bool of_files = false;

    bool operator==(const Hierarchy&) const = default;
};

/// A node of any sampled hierarchy's first level. Its time may belong to any of the others, which are then partial.
inline constexpr std::string_view unknown_node = "(unknown)";

/// The further hierarchies of a run, in order of their names.
class Hierarchies {
public:
    static constexpr std::size_t most = 64;
    static constexpr std::size_t most_metrics = 256; ///< of one hierarchy

    /// Several sources may declare one hierarchy, which then has the metrics of all. Returns whether anything is new.
    /// Fails on a name that cannot be typed, or that is taken.
    bool declare(const Hierarchy& hierarchy);
    /// In any letter case. Null if there is none.
    const Hierarchy* find(std::string_view name) const;
    const std::vector<Hierarchy>& all() const { return all_; }
    /// The basic hierarchies, and the further ones that this run measures by.
    std::vector<std::string> measured_names() const;

private:
    std::vector<Hierarchy> all_;
};

/// Whether a hierarchy could have this name.
bool is_hierarchy_name(std::string_view word);
/// Not so if it looks like a basic hierarchy's name misspelt, which can therefore be refused without asking a daemon.
bool can_name_further_hierarchy(std::string_view word);

} // namespace pleat

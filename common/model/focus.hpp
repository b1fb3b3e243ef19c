#pragma once

#include "common/model/hierarchy.hpp"

#include <compare>
#include <cstdint>
#include <map>

// The model: what is measured, and where.
//
// A figure is a metric (metric.hpp) for a focus, over time (histogram.hpp). A focus picks one node of each hierarchy,
// such as a procedure in one process. Three hierarchies are part of every run. Sources declare any others by name
// (hierarchy.hpp), and no other code knows those names.
//
// Rules:
// - A focus lists a further hierarchy only where it is refined. So a focus stays the same, and prints the same, when a
//   run gains a hierarchy.
// - Every printed name parses back, given the same hierarchies.
// - A source says what each node's amount is. Nothing else takes a node for the sum of its children, but for tasks.
namespace pleat {

/// The nodes from a hierarchy's root down to a resource. Empty: the root itself.
using Path = std::vector<std::string>;

/// The node that stands for each child in turn.
inline constexpr std::string_view each_child = "*";

/// A node of each of some further hierarchies, by their names. No path is empty.
using Refinement = std::map<std::string, Path, std::less<>>;

/// Stands for a Refinement where strings would be too slow. Each daemon and each store has its own numbers.
using RefinementId = std::uint32_t;
constexpr RefinementId unrefined = 0;

/// One node of each hierarchy.
struct Focus {
    Path machine;
    Path process;
    Path procedure;
    Refinement further;

    /// Reads any printed name, also without its brackets or unrefined hierarchies. Fails with the cause.
    static Focus parse(std::string_view text, const Hierarchies& declared = {});
    /// Whether parse could read the text in another way if more hierarchies were declared.
    static bool may_name_further_hierarchy(std::string_view text);
    /// The focus that is refined in one hierarchy alone.
    static Focus of(std::string_view hierarchy, Path path);

    /// The full name: `<Machine,Process,Procedure/main>`.
    std::string name(const Hierarchies& declared = {}) const;
    /// The refined hierarchies alone: `Procedure/main`.
    std::string brief_name(const Hierarchies& declared = {}) const;
    /// The hierarchies that the full name shows, in its order.
    std::vector<std::string_view> named_hierarchies(const Hierarchies& declared = {}) const;
    bool has_wildcard() const;

    /// Empty for a hierarchy that it does not refine.
    const Path& path(std::string_view hierarchy) const;
    void set_path(std::string_view hierarchy, Path path);
    /// By place in basic_hierarchies.
    Path& operator[](std::size_t hierarchy) { return *std::array{&machine, &process, &procedure}[hierarchy]; }
    const Path& operator[](std::size_t hierarchy) const { return const_cast<Focus&>(*this)[hierarchy]; }

    auto operator<=>(const Focus&) const = default;
};

/// Lets each relative path of a file stand for all files whose paths end so. Such a node of a pattern begins with
/// `*` and a slash.
Focus with_tails(Focus focus, const Hierarchies& declared);
/// Whether a node of a pattern is `*` or a tail.
inline bool is_wildcard(std::string_view node) { return node == each_child || node.starts_with("*/"); }

bool node_matches(std::string_view pattern, std::string_view node);
/// Whether `path` is as deep as `pattern` and equal to it but for wildcards.
bool matches(const Path& pattern, const Path& path);
bool matches(const Refinement& pattern, const Refinement& refinement);
bool matches(const Focus& pattern, const Focus& focus);

} // namespace pleat

#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

namespace pleat {

/// The nodes from a hierarchy's root down to a resource. Empty: the root itself.
using Path = std::vector<std::string>;

/// The node that stands for each child in turn.
inline constexpr std::string_view each_child = "*";

/// One node of each hierarchy.
struct Focus {
    Path machine;
    Path process;
    Path procedure;
    Path opcode;

    /// Reads any printed name, also without its brackets or unrefined hierarchies. Fails with the cause.
    static Focus parse(std::string_view text);
    /// The full name, which parse accepts back. Opcode shows where it is refined or the run traces instructions.
    std::string name(bool with_opcode = false) const;
    bool has_wildcard() const;

    auto operator<=>(const Focus&) const = default;
};

/// Whether `path` is as deep as `pattern` and equal to it but for `*` nodes.
bool matches(const Path& pattern, const Path& path);
bool matches(const Focus& pattern, const Focus& focus);

} // namespace pleat

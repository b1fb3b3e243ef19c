#pragma once

#include <array>
#include <compare>
#include <string>
#include <string_view>
#include <vector>

namespace pleat {

/// The nodes from a hierarchy's root down to a resource. Empty: the root itself.
using Path = std::vector<std::string>;

/// The node that stands for each child in turn.
inline constexpr std::string_view each_child = "*";

inline constexpr std::array<std::string_view, 4> hierarchy_names{"Machine", "Process", "Procedure", "Opcode"};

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
    /// The refined hierarchies alone, such as `Procedure/main`, which parse accepts back too.
    std::string brief_name() const;
    bool has_wildcard() const;

    /// By place in hierarchy_names.
    Path& operator[](std::size_t hierarchy) { return *std::array{&machine, &process, &procedure, &opcode}[hierarchy]; }
    const Path& operator[](std::size_t hierarchy) const { return const_cast<Focus&>(*this)[hierarchy]; }

    auto operator<=>(const Focus&) const = default;
};

/// Whether `path` is as deep as `pattern` and equal to it but for `*` nodes.
bool matches(const Path& pattern, const Path& path);
bool matches(const Focus& pattern, const Focus& focus);

} // namespace pleat

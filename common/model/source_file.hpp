#pragma once

#include "common/model/focus.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <optional>

namespace pleat {

/// What is wanted of a file that the Source hierarchy names.
struct SourceQuestion {
    std::string file;
    bool text = false;
    bool loops = false;
    std::vector<std::uint32_t> lines; ///< whose instructions are wanted
};

/// A file's text, and what the compiler has made of it in the procedures that were sampled.
struct SourceFile {
    static constexpr std::size_t largest_text = 16'000'000;
    static constexpr std::size_t most_loops = 10'000;
    static constexpr std::size_t deepest_loop = 64;
    static constexpr std::size_t most_instructions = 1000; ///< of one line
    static constexpr std::size_t largest_packed = 2 * largest_text;

    /// How the text stands to the code that ran.
    enum class State : std::uint8_t { missing, current, changed, unchecked };
    static constexpr std::array state_names{"missing", "current", "changed", "unchecked"};

    struct Loop {
        Path node; ///< in the Loop hierarchy
        std::uint32_t first_line = 0;
        std::uint32_t last_line = 0;

        auto operator<=>(const Loop&) const = default;
    };

    struct Instruction {
        std::uint64_t address = 0; ///< as linked
        std::string procedure;
        std::string text;

        bool operator==(const Instruction&) const = default;
    };

    std::string name;
    std::string host; ///< that it came from
    State state = State::missing;
    std::string note; ///< why it has that state, for the user
    std::string text; ///< the file's bytes
    /// Nothing if they have not been looked for.
    std::optional<std::vector<Loop>> loops;
    /// By line, for those that were asked about.
    std::map<std::uint32_t, std::vector<Instruction>> instructions;

    bool operator==(const SourceFile&) const = default;

    /// A sentence or two on a text that is not known to be current, with the remedy. Empty if it is.
    std::string warning() const;
    /// For the wire and for recordings.
    std::string pack() const;
    /// Fails if the data is damaged.
    static SourceFile unpack(std::string_view data);
};

/// The loops that begin on one line, as a margin shows them. The compiler may have made several of one.
struct MarkedLoop {
    std::uint32_t first_line = 0;
    std::uint32_t last_line = 0;
    std::size_t depth = 0; ///< those of one depth share no line
    std::vector<Path> nodes;
};

/// By their first lines.
std::vector<MarkedLoop> marked_loops(std::vector<SourceFile::Loop> loops);

/// Lines are cut after so many characters, and a text after so many lines.
constexpr std::size_t longest_shown_line = 1000;
constexpr std::size_t most_shown_lines = 1'000'000;

/// The lines as compilers count them, safe to show anywhere: without a byte order mark, with tabs as spaces, and with
/// `\xNN` for control characters, for those that reorder text, and for bytes that are not UTF-8.
std::vector<std::string> shown_lines(std::string_view text);

} // namespace pleat

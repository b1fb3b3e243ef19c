#pragma once

#include "common/model/focus.hpp"
#include "common/text/section_file.hpp"

#include <map>
#include <optional>

// What a feedback file says, as described in docs/feedback.md. Sections and attributes that are not listed here are
// the user's, or a later release's.
namespace pleat::feedback {

struct Procedure {
    enum class Probe : std::uint8_t { automatic, pin, exclude };

    Probe probe = Probe::automatic;
    bool hot = true;
    bool too_costly = false;
    double share = 0; ///< of the processor time, as a fraction
    std::string program;
    std::string build_id;
    std::vector<std::string> symbols;
};

struct Finding {
    bool holds = true;
    double share = 0;
    std::string program;
};

/// The hypothesis and the procedure.
using FindingKey = std::pair<std::string, Path>;

template <class Entry>
struct Stored : Entry {
    SectionFile::Section* section = nullptr;
};

struct Library {
    bool preload = true;
};

/// Of sections with the same name, the last counts.
struct Contents {
    /// Fails with the file and line of a bad value.
    explicit Contents(SectionFile& file);

    std::map<std::string, Stored<Library>> libraries; ///< by file
    std::map<Path, Stored<Procedure>> procedures;
    std::map<FindingKey, Stored<Finding>> findings;
};

/// As in a focus, without `Procedure/`.
std::string procedure_name(const Path& procedure);

} // namespace pleat::feedback

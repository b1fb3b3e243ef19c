#pragma once

#include "platforms/m68020/host/line.hpp"
#include "platforms/m68020/protocol.hpp"

namespace pleat::m68020 {

struct Symbol {
    u32 address = 0;
    u32 end = 0; ///< at the latest; the next symbol ends it too
    std::string linker_name;
};

struct Routine {
    u32 address = 0;
    u32 end = 0;
    std::string name;
    bool is_entry = true; ///< not a piece that the compiler split off
    std::vector<std::string> aliases;
};

/// A program's routines, at the addresses where they run.
class Routines {
public:
    Routines() = default;
    explicit Routines(std::vector<Symbol> symbols);

    const std::vector<Routine>& all() const { return routines_; }
    const Routine* at(u32 address) const;
    /// The routines that `pattern` names: as a procedure name, else as a linker name, else as a glob.
    std::vector<const Routine*> find(const std::string& pattern) const;
    std::vector<std::string> names() const;

private:
    std::vector<Routine> routines_; ///< by address
};

/// The symbols of an AmigaOS executable, of which a copy is loaded in `segments`. Fails if it is not that copy.
std::vector<Symbol> read_hunk_symbols(const std::string& file, std::span<const Extent> segments);

} // namespace pleat::m68020

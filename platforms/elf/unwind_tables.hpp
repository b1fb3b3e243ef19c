#pragma once

#include "platforms/elf/debug_files.hpp"

struct Dwarf_CFI_s;

namespace pleat {

/// The code that one entry of .eh_frame describes.
struct FrameRange {
    LinkAddress begin{};
    std::uint64_t size = 0;
    LinkAddress handlers{};      ///< its table of landing pads, if it has one
    bool inherits_frame = false; ///< a frame stands at its first instruction, so it is entered by jumps
    bool signal_return = false;
};

/// A file's .eh_frame and .gcc_except_table.
class UnwindTables {
public:
    explicit UnwindTables(const ElfFile& file);
    ~UnwindTables();
    UnwindTables(const UnwindTables&) = delete;
    UnwindTables& operator=(const UnwindTables&) = delete;

    /// These two are in no order.
    std::vector<FrameRange> ranges() const;
    std::vector<LinkAddress> landing_pads() const;
    std::optional<FrameRule> rule_at(LinkAddress address) const;

private:
    const ElfFile& file_;
    Elf* without_sections_;
    Dwarf_CFI_s* rules_;
};

/// A file's .debug_frame, which has no index. So all of it is read at once.
class DebugFrames {
public:
    static constexpr std::string_view section = ".debug_frame";

    /// The file may be null.
    explicit DebugFrames(const ElfFile* file);

    std::optional<FrameRule> rule_at(LinkAddress address) const;

private:
    std::unique_ptr<ElfFile> file_;
    DebugInformation dwarf_;
    Dwarf_CFI_s* rules_ = nullptr;
};

} // namespace pleat

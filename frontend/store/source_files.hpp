#pragma once

#include "common/model/source_file.hpp"

namespace pleat {

/// The source files that a run keeps, so that they can be shown later and elsewhere.
class SourceFiles {
public:
    static constexpr std::size_t most_bytes = 32'000'000;

    struct Entry {
        SourceFile file;
        std::size_t bytes = 0;
        std::uint64_t revision = 0;
    };

    /// Takes the place of the file of that name. Where there is no room, it is kept without its text, or not at all.
    void put(SourceFile file);
    const SourceFile* find(const std::string& name) const;
    const std::map<std::string, Entry>& entries() const { return entries_; }
    /// Rises with every change.
    std::uint64_t revision() const { return revision_; }

private:
    std::map<std::string, Entry> entries_;
    std::size_t bytes_ = 0;
    std::uint64_t revision_ = 0;
};

} // namespace pleat

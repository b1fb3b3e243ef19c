#include "frontend/store/source_files.hpp"

#include <fmt/core.h>

namespace pleat {

void SourceFiles::put(SourceFile file) {
    const auto earlier = entries_.find(file.name);
    if (earlier != entries_.end() && earlier->second.file == file) return;
    const std::size_t others = bytes_ - (earlier == entries_.end() ? 0 : earlier->second.bytes);
    std::size_t bytes = file.pack().size();
    if (others + bytes > most_bytes) {
        if (earlier != entries_.end() && earlier->second.file.state != SourceFile::State::missing) return;
        file.text = std::string();
        file.state = SourceFile::State::missing;
        file.note = fmt::format("the {} MB that a run keeps of source files were full", most_bytes / 1'000'000);
        bytes = file.pack().size();
    }
    if (others + bytes > most_bytes) return;
    bytes_ = others + bytes;
    ++revision_;
    Entry& entry = entries_[file.name];
    entry = {std::move(file), bytes, revision_};
}

const SourceFile* SourceFiles::find(const std::string& name) const {
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : &found->second.file;
}

} // namespace pleat

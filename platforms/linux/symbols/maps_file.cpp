#include "platforms/linux/symbols/maps_file.hpp"

#include <charconv>

namespace pleat {
namespace {

MapsLine parse_line(std::string_view text) {
    const auto skip = [&](std::size_t size) { text.remove_prefix(std::min(size, text.size())); };
    const auto number = [&](int base) {
        std::uint64_t value = 0;
        skip(static_cast<std::size_t>(std::from_chars(text.begin(), text.end(), value, base).ptr - text.begin()) + 1);
        return value;
    };
    MapsLine line;
    line.range.begin = number(16);
    line.range.end = number(16);
    line.range.executable = text.size() > 3 && text[2] == 'x';
    line.accessible = !text.starts_with("---");
    line.shared = text.size() > 3 && text[3] == 's';
    skip(5);
    line.offset = number(16);
    line.device = number(16) << 32;
    line.device |= number(16);
    line.inode = number(10);
    skip(text.find_first_not_of(' '));
    line.path = text;
    line.range.is_io_ring = line.shared && (text == "anon_inode:[io_uring]" || text.starts_with("/[aio]"));
    return line;
}

/// A newline is the one character that the kernel escapes.
std::string path_of(const MapsLine& line) {
    constexpr std::string_view escaped = "\\012";
    std::string path(without_deleted_mark(line.path));
    for (std::size_t at = 0; (at = path.find(escaped, at)) != path.npos;) path.replace(at, escaped.size(), 1, '\n');
    return path;
}

/// Some programs put a copy of their code in its place, for the sake of huge pages.
bool may_be_copy(const MapsLine& line, const MapsLine& file_start) {
    return line.is_code_after(file_start) && !file_start.range.executable && !file_start.shared &&
           line.inode != file_start.inode && (line.path.empty() || line.deleted());
}

/// lld maps a small file's first page twice.
bool repeats(const MapsLine& line, const MapsLine& file_start) {
    return line.is_code_after(file_start) && line.inode != 0 && line.inode == file_start.inode;
}

} // namespace

std::string_view without_deleted_mark(std::string_view path) {
    constexpr std::string_view mark = " (deleted)";
    return path.ends_with(mark) ? path.substr(0, path.size() - mark.size()) : path;
}

bool MapsLine::deleted() const { return without_deleted_mark(path) != path; }

std::vector<MapsLine> maps_lines(std::string_view text) {
    std::vector<MapsLine> lines;
    for (std::size_t at = 0, end = 0; (end = text.find('\n', at)) != text.npos; at = end + 1)
        lines.push_back(parse_line(text.substr(at, end - at)));
    return lines;
}

MapsFile::MapsFile(std::string_view text) {
    MapsLine start; // of the last file
    for (const MapsLine& line : maps_lines(text)) {
        mappings.push_back(line.range);
        if (may_be_copy(line, start)) {
            code.push_back(
                {line.range, {}, start.device, start.inode, path_of(start), start.deleted(), start.range.begin});
        } else if (line.inode != 0 || line.path == "[vdso]") {
            if (line.offset == 0 && !repeats(line, start)) start = line;
            if (line.range.executable)
                code.push_back({line.range, line.offset, line.device, line.inode, path_of(line), line.deleted(),
                                start.inode == line.inode ? start.range.begin : 0});
        }
    }
}

} // namespace pleat

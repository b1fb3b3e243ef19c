#include "platforms/runtimes/jit/jitdump.hpp"

#include "common/error.hpp"

#include <algorithm>

namespace pleat::jit {
namespace {

struct FileHeader {
    std::uint32_t magic, version, size, machine, padding, pid;
    std::uint64_t time, flags;
};
enum class Type : std::uint32_t { load, move, lines };
struct RecordHeader {
    Type type;
    std::uint32_t size;
    std::uint64_t time;
};
/// The name and the code follow.
struct Load {
    RecordHeader header;
    std::uint32_t pid, tid;
    std::uint64_t address, code_address, size, index;
};
struct Move {
    RecordHeader header;
    std::uint32_t pid, tid;
    std::uint64_t address, old_address, new_address, size, index;
};
/// So many Lines follow, each with its file's name.
struct Lines {
    RecordHeader header;
    std::uint64_t code_address, count;
};
struct Line {
    std::uint64_t address;
    std::uint32_t number, column;
};

constexpr std::uint32_t magic = 0x4A695444;
constexpr std::size_t longest_name = 4096, largest_lines_record = 4 << 20, most_files = 64;
constexpr std::size_t most_waiting_records = 256, most_waiting_lines = 1 << 20;
/// perf puts each function into an ELF file, and takes a line's offset for one from the start of that file. So V8 and
/// LLVM add the size of an ELF header.
constexpr std::uint32_t elf_header_size = 64;
/// As a line's file, this one byte stands for that of the line before.
constexpr unsigned char same_file = 0xff;

/// Zeros where `bytes` ends too soon.
template <class Record>
Record start_of(std::string_view bytes) {
    Record record{};
    bytes.copy(reinterpret_cast<char*>(&record), sizeof record);
    return record;
}

std::string_view string_at(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

/// Takes a line's file off the front. The V8 of Node.js 20 writes a string's header, with its zeros, in place of the
/// first bytes. So a name ends only where the next line of this code begins, and of such a one the end is given.
std::string_view take_file(std::string_view& rest, Address code, bool is_last) {
    constexpr std::size_t v8_string_header = 16;
    std::size_t size = string_at(rest).size();
    const auto line_follows = [&] {
        if (is_last) return rest.find_first_not_of('\0', size) >= v8_string_header;
        return size >= rest.size() || start_of<Line>(rest.substr(size + 1)).address - code <= UINT32_MAX;
    };
    while (size < std::min(v8_string_header, rest.size()) && !line_follows())
        size += 1 + string_at(rest.substr(size + 1)).size();
    const std::string_view name = rest.substr(0, size);
    rest.remove_prefix(std::min(rest.size(), size + 1));
    return name.find('\0') == name.npos ? name : name.substr(std::min(name.size(), v8_string_header));
}

} // namespace

std::size_t JitdumpParser::wanted() const {
    if (!has_header_) return sizeof(FileHeader);
    if (record_.size() < sizeof(RecordHeader)) return sizeof(RecordHeader);
    const auto header = start_of<RecordHeader>(record_);
    if (header.size < sizeof header) fail("it has a damaged record");
    std::size_t useful = sizeof header;
    if (header.type == Type::load) useful = sizeof(Load) + longest_name;
    if (header.type == Type::move) useful = sizeof(Move);
    if (header.type == Type::lines && header.size <= largest_lines_record) useful = header.size;
    return std::min<std::size_t>(useful, header.size);
}

void JitdumpParser::feed(std::string_view bytes, std::vector<Entry>& entries) {
    while (!bytes.empty()) {
        const std::size_t skipped = std::min<std::uint64_t>(to_skip_, bytes.size());
        to_skip_ -= skipped;
        bytes.remove_prefix(skipped);
        const std::string_view part = bytes.substr(0, wanted() - record_.size());
        record_ += part;
        bytes.remove_prefix(part.size());
        if (record_.size() < wanted()) continue;
        if (has_header_)
            take_record(entries);
        else
            take_header();
        record_.clear();
    }
}

void JitdumpParser::take_header() {
    const auto header = start_of<FileHeader>(record_);
    if (header.magic != magic || header.size < sizeof header) fail("it is no jitdump file");
    if (header.version > 2) fail("it is of version {}, which pleat does not know", header.version);
    if (header.pid != static_cast<std::uint32_t>(pid_)) fail("it is that of process {}", header.pid);
    has_header_ = true;
    to_skip_ = header.size - sizeof header;
}

void JitdumpParser::take_record(std::vector<Entry>& entries) {
    const auto header = start_of<RecordHeader>(record_);
    to_skip_ = header.size - record_.size();
    if (header.type == Type::lines && record_.size() >= sizeof(Lines)) take_lines();
    if (header.type == Type::move && record_.size() == sizeof(Move)) {
        const auto move = start_of<Move>(record_);
        if (move.old_address != 0) entries.push_back({move.new_address, move.size, {}, move.old_address});
    }
    if (header.type == Type::load && record_.size() > sizeof(Load)) {
        const auto load = start_of<Load>(record_);
        Entry& entry = entries.emplace_back(Entry{load.code_address, load.size});
        if (auto waiting = lines_.extract(load.code_address)) entry.code = std::move(waiting.mapped());
        lines_waiting_ -= entry.code.lines.size();
        entry.code.name = string_at(std::string_view(record_).substr(sizeof load));
    }
}

void JitdumpParser::take_lines() {
    const auto record = start_of<Lines>(record_);
    std::string_view rest = std::string_view(record_).substr(sizeof record);
    Code code;
    std::uint32_t file = 0;
    for (std::uint64_t left = record.count; left > 0 && rest.size() > sizeof(Line); --left) {
        const auto line = start_of<Line>(rest);
        rest.remove_prefix(sizeof line);
        const std::string_view name = take_file(rest, record.code_address, left == 1);
        if (code.files.empty() || name.size() != 1 || static_cast<unsigned char>(name[0]) != same_file) {
            file = static_cast<std::uint32_t>(std::ranges::find(code.files, name) - code.files.begin());
            if (file == most_files || name.size() > longest_name) return;
            if (file == code.files.size()) code.files.emplace_back(name);
        }
        const std::uint64_t offset = line.address - record.code_address;
        if (offset > UINT32_MAX) continue;
        code.lines.push_back({static_cast<std::uint32_t>(offset), line.number > INT32_MAX ? 0 : line.number, file});
    }
    std::ranges::stable_sort(code.lines, {}, &Code::Line::offset);
    if (!code.lines.empty() && code.lines.front().offset < elf_header_size) offsets_are_exact_ = true;
    if (!offsets_are_exact_)
        for (Code::Line& line : code.lines) line.offset -= elf_header_size;

    if (lines_.size() == most_waiting_records || lines_waiting_ > most_waiting_lines) {
        lines_.clear();
        lines_waiting_ = 0;
    }
    Code& waiting = lines_[record.code_address];
    lines_waiting_ += code.lines.size() - waiting.lines.size();
    waiting = std::move(code);
}

} // namespace pleat::jit

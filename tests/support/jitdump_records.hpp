// The parts of a jitdump file, by Linux's tools/perf/Documentation/jitdump-specification.txt.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace pleat::jitdump_records {

using Words = std::initializer_list<std::uint64_t>;

inline std::string bytes_of(Words words) {
    return {reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(std::uint64_t)};
}
inline std::uint64_t halves(std::uint64_t first, std::uint64_t second) { return first | second << 32; }
inline std::string record(std::uint32_t type, const std::string& body) {
    return bytes_of({halves(type, 16 + body.size()), 0}) + body;
}

inline std::string header(std::uint32_t pid, std::uint32_t version = 1) {
    return bytes_of({halves(0x4A695444, version), halves(40, 62), halves(0, pid), 0, 0});
}
inline std::string load(std::uint64_t address, std::uint64_t size, const std::string& name) {
    return record(0, bytes_of({0, address, address, size, 0}) + name + '\0' + std::string(size, 'c'));
}
inline std::string move(std::uint64_t from, std::uint64_t to, std::uint64_t size) {
    return record(1, bytes_of({0, to, from, to, size, 0}));
}
/// Each has an offset, a line and a file.
inline std::string lines(std::uint64_t address, const std::vector<std::tuple<unsigned, unsigned, std::string>>& all) {
    std::string body = bytes_of({address, all.size()});
    for (const auto& [offset, line, file] : all) body += bytes_of({address + offset, line}) + file + '\0';
    return record(2, body);
}

} // namespace pleat::jitdump_records

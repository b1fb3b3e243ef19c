#pragma once

#include "common/model/source.hpp"
#include "platforms/elf/address.hpp"

#include <map>
#include <memory>

namespace pleat::jit {

/// A piece of generated code, as its compiler describes it.
struct Code {
    struct Line {
        std::uint32_t offset = 0; ///< from which it holds
        std::uint32_t number = 0;
        std::uint32_t file = 0; ///< an index into `files`
    };

    std::string name;
    std::vector<std::string> files{}; ///< their paths, or the ends of those
    std::vector<Line> lines{};        ///< by offset

    /// 0 unless the instruction there comes from `file`.
    std::uint32_t line_at(std::uint64_t offset, const std::string& file) const;
};

/// What one line or record of a file says.
struct Entry {
    Address begin = 0;
    std::uint64_t size = 0;
    Code code{};
    /// If not 0, the code that starts there has moved here, and `code` is empty.
    Address moved_from = 0;
};

/// Turns a file's bytes into entries. They may be cut anywhere, and may be anything.
class Parser {
public:
    virtual ~Parser() = default;

    /// Fails with Error once the rest of the file can make no sense.
    virtual void feed(std::string_view bytes, std::vector<Entry>& entries) = 0;
};

/// Which code lies at each address. Neither format says when code is freed, so a later entry replaces all that it
/// overlaps. Only one that lies wholly within another, as a stub does in a block of stubs, leaves that one its rest.
class CodeMap {
public:
    static constexpr std::size_t most_bytes = 128 << 20;

    struct Found {
        Address begin = 0;
        std::shared_ptr<const Code> code;
    };

    explicit CodeMap(std::size_t room = most_bytes) : room_(room) {}

    /// False if there was no room for it. What it replaces is gone even then.
    bool add(Entry entry);
    std::optional<Found> at(Address address) const;

private:
    struct Piece {
        Address end = 0;
        Found whole;
    };

    bool put(Address begin, Piece piece);
    void clear(Address begin, Address end);

    std::map<Address, Piece> pieces_; ///< they do not overlap
    std::size_t room_;
};

} // namespace pleat::jit

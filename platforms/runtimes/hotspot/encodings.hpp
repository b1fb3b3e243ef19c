#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// HotSpot's compressed numbers and tables, and its spelling of names. Nothing here reads a process.
namespace pleat::hotspot {

/// Reads numbers in the UNSIGNED5 coding, which takes one to five bytes.
class NumberStream {
public:
    /// From version 20 on, the coding leaves the byte 0 out.
    NumberStream(std::span<const std::uint8_t> bytes, bool excludes_zero)
        : rest_(bytes), excluded_(excludes_zero ? 1 : 0) {}

    /// These give 0 once the stream has failed.
    std::uint8_t byte();
    std::uint32_t number();
    std::int32_t signed_number();
    /// It has run out, or was damaged.
    bool failed() const { return failed_; }

private:
    std::span<const std::uint8_t> rest_;
    std::uint8_t excluded_;
    bool failed_ = false;
};

/// The source lines of a method's bytecodes.
class LineTable {
public:
    LineTable() = default;
    /// A damaged one is empty.
    explicit LineTable(NumberStream stream);

    /// 0 if unknown.
    std::uint32_t line_at(std::uint64_t bytecode_index) const;
    std::size_t size() const { return starts_.size(); }

private:
    struct Start {
        std::uint16_t bytecode_index;
        std::uint16_t line;
    };

    std::vector<Start> starts_; ///< by index
};

/// UTF-8, for the JVM's variant of it in which a character past U+FFFF is two surrogates. Nothing for other bytes.
std::optional<std::string> decode_name(std::span<const std::uint8_t> bytes);

/// `com.shop.Cart` for `com/shop/Cart`. Generated classes lose the addresses and serial numbers that differ between
/// runs.
std::string class_name(std::string internal_name);

/// Whether the JDK or another JVM language's runtime has, or has generated, the class that class_name() calls so.
bool is_runtime_class(std::string_view name);

} // namespace pleat::hotspot

#include "platforms/runtimes/hotspot/encodings.hpp"

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>

namespace pleat::hotspot {
namespace {

/// The classes that the JDK generates have one of these, and then a serial number.
constexpr std::array<std::string_view, 5> generated_names{"$$Lambda", "$Proxy", "GeneratedMethodAccessor",
                                                          "GeneratedConstructorAccessor",
                                                          "GeneratedSerializationConstructorAccessor"};
constexpr std::array<std::string_view, 16> runtime_packages{"java.",         "javax.",          "jdk.",
                                                            "sun.",          "com.sun.crypto.", "com.sun.net.",
                                                            "com.sun.org.",  "com.sun.jmx.",    "com.sun.management.",
                                                            "com.sun.jndi.", "kotlin.",         "scala.",
                                                            "clojure.lang.", "groovy.lang.",    "org.codehaus.groovy.",
                                                            "org.jruby."};

bool is_generated(std::string_view name) {
    return std::ranges::any_of(generated_names, [&](std::string_view ending) { return name.ends_with(ending); });
}

} // namespace

std::uint8_t NumberStream::byte() {
    failed_ |= rest_.empty();
    if (failed_) return 0;
    const std::uint8_t first = rest_.front();
    rest_ = rest_.subspan(1);
    return first;
}

std::uint32_t NumberStream::number() {
    constexpr int digit_bits = 6, most_digits = 5;
    constexpr std::uint8_t more_follow = 192;
    std::uint32_t sum = 0;
    for (int place = 0; place < most_digits; ++place) {
        const std::uint8_t digit = byte();
        failed_ |= digit < excluded_;
        if (failed_) return 0;
        sum += static_cast<std::uint32_t>(digit - excluded_) << place * digit_bits;
        if (digit < more_follow) break;
    }
    return sum;
}

std::int32_t NumberStream::signed_number() {
    const std::uint32_t folded = number();
    return static_cast<std::int32_t>(folded >> 1 ^ -(folded & 1));
}

LineTable::LineTable(NumberStream stream) {
    // Each entry is a step from the one before: 5 bits of index and 3 of line, or this byte and two numbers.
    constexpr std::uint8_t long_step = 0xff;
    Start start{0, 0};
    for (std::uint8_t step = stream.byte(); step != 0; step = stream.byte()) {
        start.bytecode_index += static_cast<std::uint16_t>(step == long_step ? stream.signed_number() : step >> 3);
        start.line += static_cast<std::uint16_t>(step == long_step ? stream.signed_number() : step & 7);
        starts_.push_back(start);
    }
    if (stream.failed()) starts_.clear();
    std::ranges::stable_sort(starts_, {}, &Start::bytecode_index);
}

std::uint32_t LineTable::line_at(std::uint64_t bytecode_index) const {
    const auto next = std::ranges::lower_bound(starts_, bytecode_index, {}, &Start::bytecode_index);
    if (next != starts_.end() && next->bytecode_index == bytecode_index) return next->line;
    return next == starts_.begin() ? 0 : next[-1].line;
}

std::optional<std::string> decode_name(std::span<const std::uint8_t> bytes) {
    std::u16string units;
    for (std::size_t at = 0; at < bytes.size();) {
        const std::uint8_t lead = bytes[at];
        const std::size_t length = lead < 0x80 ? 1 : lead >> 5 == 0b110 ? 2 : lead >> 4 == 0b1110 ? 3 : 0;
        if (lead == 0 || length == 0 || length > bytes.size() - at) return std::nullopt;
        unsigned unit = length == 1 ? lead : lead & 0x3f >> (length - 1);
        for (const std::uint8_t next : bytes.subspan(at + 1, length - 1)) {
            if (next >> 6 != 0b10) return std::nullopt;
            unit = unit << 6 | (next & 0x3f);
        }
        units.push_back(unit == 0 ? u' ' : static_cast<char16_t>(unit));
        at += length;
    }
    return boost::locale::conv::utf_to_utf<char>(units);
}

std::string class_name(std::string name) {
    // A hidden class ends in its address.
    if (const std::size_t address = name.rfind("+0x"); address != name.npos && address > 0) name.erase(address);
    std::ranges::replace(name, '/', '.');
    const std::size_t stem = name.find_last_not_of("$0123456789") + 1;
    if (is_generated(std::string_view(name).substr(0, stem))) name.erase(stem);
    return name.starts_with("jdk.proxy") && name.ends_with(".$Proxy") ? "jdk.proxy.$Proxy" : name;
}

bool is_runtime_class(std::string_view name) {
    return is_generated(name) ||
           std::ranges::any_of(runtime_packages, [&](std::string_view package) { return name.starts_with(package); });
}

} // namespace pleat::hotspot

#include "common/text/text.hpp"

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <fmt/core.h>

namespace pleat {

std::string lower_case(std::string_view text) {
    std::string result(text);
    for (char& letter : result)
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    return result;
}

bool equal_in_any_case(std::string_view left, std::string_view right) {
    return left.size() == right.size() && lower_case(left) == lower_case(right);
}

std::string_view trimmed(std::string_view text) {
    const auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
    while (!text.empty() && blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && blank(text.back())) text.remove_suffix(1);
    return text;
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
    std::string result;
    for (const std::string& part : parts) {
        if (&part != parts.data()) result += separator;
        result += part;
    }
    return result;
}

std::string listed(std::span<const std::string> names, std::string_view conjunction) {
    if (names.size() < 2) return joined(names, "");
    return fmt::format("{} {} {}", joined(names.first(names.size() - 1), ", "), conjunction, names.back());
}

std::string printable(std::string_view text) {
    namespace utf = boost::locale::utf;
    auto at = std::find_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; });
    std::string result(text.begin(), at);
    while (at != text.end()) {
        auto next = at;
        const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
        if (code == utf::illegal || code == utf::incomplete || code < 0x20 || (code >= 0x7f && code < 0xa0)) {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*at++));
        } else {
            result.append(at, next);
            at = next;
        }
    }
    return result;
}

std::string shell_quoted(std::string_view word) {
    const auto plain = [](unsigned char c) {
        return (c < 0x80 && std::isalnum(c)) || std::string_view("_-+./:,@%").find(c) != std::string_view::npos;
    };
    if (!word.empty() && std::all_of(word.begin(), word.end(), plain)) return std::string(word);
    std::string result = "'";
    for (const char c : word) result += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return result + "'";
}

} // namespace pleat

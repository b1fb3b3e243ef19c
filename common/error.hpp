#pragma once

#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <stdexcept>

namespace pleat {

/// A failure that the user can act on. Its text names the cause and the remedy.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    throw Error(fmt::format(text, std::forward<Arguments>(arguments)...));
}

/// Like fail, with errno's meaning appended.
template <class... Arguments>
[[noreturn]] void fail_errno(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    const char* const cause = std::strerror(errno);
    throw Error(fmt::format(text, std::forward<Arguments>(arguments)...) + ": " + cause);
}

} // namespace pleat

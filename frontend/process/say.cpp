#include "frontend/process/say.hpp"

#include "common/log.hpp"
#include "common/text/text.hpp"

#include <cstdio>

namespace pleat {

void say(std::string_view text) {
    PLEAT_LOG("said: {}", text);
    std::string lines = "pleat: ";
    for (std::size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 1) {
        end = text.find('\n', begin);
        lines += printable(text.substr(begin, end - begin)) + '\n';
    }
    std::fputs(lines.c_str(), stderr);
}

} // namespace pleat

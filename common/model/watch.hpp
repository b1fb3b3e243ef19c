#pragma once

#include <span>
#include <string>
#include <vector>

namespace pleat {

/// What `pleat watch` asks of a pleatd, which gets it on its command line.
struct WatchSettings {
    std::string variable;
    std::string condition; ///< empty: any change
    std::string by = "hardware";
    std::string then; ///< `end`, `stop`, `detach` or `count`

    std::vector<std::string> to_arguments() const { return {variable, condition, by, then}; }
    static WatchSettings from_arguments(std::span<const std::string, 4> arguments) {
        return {arguments[0], arguments[1], arguments[2], arguments[3]};
    }
};

} // namespace pleat

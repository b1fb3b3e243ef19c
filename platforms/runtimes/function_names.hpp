#pragma once

#include "platforms/runtimes/runtime.hpp"

#include <map>
#include <set>

namespace pleat {

/// Stands for the functions that there is no room to name.
constexpr const char* other_functions = "(other functions)";

/// The names that runtimes have given on this host. They are the programs' own text, and a JIT compiler or `eval` can
/// make new ones for ever, so this bounds their number and length.
class FunctionNames {
public:
    static constexpr std::size_t most_of_host = 50'000;
    /// Less, so that one process leaves room for the others.
    static constexpr std::size_t most_of_process = 20'000;
    static constexpr std::size_t longest_name = 400;

    /// The function under names that are printable and short. Where another file has its file's node, as much of its
    /// path is added as tells the two apart. Nothing if it is new and there is no room. `added` counts the names that
    /// its process has added.
    std::optional<RuntimeFunction> admit(RuntimeFunction function, std::size_t& added);

private:
    std::string node_of_file(std::string node, const std::string& file) const;

    std::set<Path> procedures_;
    std::map<std::string, std::string> files_; ///< by node
};

} // namespace pleat

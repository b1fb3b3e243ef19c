#pragma once

#include "platforms/runtimes/jit/code_map.hpp"

namespace pleat::jit {

/// Reads lines of `START SIZE NAME`, whose numbers are hexadecimal. It skips any other line, and waits for the end of
/// the last one.
class PerfMapParser final : public Parser {
public:
    void feed(std::string_view bytes, std::vector<Entry>& entries) override;

private:
    std::string line_; ///< so far; a long one is cut
};

} // namespace pleat::jit

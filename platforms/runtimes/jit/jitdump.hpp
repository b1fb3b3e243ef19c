#pragma once

#include "platforms/runtimes/jit/code_map.hpp"

namespace pleat::jit {

/// Reads the format of Linux's tools/perf/Documentation/jitdump-specification.txt: a header, and then records that each
/// start with a type and a size. It takes the code that is loaded or moved, and its lines.
class JitdumpParser final : public Parser {
public:
    /// `pid` is the writer's, as it knows itself.
    explicit JitdumpParser(int pid) : pid_(pid) {}

    void feed(std::string_view bytes, std::vector<Entry>& entries) override;

private:
    /// How much of the header or record that `record_` starts is worth keeping, as far as its start tells.
    std::size_t wanted() const;
    void take_header();
    void take_record(std::vector<Entry>& entries);
    void take_lines();

    int pid_;
    bool has_header_ = false;
    std::string record_;
    std::uint64_t to_skip_ = 0;
    /// Lines come before their code's record, by its address.
    std::map<Address, Code> lines_;
    std::size_t lines_waiting_ = 0;
    bool offsets_are_exact_ = false;
};

} // namespace pleat::jit

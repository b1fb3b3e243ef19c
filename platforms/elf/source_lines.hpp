#pragma once

#include "platforms/elf/module.hpp"

namespace pleat {

struct SourceLine {
    /// The function that was inlined here; empty for the one that holds the code.
    std::string inlined;
    /// The full path; empty if unknown.
    std::string file;
    std::uint32_t line = 0; ///< 0 if unknown
    /// Where the code ends that first_line() was asked about; 0 in any other, and in its callers.
    std::uint32_t last_line = 0;

    /// `halo.c:88`; empty if unknown.
    std::string place() const;
};

/// From the first address up to the second.
using LinkRange = std::pair<LinkAddress, LinkAddress>;

/// Tells which lines a module's code comes from, by its debug information.
///
/// It reads an index of the compilation units, and then only the units that it is asked about. Past a limit on memory
/// it forgets them and starts again. Any thread may call it, and any call may take long.
class SourceLines {
public:
    /// One object for each module. It may be used only while the caller keeps the module.
    static std::shared_ptr<SourceLines> of(const std::shared_ptr<const Module>& module);
    explicit SourceLines(const Module& module);
    ~SourceLines();

    /// The innermost inlined function first, and last the function that holds the instruction.
    std::vector<SourceLine> at(LinkAddress address);
    /// The first line of some code of one function, such as a loop, and the calls by which that is inlined. It is the
    /// first line in the innermost function that has all of the code's statements and all of `branches`.
    std::vector<SourceLine> first_line(std::span<const LinkRange> code, std::span<const LinkAddress> branches);

    struct Stretch {
        LinkRange code;
        std::uint32_t line = 0;
    };
    /// The parts of the function whose innermost lines lie in this file, by address.
    std::vector<Stretch> code_of(const std::string& file, const Function& function);
    /// The file's MD5 sum in hexadecimal, as the unit that holds the address has it. Empty if that has none.
    std::string md5_of(const std::string& file, LinkAddress address);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace pleat

#pragma once

#include "platforms/runtimes/cpython/frame_chain.hpp"
#include "platforms/runtimes/cpython/line_table.hpp"

#include <unordered_map>

namespace pleat::cpython {

/// Gives calls their functions and lines, and remembers the code objects that it has read.
class CodeObjects {
public:
    CodeObjects(RuntimeHost& host, const Layout& layout) : host_(host), layout_(layout) {}

    /// Nothing if the call has no function of the program's.
    std::optional<RuntimeFrame> frame_of(const Call& call, MemoryView& memory);

private:
    /// What a code object holds of its own.
    struct Header {
        Address file = 0, name = 0, line_table = 0;
        std::uint32_t first_line = 0;

        bool operator==(const Header&) const = default;
    };
    /// A code object may be freed and its address used again, and so may those of its parts.
    struct Code {
        Header header;
        std::size_t digest = 0; ///< of what the header points to
        std::uint64_t times_unchanged = 0;
        /// `exec` has made it, or its digest has changed under one header. It is read in full each time.
        bool is_transient = false;
        ProcedureId procedure = any_procedure;
        LineTable lines;
        std::int64_t last_instruction = 0;
        std::uint32_t last_line = 0;
    };

    Code* code_of(const Call& call, MemoryView& memory);
    std::uint64_t bytecode_offset(const Call& call, MemoryView& memory) const;
    std::vector<std::string> search_path(Address interpreter, MemoryView& memory);

    RuntimeHost& host_;
    const Layout& layout_;
    Address code_type_ = 0;
    std::unordered_map<Address, Code> codes_;
    std::size_t ranges_kept_ = 0; ///< in all their line tables
    std::size_t path_index_ = 0;  ///< where `path` last was among the items of `sys`
};

} // namespace pleat::cpython

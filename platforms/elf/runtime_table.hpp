#pragma once

#include "platforms/elf/names.hpp"

namespace pleat {

/// A table of functions that a language's runtime keeps in the file, and that stripping leaves. Any thread may read it.
class RuntimeTable {
public:
    struct Entry {
        LinkAddress address{};
        std::uint32_t size = 0;
        std::string_view name;
    };

    /// A function's frame, as it is before one of its instructions.
    struct Frame {
        enum class Kind : std::uint8_t {
            ordinary,
            outermost,
            injected,       ///< the runtime has made it look as if an interrupted function had called it
            switches_stack, ///< the function sets the stack pointer, after which `size` is for the stack that it left
        };

        Entry function;
        std::uint32_t size = 0; ///< below the return address
        Kind kind = Kind::ordinary;
    };

    virtual ~RuntimeTable() = default;

    virtual Dialect dialect() const = 0;
    virtual std::vector<Entry> functions() const = 0;
    virtual std::optional<Frame> frame_at(LinkAddress address) const = 0;
};

} // namespace pleat

#pragma once

#include "platforms/runtimes/cpython/layout.hpp"
#include "platforms/runtimes/cpython/memory_view.hpp"

namespace pleat::cpython {

/// Reads Python's objects. Each result is empty where the object is too large, or is not what it should be.
class Objects {
public:
    Objects(const Layout& layout, MemoryView& memory) : layout_(layout), memory_(memory) {}

    bool is_type_named(Address type, std::string_view name);
    bool is_a(Address object, std::string_view type) {
        return is_type_named(memory_.at(object + layout_.object.type), type);
    }
    /// A `str`, as UTF-8.
    std::string text(Address string);
    std::optional<std::vector<std::uint8_t>> bytes(Address object);
    std::vector<Address> list(Address list);
    /// The keys and values of a module's dictionary.
    std::vector<std::pair<Address, Address>> items(Address dict);

private:
    template <class Element>
    std::vector<Element> array(Address first, std::uint64_t count, std::size_t most);

    const Layout& layout_;
    MemoryView& memory_;
};

} // namespace pleat::cpython

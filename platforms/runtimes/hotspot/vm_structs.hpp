#pragma once

#include "platforms/runtimes/hotspot/record.hpp"

#include <unordered_map>

namespace pleat::hotspot {

/// Gives the address of a variable that libjvm.so exports.
using FindSymbol = std::function<std::optional<Address>(std::string_view name)>;

/// The tables in which HotSpot describes its own structures to debuggers: gHotSpotVMStructs and gHotSpotVMTypes.
class VmStructs {
public:
    /// They are empty until the library's constructors have run.
    VmStructs(const MemoryReader& memory, const FindSymbol& symbol);

    /// The first that there is of these, such as `Method::_constMethod`. Fields get other names and classes over time.
    Field find(std::initializer_list<const char*> names) const;
    /// These fail where there is none.
    Field field(std::initializer_list<const char*> names) const;
    std::size_t size_of(const std::string& type) const;

private:
    std::unordered_map<std::string, Field> fields_;
    std::unordered_map<std::string, std::size_t> sizes_;
};

/// Reads many short texts that lie close together, with one read for each page.
class Texts {
public:
    explicit Texts(const MemoryReader& memory) : memory_(memory) {}

    std::string at(Address address);

private:
    const MemoryReader& memory_;
    std::unordered_map<Address, Record> pages_;
};

} // namespace pleat::hotspot

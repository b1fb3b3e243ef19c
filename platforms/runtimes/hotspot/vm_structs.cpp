#include "platforms/runtimes/hotspot/vm_structs.hpp"

#include "common/error.hpp"

namespace pleat::hotspot {
namespace {

constexpr std::size_t page_size = 4096, longest_text = 128, most_pages = 1024;
constexpr std::size_t most_entries = 4096, largest_entry = 128, largest_type = 4096;

/// One of the tables. Exported variables give the size of an entry and the places of its members.
class Table {
public:
    Table(const MemoryReader& memory, const FindSymbol& symbol, std::string name)
        : memory_(memory), symbol_(symbol), name_(std::move(name)),
          stride_(std::min(variable("EntryArrayStride"), largest_entry)),
          entries_(memory, variable("s"), stride_ * most_entries) {}

    Field member(const char* name, std::size_t size = sizeof(Address)) const {
        return {variable(fmt::format("Entry{}Offset", name)), size};
    }

    /// 0 past the end.
    std::uint64_t at(std::size_t index, Field member) const {
        return index < most_entries ? entries_[{index * stride_ + member.offset, member.size}] : 0;
    }

private:
    std::uint64_t variable(const std::string& suffix) const {
        const std::optional<Address> address = symbol_(name_ + suffix);
        return address ? read_pointer(memory_, *address) : 0;
    }

    const MemoryReader& memory_;
    const FindSymbol& symbol_;
    std::string name_;
    std::size_t stride_;
    Record entries_;
};

} // namespace

std::string Texts::at(Address address) {
    if (pages_.size() == most_pages) pages_.clear();
    const Address page = address - address % page_size;
    const auto bytes = pages_.try_emplace(page, memory_, page, page_size + longest_text).first->second.bytes();
    const auto rest = bytes.subspan(std::min<std::size_t>(address - page, bytes.size()));
    const auto text = rest.first(std::min(rest.size(), longest_text));
    return {text.begin(), std::ranges::find(text, 0)};
}

VmStructs::VmStructs(const MemoryReader& memory, const FindSymbol& symbol) {
    Texts texts(memory);
    const Table types(memory, symbol, "gHotSpotVMType");
    const Field type_name = types.member("TypeName"), type_size = types.member("Size");
    for (std::size_t i = 0; types.at(i, type_name) != 0; ++i)
        sizes_[texts.at(types.at(i, type_name))] = types.at(i, type_size);

    const Table fields(memory, symbol, "gHotSpotVMStruct");
    const Field holder = fields.member("TypeName"), name = fields.member("FieldName");
    const Field type = fields.member("TypeString"), is_static = fields.member("IsStatic", sizeof(std::int32_t));
    const Field offset = fields.member("Offset"), address = fields.member("Address");
    for (std::size_t i = 0; fields.at(i, holder) != 0; ++i) {
        // Pointer types are not listed.
        const auto size = sizes_.find(texts.at(fields.at(i, type)));
        fields_[texts.at(fields.at(i, holder)) + "::" + texts.at(fields.at(i, name))] = {
            fields.at(i, fields.at(i, is_static) != 0 ? address : offset),
            size == sizes_.end() ? sizeof(Address) : size->second};
    }
}

Field VmStructs::find(std::initializer_list<const char*> names) const {
    for (const char* const name : names)
        if (const auto found = fields_.find(name); found != fields_.end()) return found->second;
    return {};
}

Field VmStructs::field(std::initializer_list<const char*> names) const {
    const Field found = find(names);
    if (!found) fail("it does not describe {}", *names.begin());
    return found;
}

std::size_t VmStructs::size_of(const std::string& type) const {
    const auto found = sizes_.find(type);
    if (found == sizes_.end() || found->second == 0 || found->second > largest_type)
        fail("it does not describe {}", type);
    return found->second;
}

} // namespace pleat::hotspot

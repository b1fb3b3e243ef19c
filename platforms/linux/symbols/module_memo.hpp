#pragma once

#include "platforms/linux/symbols/address_space.hpp"

#include <unordered_map>

namespace pleat {

/// Remembers what has been worked out about addresses in modules, for all processes, in bounded memory.
template <class Value>
class ModuleMemo {
public:
    /// `compute` gets the address as linked. The result is valid until the next call.
    const Value& at(const LoadedModule& loaded, Address address, const auto& compute) {
        if (entries_.size() == most_entries) entries_.clear();
        Entry& entry = entries_[{loaded.module.get(), address - loaded.bias, loaded.executable}];
        // A new module can lie where one that is gone did.
        if (entry.module.expired()) entry = {loaded.module, compute(address - loaded.bias)};
        return entry.value;
    }

private:
    static constexpr std::size_t most_entries = 1 << 15;

    struct Key {
        const Module* module;
        LinkAddress address;
        bool executable;

        bool operator==(const Key&) const = default;
    };
    struct Hash {
        std::size_t operator()(const Key& key) const noexcept {
            return reinterpret_cast<std::size_t>(key.module) * 31 + key.address.value();
        }
    };
    struct Entry {
        std::weak_ptr<const Module> module;
        Value value;
    };

    std::unordered_map<Key, Entry, Hash> entries_;
};

} // namespace pleat

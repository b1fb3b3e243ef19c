#pragma once

#include "daemon/outbox.hpp"

#include <cstdint>
#include <map>

namespace pleat {

/// Numbers the nodes of one hierarchy. The root is 0.
class PathTable {
public:
    PathTable() { number({}); }

    std::uint32_t number(Path path) {
        for (std::string& node : path)
            if (node.size() > WIRE_MAX_NAME) node = bounded(node);
        const auto [entry, is_new] = numbers_.try_emplace(std::move(path), static_cast<std::uint32_t>(paths_.size()));
        if (is_new) paths_.push_back(&entry->first);
        return entry->second;
    }

    const Path& operator[](std::uint32_t number) const { return *paths_[number]; }
    std::size_t size() const { return paths_.size(); }

private:
    std::map<Path, std::uint32_t> numbers_;
    std::vector<const Path*> paths_;
};

} // namespace pleat

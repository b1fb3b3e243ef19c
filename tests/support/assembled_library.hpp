#pragma once

#include "platforms/elf/module.hpp"

namespace pleat {

/// A shared library made from assembly in Intel syntax, in a scratch folder that goes with this object.
class AssembledLibrary {
public:
    explicit AssembledLibrary(const std::string& source);
    ~AssembledLibrary();
    AssembledLibrary(const AssembledLibrary&) = delete;
    AssembledLibrary& operator=(const AssembledLibrary&) = delete;

    std::string path() const { return folder_ + "/library.so"; }
    const std::shared_ptr<const Module>& module() const { return module_; }

private:
    std::string folder_ = "/tmp/pleat-assembled.XXXXXX";
    std::shared_ptr<const Module> module_;
};

} // namespace pleat

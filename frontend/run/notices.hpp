#pragma once

#include "frontend/process/say.hpp"
#include "frontend/store/store.hpp"

namespace pleat {

/// What a run has to tell the user beside its figures. The store keeps it for the recording and the visis.
class Notices {
public:
    explicit Notices(Store& store) : store_(store) {}

    /// Prints it, and keeps it.
    void tell(const std::string& text) {
        say(text);
        keep(text, 1);
    }

    void keep(const std::string& text, unsigned times) { store_.add_notice(text, times); }

private:
    Store& store_;
};

} // namespace pleat

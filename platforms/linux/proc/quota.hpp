#pragma once

#include <memory>
#include <unistd.h>

namespace pleat {

/// Limits how many of something the daemon holds at once. It must outlive its shares.
class Quota {
public:
    explicit Quota(long size) : left_(size) {}

    struct GiveBack {
        void operator()(Quota* quota) const { ++quota->left_; }
    };
    using Share = std::unique_ptr<Quota, GiveBack>;

    /// Null if none is left.
    Share take() {
        if (left_ <= 0) return nullptr;
        --left_;
        return Share(this);
    }

private:
    long left_;
};

/// What each use of descriptors that grows with the threads may take, so that some are always left to open files.
inline long descriptors_for_one_use() { return sysconf(_SC_OPEN_MAX) / 4; }

} // namespace pleat

#pragma once

#include <atomic>
#include <memory>

namespace pleat::x86 {

/// A value that is computed when first needed. Unlike with Lazy, nobody waits for another: threads or fibers that come
/// together each compute it, and all get the first result. So `make` may yield.
template <class Value>
class LockFreeLazy {
public:
    LockFreeLazy() = default;
    ~LockFreeLazy() { delete value_.load(); }
    LockFreeLazy(const LockFreeLazy&) = delete;

    bool ready() const { return value_.load() != nullptr; }

    Value& get(const auto& make) {
        Value* first = value_.load();
        if (first) return *first;
        auto made = std::make_unique<Value>(make());
        return value_.compare_exchange_strong(first, made.get()) ? *made.release() : *first;
    }

private:
    std::atomic<Value*> value_ = nullptr;
};

} // namespace pleat::x86

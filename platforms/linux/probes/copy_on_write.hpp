#pragma once

#include <memory>

namespace pleat {

/// A value that its copies share until one of them is edited.
template <class Value>
class CopyOnWrite {
public:
    explicit CopyOnWrite(Value value = {}) : value_(std::make_shared<Value>(std::move(value))) {}

    const Value* operator->() const { return value_.get(); }

    /// The result must not be kept while this may be copied.
    Value& edit() {
        if (value_.use_count() > 1) value_ = std::make_shared<Value>(*value_);
        return *value_;
    }

private:
    std::shared_ptr<Value> value_;
};

} // namespace pleat

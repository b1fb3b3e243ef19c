#pragma once

#include "common/fiber.hpp"

#include <memory>

namespace pleat {

/// A value that its copies share until one of them is edited. If it is_large(), it is copied in the background. The
/// last to have it calls its clear(), which may yield.
template <class Value>
class CopyOnWrite {
public:
    explicit CopyOnWrite(Value value) : shared_(std::make_shared<Shared>(std::move(value))) {}

    const Value* operator->() const { return &shared_->value; }

    /// `change` may yield. A copy that is made meanwhile gets all of the change.
    void edit(const auto& change) {
        make_own();
        shared_->is_being_edited = true;
        const std::unique_ptr<bool, Reset> until_done(&shared_->is_being_edited);
        change(shared_->value);
    }

    /// Rendezvous until an edit that was under way when this copy was made is complete.
    void await_edit() const {
        wait_until([this] { return !shared_->is_being_edited; });
    }

    /// Does the copying for the next edit now.
    void make_own() {
        await_edit();
        if (shared_.use_count() == 1) return;
        std::shared_ptr<Shared> other;
        const auto copy = [&] { other = std::make_shared<Shared>(shared_->value); };
        if (shared_->value.is_large())
            in_background(copy);
        else
            copy();
        std::swap(shared_, other);
        release(other);
    }

    /// It cannot be used after this.
    void release() { release(shared_); }

private:
    struct Shared {
        explicit Shared(Value initial) : value(std::move(initial)) {}

        Value value;
        bool is_being_edited = false;
    };

    struct Reset {
        void operator()(bool* flag) const { *flag = false; }
    };

    static void release(std::shared_ptr<Shared>& shared) {
        const std::shared_ptr<Shared> leaving = std::move(shared);
        if (leaving.use_count() == 1) leaving->value.clear();
    }

    std::shared_ptr<Shared> shared_;
};

} // namespace pleat

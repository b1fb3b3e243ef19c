#include "common/fiber.hpp"

#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>
#include <sys/mman.h>
#include <thread>
#include <ucontext.h>
#include <utility>
#include <vector>

// The sanitizers must be told of each change of stack. These are null in a build without them.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __tsan_get_current_fiber
#pragma weak __tsan_create_fiber
#pragma weak __tsan_destroy_fiber
#pragma weak __tsan_switch_to_fiber

namespace pleat {
namespace {

constexpr Nanos never = INT64_MAX;
constexpr Nanos slice = 250 * microsecond;
/// As much as a thread has: the demangler recurses deeply.
constexpr std::size_t stack_size = std::size_t{8} << 20;
constexpr std::size_t guard_size = std::size_t{64} << 10;
constexpr std::size_t most_spare_stacks = 4;

/// Unwinds a fiber whose group is being destroyed.
struct Cancelled {};

struct Context {
    ucontext_t registers{};
    const void* stack = nullptr;
    std::size_t stack_size = 0;
    void* race_detector = nullptr;
};

thread_local Fiber* running = nullptr;
thread_local bool may_yield = false;
thread_local Context loop_context;
thread_local std::vector<FiberGroup*> groups; ///< those that have fibers
thread_local std::vector<void*> spare_stacks;

void finish_switch(void* fake_stack, Context& left) {
    if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake_stack, &left.stack, &left.stack_size);
}

/// Not swapcontext, which AddressSanitizer reports as a fault.
void switch_context(Context& from, Context& to, bool for_good) {
    void* fake_stack = nullptr;
    volatile bool is_back = false;
    getcontext(&from.registers);
    if (is_back) return finish_switch(fake_stack, to);
    is_back = true;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(for_good ? nullptr : &fake_stack, to.stack, to.stack_size);
    if (__tsan_switch_to_fiber) {
        from.race_detector = __tsan_get_current_fiber();
        __tsan_switch_to_fiber(to.race_detector, 0);
    }
    setcontext(&to.registers);
}

void* take_stack() {
    if (!spare_stacks.empty()) {
        void* const stack = spare_stacks.back();
        spare_stacks.pop_back();
        return stack;
    }
    void* const stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) throw std::bad_alloc();
    mprotect(stack, guard_size, PROT_NONE);
    madvise(stack, stack_size, MADV_NOHUGEPAGE);
    return stack;
}

} // namespace

class Fiber {
public:
    Fiber(EventLoop& loop, std::function<void()> work) : loop_(loop), work_(std::move(work)), stack_(take_stack()) {
        getcontext(&context_.registers);
        context_.stack = stack_;
        context_.stack_size = stack_size;
        context_.registers.uc_stack = {.ss_sp = stack_, .ss_size = stack_size};
        makecontext(&context_.registers, begin, 0);
        if (__tsan_create_fiber) context_.race_detector = __tsan_create_fiber(0);
    }

    ~Fiber() {
        if (__tsan_destroy_fiber) __tsan_destroy_fiber(context_.race_detector);
        if (spare_stacks.size() < most_spare_stacks)
            spare_stacks.push_back(stack_);
        else
            munmap(stack_, stack_size);
    }

    Fiber(const Fiber&) = delete;

    bool has_ended() const { return !work_; }
    std::exception_ptr failure() const { return failure_; }
    bool is_overdue() const { return now() >= slice_end_; }
    Nanos ready_at() const { return !condition_ || (*condition_)() ? wake_at_ : never; }

    void resume() {
        running = this;
        slice_end_ = now() + slice;
        switch_context(loop_context, context_, false);
        running = nullptr;
        may_yield = false;
    }

    void cancel() {
        cancelled_ = true;
        resume();
    }

    void suspend(Nanos wake_at, const std::function<bool()>* condition) {
        const bool allowed = may_yield;
        wake_at_ = wake_at;
        condition_ = condition;
        if (!cancelled_) switch_context(context_, loop_context, false);
        condition_ = nullptr;
        may_yield = allowed;
        if (cancelled_) throw Cancelled();
    }

    /// Has the conditions of waiting fibers tested again. For any thread.
    void notify() { loop_.post(FiberGroup::schedule_all); }

    static void run_others() {
        for (std::size_t i = 0; i < groups.size(); ++i)
            if (groups[i]->run_slice()) return;
        std::this_thread::sleep_for(std::chrono::nanoseconds(slice));
    }

private:
    static void begin() {
        finish_switch(nullptr, loop_context);
        Fiber& self = *running;
        may_yield = true;
        try {
            if (!self.cancelled_) self.work_();
        } catch (...) {
            self.failure_ = std::current_exception();
        }
        self.work_ = nullptr;
        switch_context(self.context_, loop_context, true);
    }

    EventLoop& loop_;
    std::function<void()> work_;
    void* stack_;
    Context context_;
    Nanos slice_end_ = 0;
    Nanos wake_at_ = 0;
    const std::function<bool()>* condition_ = nullptr;
    std::exception_ptr failure_;
    bool cancelled_ = false;
};

FiberGroup::FiberGroup(EventLoop& loop) : loop_(loop), timer_(loop) {}

FiberGroup::~FiberGroup() {
    for (Fiber& fiber : fibers_) fiber.cancel();
    std::erase(groups, this);
}

void FiberGroup::spawn(std::function<void()> work) {
    fibers_.emplace_front(loop_, std::move(work));
    if (fibers_.size() == 1) groups.push_back(this);
    if (!running) run(fibers_.begin());
}

bool FiberGroup::run_slice() {
    const Nanos time = now();
    const auto next = std::ranges::find_if(fibers_, [&](const Fiber& fiber) { return fiber.ready_at() <= time; });
    if (next == fibers_.end()) return false;
    run(next);
    return true;
}

void FiberGroup::run(std::list<Fiber>::iterator fiber) {
    fibers_.splice(fibers_.end(), fibers_, fiber);
    fiber->resume();
    const std::exception_ptr failure = fiber->failure();
    if (fiber->has_ended()) fibers_.erase(fiber);
    if (fibers_.empty()) std::erase(groups, this);
    schedule_all();
    if (failure) std::rethrow_exception(failure);
}

void FiberGroup::schedule_all() {
    for (FiberGroup* const group : groups) {
        Nanos next = never;
        for (const Fiber& fiber : group->fibers_) next = std::min(next, fiber.ready_at());
        if (next == never) continue;
        group->timer_.at(next, [group] {
            if (!group->run_slice()) schedule_all();
        });
    }
}

void WorkQueue::push(std::function<void()> work) {
    pieces_.push_back(std::move(work));
    if (pieces_.size() > 1) return;
    fibers_.spawn([this] {
        try {
            for (; !pieces_.empty(); pieces_.pop_front()) {
                yield_if_due();
                pieces_.front()();
            }
        } catch (...) {
            pieces_.clear();
            throw;
        }
    });
}

Yielding::Yielding(bool allowed) : was_allowed_(may_yield) { may_yield = allowed && running; }
Yielding::~Yielding() { may_yield = was_allowed_; }

bool in_fiber() { return running != nullptr; }

void yield_if_due() {
    if (may_yield && running->is_overdue()) running->suspend(0, nullptr);
}

void in_background(const std::function<void()>& work) {
    if (!may_yield) return work();
    std::atomic<bool> done = false;
    std::exception_ptr failure;
    std::jthread thread;
    try {
        thread = std::jthread([&, fiber = running] {
            try {
                work();
            } catch (...) {
                failure = std::current_exception();
            }
            done = true;
            fiber->notify();
        });
    } catch (const std::system_error&) {
        const Yielding in_place(false); // the limit on threads has been reached
        return work();
    }
    wait_until([&] { return done.load(); });
    if (failure) std::rethrow_exception(failure);
}

void wait_until(const std::function<bool()>& condition) {
    while (!condition()) {
        if (running)
            running->suspend(0, &condition);
        else
            Fiber::run_others();
    }
}

void sleep_for(Nanos time) { running->suspend(now() + time, nullptr); }

} // namespace pleat

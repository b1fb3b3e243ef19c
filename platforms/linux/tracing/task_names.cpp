#include "platforms/linux/tracing/task_names.hpp"

#include "platforms/linux/tracing/targets.hpp"

namespace pleat {
namespace {

/// Each takes some 10 µs.
constexpr double most_reads_a_second = 200;

} // namespace

TaskNames::TaskNames(Tracer& tracer, Sink& sink) : sink_(sink) { tracer.observe(*this); }

void TaskNames::collect() {
    for (const int tid : new_threads_) read(threads_.at(tid));
    new_threads_.clear();

    const Nanos time = now();
    const double rate = std::min(static_cast<double>(threads_.size()), most_reads_a_second);
    reads_due_ = std::min(reads_due_ + rate * to_seconds(time - collected_), rate);
    collected_ = time;
    while (reads_due_ >= 1) {
        auto next = threads_.upper_bound(last_read_);
        if (next == threads_.end()) next = threads_.begin();
        last_read_ = next->first;
        read(next->second);
        reads_due_ -= 1;
    }
}

void TaskNames::thread_started(Thread& thread) {
    threads_[thread.tid] = {&thread, {}};
    new_threads_.insert(thread.tid);
}

void TaskNames::thread_ending(Thread& thread, Ending ending) {
    // After an exec the name is the next program's.
    if (ending != Ending::exec) read(threads_.at(thread.tid));
    threads_.erase(thread.tid);
    new_threads_.erase(thread.tid);
}

void TaskNames::read(Named& named) {
    const Thread& thread = *named.thread;
    std::string name = proc_text(thread.tid, "comm");
    if (name.size() < 2) return;
    name.pop_back();
    if (name == named.name) return;
    named.name = name;
    if (thread.tid == thread.process->pid) {
        name = process_name(thread.tid);
        sink_.tasks().name_changed(thread.process->task, name);
    }
    sink_.tasks().name_changed(thread.task, name);
}

} // namespace pleat

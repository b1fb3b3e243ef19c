#pragma once

#include "frontend/store/call_tree.hpp"
#include "frontend/store/node_lists.hpp"

#include <random>

namespace pleat {

/// The samples of a run with their times, within a budget of memory.
///
/// When the budget is full, the activity with the most samples loses half of them by priority sampling (Duffield, Lund
/// and Thorup, 2007). A sample's priority is its time divided by a uniform random number. It is kept while that is
/// above the activity's threshold, and then stands for the greater of its time and the threshold. So no sum is biased,
/// and its variance is known. Each activity has its own threshold, or sleeping threads would crowd out the one that
/// works.
class KeptSamples {
public:
    static constexpr std::size_t usual_budget = 64'000'000;
    /// Samples are searched, and saved, in blocks of so many.
    static constexpr std::size_t block_size = 256;

    /// The time that one thread spent in one stack during one tick, or during a longer rest.
    struct Sample {
        Nanos end = 0;
        float length = 0; ///< of the span in which the time lies
        float time = 0;
        float weight = 0; ///< of the single samples behind it; 0 where the time is known
        float priority = 0;
        std::uint32_t owner = 0; ///< its task's place in owners()
        CallId call = no_call;
        NodeListId nodes = no_nodes;
    };
    /// The samples of one activity, in order of arrival.
    struct Pool {
        std::deque<Sample> samples;
        std::vector<Span> blocks; ///< the time that each block touches
        float threshold = 0;
    };
    /// A sample as a question sees it.
    struct Estimate {
        NodeId task;
        CallId call;
        NodeListId nodes;
        Span span;
        double time;
        double weight;
        double variance; ///< that thinning has added to the time
    };

    void set_budget(std::size_t bytes);
    /// `squares` is as in SampledTime.
    void add(NodeId task, CallId call, wire_activity activity, Span tick, Nanos time, double squares,
             NodeListId nodes = no_nodes);
    void merge_task(NodeId from, NodeId into);
    std::size_t size() const { return size_; }

    /// Visits the activity's samples that touch the stretch.
    template <class Visit>
    void each(std::size_t activity, Span stretch, Visit visit) const {
        const Pool& pool = pools_[activity];
        for (std::size_t block = 0; block < pool.blocks.size(); ++block) {
            if (pool.blocks[block].overlap(stretch).length() == 0) continue;
            auto sample = pool.samples.begin() + static_cast<std::ptrdiff_t>(block * block_size);
            for (std::size_t left = block_size; left > 0 && sample != pool.samples.end(); --left, ++sample) {
                const Span span = span_of(*sample);
                if (span.overlap(stretch).length() == 0) continue;
                const double time = std::max(sample->time, pool.threshold);
                visit(Estimate{owners_[sample->owner], sample->call, sample->nodes, span, time, sample->weight,
                               time * (time - sample->time)});
            }
        }
    }

    // For recordings. Within a generation, samples and owners are only appended, and owners may change their task.
    std::uint64_t generation() const { return generation_; }
    const Pool& pool(std::size_t activity) const { return pools_[activity]; }
    const std::vector<NodeId>& owners() const { return owners_; }
    std::uint32_t owner_of(NodeId task);
    void restore(std::size_t activity, float threshold, const Sample& sample);

private:
    /// With its share of the containers, and an owner of its own.
    static constexpr std::size_t bytes_for_sample = sizeof(Sample) + 10;

    static Span span_of(const Sample& sample) {
        return {std::max<Nanos>(sample.end - static_cast<Nanos>(sample.length), 0), sample.end};
    }
    static void index_sample(Pool& pool, std::size_t place);
    void append(Pool& pool, const Sample& sample);
    void thin();
    void drop_unused_owners();

    std::array<Pool, WIRE_IDLE + 1> pools_;
    /// A task's id is used again once it is merged. Through this table, a merge need not touch the samples.
    std::vector<NodeId> owners_;
    std::unordered_map<NodeId, std::vector<std::uint32_t>> owners_by_task_;
    std::size_t size_ = 0;
    std::size_t capacity_ = usual_budget / bytes_for_sample;
    std::uint64_t generation_ = 0;
    std::mt19937_64 random_;
};

} // namespace pleat

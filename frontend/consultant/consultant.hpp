#pragma once

#include "frontend/consultant/describer.hpp"
#include "frontend/consultant/prober.hpp"

namespace pleat {

/// Looks for bottlenecks for as long as it exists, and keeps the store's findings and search tree up to date.
/// The sampled stacks name the suspects; probes then go in for a moment, to measure each one exactly.
class Consultant : StoreObserver {
public:
    Consultant(EventLoop& loop, Hosts& hosts, Describer& describer, ConsultantSettings settings, double cost_limit);
    ~Consultant() override;

    /// Gives the last verdicts, once all data is in, and calls `done` when their source lines have come.
    void conclude(std::function<void()> done);

private:
    using Key = std::pair<HypothesisId, NodeId>;

    void stack_sampled(NodeId task, CallTree::Place, CallId call, const ActivityTimes& times) override;
    void data_arrived(Span span) override { window_.tick(span); }
    void node_changed(NodeId id) override { window_.task_changed(id); }
    void task_merging(NodeId task, NodeId) override { window_.forget(task); }
    void advanced() override;

    void review();
    Clues clues(Span span);
    Transfers transfers_of(NodeId procedure, const Worker& worker, Span span);
    Transfers transfers_of(const Worker& worker, Span span);
    std::optional<Suspect> test_users_own(HypothesisId id, Span span);
    TimeByStep steps_in(Span span) const;
    void weigh(Suspect suspect, const Diagnosis& diagnosis, Span span);
    void count_time(Inquiry& inquiry, const TimeByStep& times, const TimeByStep& whole, Span span,
                    double least_share) const;
    void give_verdict(Inquiry& inquiry);
    void ask_for_line(NodeId procedure, CallId stack, std::string& line);
    void settle(Step before);
    double share_of_run(const Inquiry& inquiry) const;
    std::vector<const Inquiry*> ranked_findings() const;
    void publish();

    Hosts& hosts_;
    Store& store_;
    Describer& describer_;
    const ConsultantSettings settings_;
    StackShapes shapes_;
    Prober prober_;
    Window window_;
    Timer timer_;
    /// From the first sample to the end of the last review.
    std::optional<Span> consulted_;
    Nanos next_review_ = 0;

    std::map<Key, Inquiry> inquiries_;
    TimeByStep recent_whole_;
    Nanos settled_whole_ = 0;
    std::vector<double> latest_shares_;                     ///< by hypothesis
    std::map<std::string, Transfers> transfers_by_process_; ///< in the window
    int lines_awaited_ = 0;
    std::function<void()> concluded_;
};

} // namespace pleat

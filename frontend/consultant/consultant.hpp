// A profile says where the time goes, but not whether that is a fault. A thread that waits may be held up or merely
// idle, and only what the other threads do meanwhile tells which.
//
// As Paradyn's Performance Consultant did, this tests hypotheses such as `sync_wait`, and narrows the focus of each one
// that holds. It searches the stack samples, which cost nothing more, and uses probes only to measure what it has
// found. About ten times a second it reviews the last two seconds:
//
//   window        keeps the samples of those seconds, by thread and step
//   blame         charges each sample's time to a hypothesis, or to none if it is idle
//   diagnosis     finds the suspects: the procedures that have enough of a hypothesis's time
//   consultant    follows each suspect over the run in a SearchNode, which holds once it is clear of the noise
//   experiment_runner   probes a suspect for a moment, for its calls, their time and the size of its transfers
//   finding_text, search_tree   put the result into words and into a tree, for the store
//
// Rules:
// - blame and diagnosis are functions of their arguments. Only Consultant keeps anything from review to review.
// - What a frame is, and what it waits for, comes from the daemon with the frame. Nothing here goes by names.
// - Reviews take about 1% of a processor at most, and probes stay within the cost limit.
#pragma once

#include "frontend/consultant/experiment_runner.hpp"
#include "frontend/consultant/symbol_lookup.hpp"

namespace pleat {

/// Looks for bottlenecks for as long as it exists, and keeps the store's findings and search tree up to date.
class Consultant : StoreObserver {
public:
    Consultant(EventLoop& loop, Hosts& hosts, SymbolLookup& symbols, ConsultantSettings settings, double cost_limit);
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
    ThreadMetrics thread_metrics(Span span);
    Transfers transfers_of(NodeId procedure, const SampledThread& thread, Span span);
    Transfers transfers_of(const SampledThread& thread, Span span);
    std::optional<Suspect> test_users_own(HypothesisId id, Span span);
    TimeByStep steps_in(Span span) const;
    void test_suspect(Suspect suspect, const Diagnosis& diagnosis, Span span);
    void count_time(SearchNode& node, const TimeByStep& times, const TimeByStep& whole, Span span,
                    double least_share) const;
    void give_verdict(SearchNode& node);
    void ask_for_lines(SearchNode& node);
    SearchNode::Call library_call(NodeId procedure, CallId stack);
    void ask_for_line(SearchNode::Call call, std::optional<SearchNode::Call>& asked, std::string& line);
    void conclude_if_ready();
    void close_steps(Step before);
    void drop_lesser_nodes();
    double share_of_run(const SearchNode& node) const;
    std::vector<const SearchNode*> ranked_findings() const;
    void publish();

    Hosts& hosts_;
    Store& store_;
    SymbolLookup& symbols_;
    const ConsultantSettings settings_;
    StackShapes shapes_;
    ExperimentRunner experiments_;
    Window window_;
    Timer timer_;
    /// From the first sample to the end of the last review.
    std::optional<Span> consulted_;
    Nanos next_review_ = 0;

    std::map<Key, SearchNode> nodes_;
    /// The time that shares are taken of, as in SearchNode.
    TimeByStep recent_whole_;
    Nanos closed_whole_ = 0;
    std::vector<double> latest_shares_;                     ///< by hypothesis
    std::map<std::string, Transfers> transfers_by_process_; ///< in the window
    int lines_awaited_ = 0;
    std::function<void()> concluded_;
};

} // namespace pleat

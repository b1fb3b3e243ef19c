#pragma once

#include "frontend/commands/command.hpp"
#include "frontend/recording/recorder.hpp"

namespace pleat {

/// What --metric, --from and --to ask of a recording.
class Question {
public:
    /// Declares the options.
    Question(Arguments& arguments, const std::string& metric_help);

    bool names_metrics() const { return !metrics_.empty(); }
    bool is_limited() const { return from_ || to_; }

    /// The recording within the stretch. If metrics are named, they are its `named`, made from samples where need be.
    std::unique_ptr<Store> read(const std::string& path, SampleTimes sample_times = SampleTimes::if_needed) const;
    /// Fails with the reason if a metric that is named has no data in any of these.
    void require_answers(std::initializer_list<const Store*> stores) const;

private:
    std::vector<std::string> metrics_;
    std::optional<Nanos> from_, to_;
};

/// Fails with the reason if only the total is known of a histogram that the store names.
void require_buckets(const Store& store);

} // namespace pleat

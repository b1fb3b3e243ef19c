#include "frontend/run/analysis.hpp"

#include "common/error.hpp"
#include "frontend/process/say.hpp"

namespace pleat {

Analysis::Analysis(EventLoop& loop, Hosts& hosts, const RunOptions& options)
    : loop_(loop), hosts_(hosts), cost_limit_(options.cost_limit.slowdown), settings_(options.consultant),
      symbols_(hosts) {
    // The feedback file adds to the consultant's settings, so it comes first.
    if (!options.feedback.empty()) feedback_.emplace(options.feedback, hosts_, symbols_, cost_limit_, settings_);
    if (settings_.enabled) start_consultant();
}

void Analysis::start_consultant() {
    if (!consultant_) consultant_.emplace(loop_, hosts_, symbols_, settings_, cost_limit_);
}

void Analysis::conclude(std::function<void()> done) {
    if (!consultant_) return gather_feedback(std::move(done));
    // The feedback holds the consultant's findings.
    consultant_->conclude([this, done = std::move(done)] { gather_feedback(done); });
}

void Analysis::gather_feedback(std::function<void()> done) {
    if (!feedback_) return done();
    feedback_->gather(std::move(done));
}

bool Analysis::write_feedback(int terminal_columns) {
    try {
        if (feedback_) std::fputs(feedback_->write(consultant_.has_value(), terminal_columns).c_str(), stderr);
        return true;
    } catch (const Error& error) {
        say(fmt::format("the feedback file was left as it is: {}", error.what()));
        return false;
    }
}

} // namespace pleat

// Each run learns where a program's time goes, and the next run would have to learn it again before it could probe.
//
// A feedback file carries that over: the hot procedures, the findings and the libraries. feedback_file reads it,
// Feedback acts on it and brings it up to date, and probe_budget keeps the probes that it calls for within the cost
// limit.
//
// Rules:
// - The file is the user's too. Their comments, pins and unknown sections stay as they are.
// - It changes only when a figure has moved by more than the noise, so it can be kept in version control.
// - Several runs may share it, so it is read again just before it is written.
#pragma once

#include "frontend/consultant/settings.hpp"
#include "frontend/consultant/symbol_lookup.hpp"
#include "frontend/feedback/feedback_file.hpp"

namespace pleat {

/// A run's use of a feedback file: it takes the last run's advice at the start, and leaves its own at the end.
class Feedback {
public:
    /// Reads the file, or creates it, and makes the requests that it calls for. Comes before any daemon is started.
    Feedback(std::string path, Hosts& hosts, SymbolLookup& symbols, double cost_limit, ConsultantSettings& consultant);

    /// Once all data is in: asks the daemons about the procedures to be recorded.
    void gather(std::function<void()> done);
    /// Brings the file up to date, and returns a part for the summary. `consulted`: old findings were tested.
    std::string write(bool consulted, int columns);

private:
    /// What this run has seen of a procedure.
    struct Seen {
        double share = 0;
        bool in_finding = false;
        bool too_costly = false;
        ProcedureDescription description;
    };

    void request_probes(const feedback::Contents& contents);
    void collect_results();
    bool differs(double old_share, double share) const;
    bool is_this_programs(const std::string& program) const { return program.empty() || programs_.contains(program); }
    void update_libraries(SectionFile& file, const feedback::Contents& contents);
    void update_procedures(const feedback::Contents& contents);
    void add_procedures(SectionFile& file, const feedback::Contents& contents);
    void update_findings(SectionFile& file, const feedback::Contents& contents, bool consulted);

    std::string path_;
    Hosts& hosts_;
    const Store& store_;
    SymbolLookup& symbols_;
    double cost_limit_;

    /// What the file held at the start. Only these can be found to have gone; the rest is another run's news.
    std::set<Path> known_procedures_;
    std::set<feedback::FindingKey> known_findings_;
    std::vector<Selection> probes_;

    std::set<std::string> programs_;
    std::string main_program_;
    double processor_seconds_ = 0;
    std::map<Path, Seen> seen_;
    bool knew_program_ = false;
    std::vector<std::string> changes_;
};

} // namespace pleat

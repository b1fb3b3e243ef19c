#pragma once

#include "frontend/consultant/describer.hpp"
#include "frontend/consultant/settings.hpp"
#include "frontend/feedback/feedback_file.hpp"

namespace pleat {

/// A run's use of a feedback file: it takes the last run's advice at the start, and leaves its own at the end.
class Feedback {
public:
    /// Reads the file, or creates it, and makes the requests that it calls for. Comes before any daemon is started.
    Feedback(std::string path, Hosts& hosts, Describer& describer, double cost_limit, ConsultantSettings& consultant);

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
    void survey();
    bool differs(double old_share, double share) const;
    bool is_this_programs(const std::string& program) const { return program.empty() || programs_.contains(program); }
    void update_libraries(SectionFile& file, const feedback::Contents& contents);
    void update_procedures(const feedback::Contents& contents);
    void add_procedures(SectionFile& file, const feedback::Contents& contents);
    void update_findings(SectionFile& file, const feedback::Contents& contents, bool consulted);

    std::string path_;
    Hosts& hosts_;
    const Store& store_;
    Describer& describer_;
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

#pragma once

#include "common/model/source_file.hpp"
#include "common/wire/connection.hpp"
#include "frontend/store/sampling_errors.hpp"
#include "frontend/visis/visi_feed.hpp"

namespace pleat {

class VisiServer;

/// What a visi shows first.
struct VisiOpening {
    std::vector<Selection> histograms;
    std::size_t phase = 0;
};

/// The connection to one visi. Its requests are answered one at a time, in order.
class VisiSession : public std::enable_shared_from_this<VisiSession> {
public:
    VisiSession(VisiServer& server, Descriptor socket, VisiOpening opening);

    /// The run's end, and all before it, has been written to the socket.
    bool has_everything() const { return feed_.has_everything() && connection_.queued() == 0; }

private:
    void receive(std::string_view frame);
    void greet();
    void work();
    void serve(const visi_question& question);
    void answer(const std::string& error = {}, const std::string& note = {});
    /// Answers with the error that it is given, if the visi is still there.
    DaemonLink::Done answer_later();
    /// Does `then` once the Procedure hierarchy is complete, or at once unless `needed`.
    void with_procedures(bool needed, std::function<void()> then);

    LiveRun& live_run() const;
    /// The second also fails unless it can be measured.
    Selection read_place(const visi_start& start) const;
    Selection read_selection(const visi_start& start) const;
    bool names_unknown_procedure(const Selection& selection) const;
    NodeId find_node(NodeId top, const Path& path) const;
    void start(const Selection& selection, bool only_check);
    void send_precision(const visi_part& part);
    void send_source(SourceQuestion question);
    void send_hot_line(const Selection& selection);
    void start_phase(const std::string& name);
    void control(const visi_control& control);
    void open(const visi_open& open);

    VisiServer& server_;
    Store& store_;
    wire::Connection connection_;
    VisiFeed feed_;
    VisiOpening opening_;
    bool greeted_ = false;
    bool busy_ = false; ///< with the greeting or a request
    bool working_ = false;
    unsigned token_ = 0;
    std::deque<std::string> waiting_;
    std::size_t waiting_bytes_ = 0;
    /// A window asks for many errors over the same few stretches. These are good until more data comes.
    std::map<std::tuple<std::size_t, bool, Nanos, Nanos>, HistogramErrors> errors_;
    Nanos errors_as_of_ = 0;
};

} // namespace pleat

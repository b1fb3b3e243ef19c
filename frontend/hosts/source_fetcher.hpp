#pragma once

#include "common/model/source_file.hpp"
#include "frontend/hosts/hosts.hpp"

namespace pleat {

/// Gets source files from the hosts that have named them, and has the store keep the hottest. Their text is fetched
/// while the run goes on, since a file may be edited, and a container's files go with it.
class SourceFetcher {
public:
    static constexpr std::size_t files_kept = 100;
    static constexpr std::size_t files_kept_with_code = 20;
    static constexpr std::size_t lines_kept_with_code = 100; ///< of each of those

    using Fetched = std::function<void(const SourceFile&, const std::string& error)>;

    /// Unless it `keeps`, nothing goes into the store.
    SourceFetcher(EventLoop& loop, Hosts& hosts, bool keeps);

    void fetch(const SourceQuestion& question, Fetched fetched) { ask_host(0, question, std::move(fetched)); }
    /// Call it once all data is in, while the daemons can still be asked.
    void conclude(std::function<void()> done);
    /// The daemons can no longer be asked.
    bool has_concluded() const { return concluded_; }

private:
    void take(const DaemonLink& link, const from_daemon& message);
    void ask_host(std::size_t turn, const SourceQuestion& question, Fetched fetched);
    void keep(const SourceQuestion& question, SourceFile answer);
    void keep_texts_later(Nanos delay);
    void keep_each(std::deque<SourceQuestion> questions, Nanos deadline, std::function<void()> done);

    Hosts& hosts_;
    bool keeps_;
    bool concluded_ = false;
    Timer timer_;
    std::map<std::string, std::vector<std::size_t>> holders_;          ///< by file, the first links that named it
    std::map<std::pair<std::size_t, unsigned>, std::string> received_; ///< by link and token
};

} // namespace pleat

#pragma once

#include "frontend/hosts/cluster_options.hpp"
#include "frontend/process/children.hpp"

#include <optional>

namespace pleat {

/// One ssh process, from its start until pleat-link answers at the other end, and then for as long as it is needed.
class SshProcess {
public:
    struct Failure {
        std::string reason;
        bool daemon_gone = false;
        bool is_transient = false; ///< sshd may have hung up only because too many were logging in together
    };
    /// One of them is called, once, and may destroy this.
    struct Handlers {
        std::function<void(Descriptor socket)> answered;
        std::function<void(const Failure&)> failed;
    };

    /// `arguments` are for pleat-link.
    SshProcess(EventLoop& loop, Children& children, const ClusterOptions& options, const std::string& destination,
               const std::vector<std::string>& arguments, Handlers handlers);
    /// Ends the ssh process.
    ~SshProcess();

private:
    void skip_login_output();
    void read_errors();
    void exited(int status);
    void give_up(const Failure& failure);

    Handlers handlers_;
    Timer deadline_;
    Descriptor socket_;
    std::optional<ReadWatch> socket_watch_;
    Descriptor errors_;
    std::optional<ReadWatch> errors_watch_;
    int pid_ = 0;
    std::shared_ptr<SshProcess*> self_ = std::make_shared<SshProcess*>(this); ///< ssh may be reaped after this has gone
    std::string login_output_;
    std::string last_errors_;
};

} // namespace pleat

#pragma once

#include "frontend/hosts/cluster_options.hpp"
#include "frontend/process/children.hpp"

#include <optional>

namespace pleat {

/// One ssh process, from its start until pleat-link answers at the other end, and then for as long as it is needed.
class SshCall {
public:
    struct Failure {
        std::string reason;
        bool daemon_gone = false;
        bool may_pass = false; ///< sshd may have hung up only because too many were logging in together
    };
    /// One of them is called, once, and may destroy the call.
    struct Handlers {
        std::function<void(Descriptor socket)> answered;
        std::function<void(const Failure&)> failed;
    };

    /// `arguments` are for pleat-link.
    SshCall(EventLoop& loop, Children& children, const ClusterOptions& options, const std::string& destination,
            const std::vector<std::string>& arguments, Handlers handlers);
    /// Ends the ssh process.
    ~SshCall();

private:
    void skip_greeting();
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
    std::shared_ptr<SshCall*> self_ = std::make_shared<SshCall*>(this); ///< ssh is reaped after the call has gone
    std::string greeting_;
    std::string last_errors_;
};

} // namespace pleat

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/held_child.hpp"
#include "common/link/adoption_server.hpp"
#include "common/link/invitation.hpp"
#include "common/log.hpp"
#include "common/text/text.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/commands/command.hpp"
#include "frontend/process/say.hpp"

#include <sys/wait.h>

namespace pleat {
namespace {

/// The first rank on a host starts its daemon.
Descriptor find_adoption_socket(const link::Invitation& invitation) {
    try {
        return wire::connect_locally(invitation.adoption_socket_name());
    } catch (const Error&) {
        HeldChild starter({installed_file("libexec/pleat-link"), "join"}, Inheritance());
        starter.release();
        waitpid(starter.pid(), nullptr, 0);
        return wire::connect_locally(invitation.adoption_socket_name());
    }
}

/// Returns once this process is being measured. Fails with the cause.
void join_run() {
    // A rank that descends from the launcher, or from another rank, is being measured already.
    if (link::is_traced()) return PLEAT_LOG("this process is traced already");
    const std::optional<link::Invitation> invitation = link::Invitation::from_environment();
    if (!invitation)
        fail("there is no run to join (start the launcher under `pleat run`, with --listen if `pleat exec` is not on "
             "its command line, and let it pass on {})",
             link::Invitation::variables[0]);
    PLEAT_LOG("joining the run {}", invitation->run);
    link::wait_to_be_adopted(find_adoption_socket(*invitation));
}

// To fail here would bring down the whole job, so once the command is known nothing keeps it from running.
int execute(Arguments& arguments) {
    const Inheritance inherited;
    // Nor may a message or a log that cannot be written.
    for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);

    std::vector<std::string> command;
    arguments.trailing_command(command);
    arguments.may_lack_log = true;
    arguments.parse();
    if (command.empty()) fail("name a command, as in: pleat run -- mpirun -H a,b pleat exec ./app");

    try {
        join_run();
    } catch (const std::exception& error) {
        say(fmt::format("{}: {}; {} runs unmeasured", link::own_host_name(), error.what(), command[0]));
    }
    PLEAT_LOG("becoming {}", command[0]);
    inherited.restore();
    link::Invitation::clear_environment();

    become(argument_vector(command).data(),
           fmt::format("pleat: {}: {}: ", link::own_host_name(), printable(command[0])));
}

} // namespace

extern const Command exec_command{"exec", "COMMAND...",
                                  "Under mpirun or srun: join this host to the run, become COMMAND",
                                  R"(
  pleat run -- mpirun -H a,b pleat exec ./app
  pleat run --time solve -- srun -N 16 pleat exec ./app
  pleat run --listen 10.0.0.1:0 -- ./job.sh)",
                                  execute};

} // namespace pleat

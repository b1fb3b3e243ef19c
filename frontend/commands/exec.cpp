#include "common/error.hpp"
#include "common/files.hpp"
#include "common/link/doorway.hpp"
#include "common/link/invitation.hpp"
#include "common/text.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/commands/command.hpp"
#include "frontend/run/children.hpp"

#include <sys/wait.h>

namespace pleat {
namespace {

/// The first rank on a host starts its daemon.
Descriptor find_doorway(const link::Invitation& invitation) {
    try {
        return wire::connect_locally(invitation.doorway_name());
    } catch (const Error&) {
        HeldChild starter({installed_file("libexec/pleat-link"), "join"}, Inheritance());
        starter.release();
        waitpid(starter.pid(), nullptr, 0);
        return wire::connect_locally(invitation.doorway_name());
    }
}

int execute(Arguments& arguments) {
    std::vector<std::string> command;
    arguments.trailing_command(command);
    arguments.parse();
    if (command.empty()) fail("name a command, as in: pleat run -- mpirun -H a,b pleat exec ./app");

    // A rank that descends from the launcher, or from another rank, is being measured already.
    if (!link::is_traced()) {
        const std::optional<link::Invitation> invitation = link::Invitation::from_environment();
        if (!invitation)
            fail("{}: there is no run to join. Start the launcher under `pleat run`, with --listen if `pleat exec` "
                 "is not on its command line, and let it pass on {}",
                 link::own_host_name(), link::Invitation::variables[0]);
        try {
            link::wait_to_be_adopted(find_doorway(*invitation));
        } catch (const Error& error) {
            // To fail here would bring down the whole job.
            say(fmt::format("{}: {}; {} runs unmeasured", link::own_host_name(), error.what(), command[0]));
        }
    }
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

#include "common/link/invitation.hpp"

#include "common/error.hpp"

#include <cstdlib>
#include <sstream>
#include <sys/stat.h>
#include <sys/utsname.h>

namespace pleat::link {

namespace {
/// Launchers and their shells leave it alone, which cannot be said of blanks and commas.
constexpr char separator = '/';
} // namespace

std::optional<Invitation> Invitation::from_environment() {
    for (const char* const variable : variables) {
        const char* const value = std::getenv(variable);
        if (!value) continue;
        std::string text = value;
        std::replace(text.begin(), text.end(), separator, ' ');
        std::istringstream words(text);
        Invitation invitation;
        words >> invitation.run >> invitation.secret >> invitation.patience;
        for (Endpoint endpoint; words >> endpoint.address >> endpoint.port;) invitation.endpoints.push_back(endpoint);
        if (invitation.endpoints.empty()) fail("{} is not as pleat set it; pass it on unchanged", variable);
        return invitation;
    }
    return std::nullopt;
}

void Invitation::clear_environment() {
    for (const char* const variable : variables) unsetenv(variable);
}

void Invitation::put_in_environment() const {
    std::string text = run + separator + secret + separator + std::to_string(patience);
    for (const Endpoint& endpoint : endpoints) text += separator + endpoint.address + separator + endpoint.port;
    for (const char* const variable : variables) setenv(variable, text.c_str(), 1);
}

// Containers can share a host's name and sockets while their process ids differ, and then each needs its own daemon.
std::string Invitation::adoption_socket_name() const {
    struct stat process_ids {};
    stat("/proc/self/ns/pid", &process_ids);
    return fmt::format("pleat/{}/{}/{}/{}", geteuid(), run, process_ids.st_ino, own_host_name());
}

std::string own_host_name() {
    utsname system{};
    uname(&system);
    return system.nodename;
}

} // namespace pleat::link

#include "common/link/tcp.hpp"

#include "common/error.hpp"

#include <charconv>
#include <ifaddrs.h>
#include <memory>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>

namespace pleat::link {

namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses resolve(const Endpoint& endpoint, int flags) {
    const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int problem = getaddrinfo(endpoint.address.c_str(), endpoint.port.c_str(), &hints, &found))
        fail("cannot find the address {}: {}", endpoint.address, gai_strerror(problem));
    return {found, freeaddrinfo};
}

void set_option(const Descriptor& socket, int level, int option, int value) {
    setsockopt(socket.get(), level, option, &value, sizeof value);
}

/// Accepted sockets inherit TCP_NODELAY.
Descriptor make_socket(int family) {
    Descriptor made(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (made) set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
    return made;
}

Endpoint describe(const sockaddr* address) {
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo(address, sizeof(sockaddr_storage), host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    constexpr std::string_view mapped_ipv4 = "::ffff:";
    return {host + (std::string_view(host).starts_with(mapped_ipv4) ? mapped_ipv4.size() : 0), port};
}

Endpoint end_of(int socket, int (*query)(int, sockaddr*, socklen_t*)) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    query(socket, reinterpret_cast<sockaddr*>(&address), &size);
    return describe(reinterpret_cast<sockaddr*>(&address));
}

} // namespace

Endpoint Endpoint::parse(const std::string& text) {
    const std::size_t colon = text.rfind(':');
    const char* const end = text.data() + text.size();
    std::uint16_t port = 0;
    if (colon == 0 || colon == std::string::npos ||
        std::from_chars(&text[colon + 1], end, port) != std::from_chars_result{end, {}})
        fail("'{}' is not ADDRESS:PORT, such as 127.0.0.1:9464", text);
    const bool bracketed = text.front() == '[' && text[colon - 1] == ']';
    return {bracketed ? text.substr(1, colon - 2) : text.substr(0, colon), std::to_string(port)};
}

std::string Endpoint::text() const {
    return (address.find(':') == std::string::npos ? address : "[" + address + "]") + ":" + port;
}

Descriptor listen_at(const Endpoint& endpoint) {
    const bool everywhere = endpoint.address.empty();
    const Addresses found =
        resolve(everywhere ? Endpoint{make_socket(AF_INET6) ? "::" : "0.0.0.0", endpoint.port} : endpoint, 0);
    Descriptor listener = make_socket(found->ai_family);
    if (!listener) fail_errno("cannot listen on {}", endpoint.text());
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    if (found->ai_family == AF_INET6) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, !everywhere);
    if (bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(listener.get(), SOMAXCONN) != 0)
        fail_errno("cannot listen on {}", endpoint.text());
    return listener;
}

Descriptor start_connecting(const Endpoint& endpoint) {
    const Addresses found = resolve(endpoint, AI_NUMERICHOST);
    Descriptor peer = make_socket(found->ai_family);
    if (!peer || (connect(peer.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS))
        fail_errno("{}", endpoint.text());
    return peer;
}

Endpoint own_end(int socket) { return end_of(socket, getsockname); }
Endpoint far_end(int socket) { return end_of(socket, getpeername); }

std::vector<std::string> own_addresses() {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) fail_errno("cannot list this host's addresses");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
    std::vector<std::string> addresses;
    for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
        if (!entry->ifa_addr || (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
        if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6) continue;
        // A link-local address ends in the name of one of this host's interfaces, which means nothing elsewhere.
        if (std::string address = describe(entry->ifa_addr).address; address.find('%') == std::string::npos)
            addresses.push_back(std::move(address));
    }
    if (addresses.empty()) addresses.emplace_back("127.0.0.1");
    return addresses;
}

} // namespace pleat::link

#include "common/error.hpp"
#include "common/link/tcp_asio.hpp"

#include <boost/asio/ip/v6_only.hpp>
#include <charconv>
#include <ifaddrs.h>
#include <net/if.h>

namespace pleat::link {

namespace {

using TcpAcceptor = asio::basic_socket_acceptor<Tcp, Executor>;

Tcp::resolver::results_type look_up(asio::io_context& context, const Endpoint& endpoint) {
    asio::ip::basic_resolver<Tcp, Executor> resolver(context);
    return resolver.resolve(endpoint.address, endpoint.port, Tcp::resolver::numeric_service);
}

bool has_ipv6(asio::io_context& context) {
    ErrorCode problem;
    TcpSocket(context).open(Tcp::v6(), problem);
    return !problem;
}

Tcp::endpoint address_to_bind(asio::io_context& context, const Endpoint& endpoint) try {
    if (endpoint.address.empty()) return to_asio({has_ipv6(context) ? "::" : "0.0.0.0", endpoint.port});
    return *look_up(context, endpoint).begin();
} catch (const SystemError& error) {
    fail("cannot find the address {}: {}", endpoint.address, error.code().message());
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

Tcp::endpoint to_asio(const Endpoint& endpoint) {
    return {asio::ip::make_address(endpoint.address),
            static_cast<asio::ip::port_type>(std::strtoul(endpoint.port.c_str(), nullptr, 10))};
}

Endpoint from_asio(const Tcp::endpoint& endpoint) {
    asio::ip::address address = endpoint.address();
    if (address.is_v6() && address.to_v6().is_v4_mapped())
        address = asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
    return {address.to_string(), std::to_string(endpoint.port())};
}

Listener listen_at(EventLoop& loop, const Endpoint& endpoint) try {
    const Tcp::endpoint address = address_to_bind(loop.context(), endpoint);
    TcpAcceptor acceptor(loop.context());
    open_socket(acceptor, address.protocol());
    acceptor.set_option(TcpAcceptor::reuse_address(true));
    if (address.address().is_v6()) acceptor.set_option(asio::ip::v6_only(!endpoint.address.empty()));
    acceptor.bind(address);
    acceptor.listen();
    const Endpoint bound = from_asio(acceptor.local_endpoint());
    return {Descriptor(acceptor.release()), bound};
} catch (const SystemError& error) {
    fail("cannot listen on {}: {}", endpoint.text(), error.code().message());
}

std::vector<Endpoint> resolve(const Endpoint& endpoint) try {
    asio::io_context context;
    std::vector<Endpoint> found;
    for (const auto& entry : look_up(context, endpoint)) found.push_back(from_asio(entry.endpoint()));
    return found;
} catch (const SystemError& error) {
    throw Error(error.code().message());
}

Descriptor connect_within(const Endpoint& endpoint, Nanos timeout) try {
    const Tcp::endpoint address = to_asio(endpoint);
    asio::io_context context;
    TcpSocket socket(context);
    open_socket(socket, address.protocol());
    ErrorCode outcome = asio::error::timed_out;
    socket.async_connect(address, [&](ErrorCode problem) { outcome = problem; });
    context.run_for(std::chrono::nanoseconds(timeout));
    if (outcome) throw SystemError(outcome);
    return Descriptor(socket.release());
} catch (const SystemError& error) {
    throw Error(error.code().message());
}

// Asio cannot list the interfaces.
std::vector<std::string> own_addresses() {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) fail_errno("cannot list this host's addresses");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
    std::vector<std::string> addresses;
    for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
        if (!entry->ifa_addr || (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
        const int family = entry->ifa_addr->sa_family;
        if (family != AF_INET && family != AF_INET6) continue;
        Tcp::endpoint endpoint(family == AF_INET ? Tcp::v4() : Tcp::v6(), 0);
        std::memcpy(endpoint.data(), entry->ifa_addr, endpoint.size());
        // A link-local address names one of this host's interfaces, which means nothing elsewhere.
        if (family == AF_INET6 && endpoint.address().to_v6().is_link_local()) continue;
        addresses.push_back(from_asio(endpoint).address);
    }
    if (addresses.empty()) addresses.emplace_back("127.0.0.1");
    return addresses;
}

} // namespace pleat::link

#pragma once

#include "common/link/tcp.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <fcntl.h>

// What tcp.cpp and tls.cpp share. No other file includes it, since Asio is slow to compile.
namespace pleat::link {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using Executor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<Tcp, Executor>;
using ErrorCode = boost::system::error_code;
using SystemError = boost::system::system_error;

/// Throws SystemError unless the address is numeric.
Tcp::endpoint to_asio(const Endpoint& endpoint);
Endpoint from_asio(const Tcp::endpoint& endpoint);

/// Opens a socket or an acceptor. Accepted sockets inherit TCP_NODELAY.
template <class Socket>
void open_socket(Socket& socket, const Tcp& protocol) {
    socket.open(protocol);
    // Asio does not ask for this, and the user's program must not inherit the socket.
    fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    socket.non_blocking(true);
    socket.set_option(Tcp::no_delay(true));
}

} // namespace pleat::link

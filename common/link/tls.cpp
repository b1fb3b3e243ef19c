#include "common/link/tls.hpp"

#include "common/error.hpp"
#include "common/link/tcp_asio.hpp"
#include "common/link/tls_transport.hpp"
#include "common/text/text.hpp"

#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>

namespace pleat::link {

namespace {

/// All that Asio uses until it has called an operation's handler, and so may outlive the handshake.
struct TlsStream : asio::ssl::stream<TcpSocket> {
    using stream::stream;

    char first_byte = 0; ///< of the client's data
};

constexpr Nanos handshake_timeout = 10 * second;
/// Past this many at once the oldest is dropped, so strangers can neither use up the descriptors nor keep hosts out.
constexpr std::size_t max_handshakes = 512;

asio::ssl::context& tls_context() {
    static asio::ssl::context shared = [] {
        asio::ssl::context made(asio::ssl::context::tlsv13);
        // OpenSSL's simple callbacks for pre-shared keys work with SHA-256 only.
        SSL_CTX_set_ciphersuites(made.native_handle(), "TLS_AES_128_GCM_SHA256");
        SSL_CTX_set_num_tickets(made.native_handle(), 0);
        return made;
    }();
    return shared;
}

std::string describe(const ErrorCode& problem) {
    if (problem == asio::error::eof || problem == asio::ssl::error::stream_truncated)
        return "the connection was closed";
    if (problem.category() != asio::error::get_ssl_category()) return problem.message();
    return fmt::format("the two ends do not share a secret (TLS: {})", problem.message());
}

} // namespace

/// One connection, from its start until both ends have proved that they know the secret. `done` is called once,
/// from the event loop, unless the handshake is destroyed first. It may destroy the handshake.
class Handshake {
public:
    Handshake(EventLoop& loop, std::string secret)
        : loop_(loop), stream_(std::make_shared<TlsStream>(loop.context(), tls_context())), deadline_(loop),
          secret_(std::move(secret)) {
        SSL_set_ex_data(ssl(), data_index(), this);
        deadline_.at(now() + handshake_timeout,
                     [this] { finish(nullptr, fmt::format("no answer within {} s", handshake_timeout / second)); });
    }
    Handshake(const Handshake&) = delete;
    Handshake& operator=(const Handshake&) = delete;
    ~Handshake() { abort(); }

    void connect(const Endpoint& endpoint, std::string identity, TlsConnector::Done done) try {
        done_ = std::move(done);
        client_.identity = std::move(identity);
        // No authority is trusted, so no certificate can stand in for the secret.
        stream_->set_verify_mode(asio::ssl::verify_peer);
        SSL_set_psk_client_callback(ssl(), client_key);
        const Tcp::endpoint address = to_asio(endpoint);
        open_socket(stream_->next_layer(), address.protocol());
        stream_->next_layer().async_connect(address, continue_with(&Handshake::connected));
    } catch (const SystemError& error) {
        fail_soon(error.code());
    }

    void accept(Descriptor socket, TlsConnector::Done done) try {
        done_ = std::move(done);
        SSL_set_psk_server_callback(ssl(), server_key);
        // Asio does not use the protocol of a socket that is connected already.
        stream_->next_layer().assign(Tcp::v6(), socket.get());
        socket.release();
        client_.address = from_asio(stream_->next_layer().remote_endpoint()).address;
        stream_->async_handshake(TlsStream::server, continue_with(&Handshake::await_data));
    } catch (const SystemError& error) {
        fail_soon(error.code());
    }

    const TlsListener::Client& client() const { return client_; }

private:
    /// OpenSSL's own slot for application data is taken by Asio.
    static int data_index() {
        static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
        return index;
    }

    /// Null once the handshake is over.
    static Handshake* of(SSL* ssl) { return static_cast<Handshake*>(SSL_get_ex_data(ssl, data_index())); }

    static unsigned server_key(SSL* ssl, const char* identity, unsigned char* key, unsigned room) {
        if (!of(ssl)) return 0;
        of(ssl)->client_.identity = identity;
        return static_cast<unsigned>(of(ssl)->secret_.copy(reinterpret_cast<char*>(key), room));
    }

    static unsigned client_key(SSL* ssl, const char*, char* identity, unsigned identity_room, unsigned char* key,
                               unsigned room) {
        if (!of(ssl)) return 0;
        const std::size_t length = of(ssl)->client_.identity.copy(identity, identity_room - 1);
        identity[length] = '\0';
        return static_cast<unsigned>(of(ssl)->secret_.copy(reinterpret_cast<char*>(key), room));
    }

    SSL* ssl() const { return stream_->native_handle(); }

    /// A handler for one of Asio's operations, which calls `step` if that has worked.
    struct Continuation {
        void operator()(ErrorCode problem, std::size_t /*bytes*/ = 0) const {
            Handshake* const self = of(stream->native_handle());
            if (!self) return;
            if (problem) return self->finish(nullptr, describe(problem));
            (self->*step)();
        }

        std::shared_ptr<TlsStream> stream;
        void (Handshake::*step)();
    };

    Continuation continue_with(void (Handshake::*step)()) const { return {stream_, step}; }

    void fail_soon(ErrorCode problem) {
        loop_.post([handler = continue_with(nullptr), problem] { handler(problem); });
    }

    void connected() { stream_->async_handshake(TlsStream::client, continue_with(&Handshake::complete)); }

    /// A client may complete handshakes at several of the listener's addresses, but sends data at only one.
    void await_data() {
        stream_->async_read_some(asio::buffer(&stream_->first_byte, 1), continue_with(&Handshake::complete));
    }

    void complete() {
        if (!SSL_session_reused(ssl())) return finish(nullptr, "it did not use the run's secret");
        const std::string received = SSL_is_server(ssl()) ? std::string(1, stream_->first_byte) : "";
        finish(std::make_unique<TlsTransport>(Descriptor(stream_->next_layer().release()), ssl(), received), "");
    }

    void finish(std::unique_ptr<wire::Transport> transport, const std::string& problem) {
        abort();
        const TlsConnector::Done done = std::move(done_);
        done(std::move(transport), problem);
    }

    void abort() {
        SSL_set_ex_data(ssl(), data_index(), nullptr);
        deadline_.cancel();
        ErrorCode ignored;
        stream_->next_layer().close(ignored);
    }

    EventLoop& loop_;
    std::shared_ptr<TlsStream> stream_;
    Timer deadline_;
    std::string secret_;
    TlsListener::Client client_;
    TlsConnector::Done done_;
};

std::string random_hex(std::size_t bytes) {
    std::vector<unsigned char> random(bytes);
    if (getentropy(random.data(), bytes) != 0) fail_errno("cannot get random bytes");
    std::string digits;
    for (const unsigned char byte : random) digits += fmt::format("{:02x}", byte);
    return digits;
}

TlsListener::TlsListener(EventLoop& loop, Descriptor listener, std::string secret, Handlers handlers)
    : loop_(loop), secret_(std::move(secret)), handlers_(std::move(handlers)),
      acceptor_(loop, std::move(listener), std::bind_front(&TlsListener::admit, this),
                [this](const std::string& problem) { handlers_.refused("a host", problem); }) {}

TlsListener::~TlsListener() = default;

void TlsListener::admit(Descriptor socket) {
    if (handshakes_.size() == max_handshakes) handshakes_.pop_front();
    const auto handshake = handshakes_.emplace(handshakes_.end(), loop_, secret_);
    handshake->accept(std::move(socket),
                      [this, handshake](std::unique_ptr<wire::Transport> transport, const std::string& problem) {
                          const Client client = handshake->client();
                          handshakes_.erase(handshake);
                          if (transport)
                              handlers_.accepted(client, std::move(transport));
                          else
                              handlers_.refused(client.address, problem);
                      });
}

TlsConnector::TlsConnector(EventLoop& loop, const std::vector<Endpoint>& endpoints, const std::string& secret,
                           const std::string& identity, Done done)
    : done_(std::move(done)) {
    for (const Endpoint& endpoint : endpoints) {
        const auto ended = [this, endpoint](std::unique_ptr<wire::Transport> transport, const std::string& problem) {
            if (!transport) problems_.push_back(endpoint.text() + ": " + problem);
            if (transport || problems_.size() == handshakes_.size()) finish(std::move(transport));
        };
        handshakes_.emplace_back(loop, secret).connect(endpoint, identity, ended);
    }
}

TlsConnector::~TlsConnector() = default;

void TlsConnector::finish(std::unique_ptr<wire::Transport> transport) {
    handshakes_.clear();
    const Done done = std::move(done_);
    done(std::move(transport), joined(problems_, "; "));
}

} // namespace pleat::link

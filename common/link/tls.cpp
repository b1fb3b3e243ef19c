#include "common/link/tls.hpp"

#include "common/error.hpp"
#include "common/text.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <optional>

namespace pleat::link {

namespace {

constexpr Nanos handshake_time = 10 * second;
/// Past this many at once the oldest gives way, so strangers can neither use up the descriptors nor bar the door.
constexpr std::size_t max_handshakes = 512;

SSL_CTX* context() {
    static SSL_CTX* const shared = [] {
        SSL_CTX* const made = SSL_CTX_new(TLS_method());
        if (!made) fail("cannot set up OpenSSL");
        SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION);
        // OpenSSL's simple callbacks for pre-shared keys work with SHA-256 only.
        SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256");
        SSL_CTX_set_num_tickets(made, 0);
        // A caller that hangs up in the handshake is then not taken for one with a wrong secret.
        SSL_CTX_set_options(made, SSL_OP_IGNORE_UNEXPECTED_EOF);
        SSL_CTX_set_mode(made, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                   SSL_MODE_RELEASE_BUFFERS);
        return made;
    }();
    return shared;
}

/// Where bytes pass from a socket to OpenSSL. It is empty between two reads, so one serves all connections.
BIO* arrivals() {
    static BIO* const shared = BIO_new(BIO_s_mem());
    return shared;
}

class TlsTransport final : public wire::Transport {
public:
    explicit TlsTransport(Descriptor connected) : Transport(std::move(connected)), ssl_(SSL_new(context()), SSL_free) {
        if (!ssl_ || SSL_set_fd(ssl(), socket()) != 1) throw std::bad_alloc();
    }

    SSL* ssl() const { return ssl_.get(); }

    /// Ends the handshake, in which OpenSSL read the socket itself, and no further than it had to.
    void take_over_reading() {
        BIO_up_ref(arrivals());
        SSL_set0_rbio(ssl(), arrivals());
    }

    // OpenSSL would make two system calls for each record. This makes one for all that has come, and takes no more
    // than is sure to fit once decrypted, since what stayed behind would not wake the reader. So the room
    // must be larger than a record.
    ssize_t read(std::span<char> room) override {
        const ssize_t arrived = Transport::read(room.subspan(SSL3_RT_MAX_PACKET_SIZE));
        if (arrived <= 0) return arrived;
        BIO_write(arrivals(), &room[SSL3_RT_MAX_PACKET_SIZE], static_cast<int>(arrived));
        ssize_t total = 0, size = 0;
        do {
            size = outcome(SSL_read(ssl(), &room[total], static_cast<int>(std::ssize(room) - total)));
            total += std::max<ssize_t>(size, 0);
        } while (size > 0 && BIO_ctrl_pending(arrivals()) > 0);
        if (size <= 0) BIO_ctrl(arrivals(), BIO_CTRL_RESET, 0, nullptr);
        return total > 0 ? total : size;
    }

    ssize_t write(std::string_view bytes) override {
        return bytes.empty() ? 0 : outcome(SSL_write(ssl(), bytes.data(), static_cast<int>(bytes.size())));
    }

private:
    ssize_t outcome(int result) const {
        if (result > 0) return result;
        const int cause = errno;
        const int error = SSL_get_error(ssl(), result);
        ERR_clear_error();
        if (error == SSL_ERROR_ZERO_RETURN) return 0;
        const bool must_wait = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
        errno = must_wait ? EAGAIN : error == SSL_ERROR_SYSCALL ? cause : EBADMSG;
        return -1;
    }

    std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
};

} // namespace

/// One connection on its way to being trusted.
class Handshake {
public:
    /// A caller has an `identity`; a listener gives none and learns the caller's. `done` may destroy the handshake.
    Handshake(EventLoop& loop, Descriptor socket, std::string secret, std::string identity)
        : transport_(std::make_unique<TlsTransport>(std::move(socket))),
          watch_(std::in_place, loop, transport_->socket()), deadline_(loop), secret_(std::move(secret)),
          identity_(std::move(identity)) {
        SSL* const ssl = transport_->ssl();
        SSL_set_app_data(ssl, this);
        if (identity_.empty()) {
            SSL_set_accept_state(ssl);
            SSL_set_psk_server_callback(ssl, key_for_listener);
        } else {
            SSL_set_connect_state(ssl);
            // No authority is trusted, so no certificate can stand in for the secret.
            SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
            SSL_set_psk_client_callback(ssl, key_for_caller);
        }
    }

    void start(TlsCall::Done done) {
        done_ = std::move(done);
        deadline_.at(now() + handshake_time,
                     [this] { finish(fmt::format("no answer within {} s", handshake_time / second)); });
        watch_->when_writable([this] { step(); });
    }

    const std::string& identity() const { return identity_; }

private:
    static Handshake& of(SSL* ssl) { return *static_cast<Handshake*>(SSL_get_app_data(ssl)); }

    static unsigned key_for_listener(SSL* ssl, const char* identity, unsigned char* key, unsigned room) {
        of(ssl).identity_ = identity;
        return static_cast<unsigned>(of(ssl).secret_.copy(reinterpret_cast<char*>(key), room));
    }

    static unsigned key_for_caller(SSL* ssl, const char*, char* identity, unsigned identity_room, unsigned char* key,
                                   unsigned room) {
        identity[of(ssl).identity_.copy(identity, identity_room - 1)] = '\0';
        return static_cast<unsigned>(of(ssl).secret_.copy(reinterpret_cast<char*>(key), room));
    }

    void step() {
        SSL* const ssl = transport_->ssl();
        errno = 0;
        const int error = SSL_get_error(ssl, SSL_do_handshake(ssl));
        const int cause = errno;
        const char* const complaint = ERR_reason_error_string(ERR_peek_error());
        ERR_clear_error();
        switch (error) {
        case SSL_ERROR_NONE: return finish(SSL_session_reused(ssl) ? "" : "it did not use the run's secret");
        case SSL_ERROR_WANT_READ: return watch_->when_readable([this] { step(); });
        case SSL_ERROR_WANT_WRITE: return watch_->when_writable([this] { step(); });
        case SSL_ERROR_SSL:
            return finish(
                fmt::format("the two ends do not share a secret (TLS: {})", complaint ? complaint : "failed"));
        default: return finish(cause == 0 ? hung_up : std::strerror(cause));
        }
    }

    void finish(const std::string& problem) {
        watch_.reset();
        deadline_.cancel();
        problem.empty() ? transport_->take_over_reading() : transport_.reset();
        std::exchange(done_, nullptr)(std::move(transport_), problem);
    }

    static constexpr const char* hung_up = "the connection was closed";

    std::unique_ptr<TlsTransport> transport_;
    std::optional<DescriptorWatch> watch_;
    Timer deadline_;
    std::string secret_;
    std::string identity_;
    TlsCall::Done done_;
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
    std::string address = far_end(socket.get()).address;
    const auto handshake = handshakes_.emplace(handshakes_.end(), loop_, std::move(socket), secret_, "");
    handshake->start(
        [this, handshake, address](std::unique_ptr<wire::Transport> transport, const std::string& problem) {
            const std::string identity = handshake->identity();
            handshakes_.erase(handshake);
            if (transport)
                handlers_.accepted(identity, std::move(transport));
            else
                handlers_.refused(address, problem);
        });
}

TlsCall::TlsCall(EventLoop& loop, const std::vector<Endpoint>& endpoints, const std::string& secret,
                 const std::string& identity, Done done)
    : done_(std::move(done)), unroutable_(loop) {
    for (const Endpoint& endpoint : endpoints) {
        try {
            handshakes_.emplace_back(loop, start_connecting(endpoint), secret, identity)
                .start([this, endpoint](std::unique_ptr<wire::Transport> transport, const std::string& problem) {
                    if (!transport) problems_.push_back(endpoint.text() + ": " + problem);
                    if (transport || --pending_ == 0) finish(std::move(transport));
                });
            ++pending_;
        } catch (const Error& error) {
            problems_.emplace_back(error.what());
        }
    }
    if (pending_ == 0) unroutable_.at(0, [this] { finish(nullptr); });
}

TlsCall::~TlsCall() = default;

void TlsCall::finish(std::unique_ptr<wire::Transport> transport) {
    // The listener completes a handshake only after the caller, so it never accepts those dropped here.
    handshakes_.clear();
    std::exchange(done_, nullptr)(std::move(transport), joined(problems_, "; "));
}

} // namespace pleat::link

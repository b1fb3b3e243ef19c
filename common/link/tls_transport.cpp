#include "common/link/tls_transport.hpp"

#include <array>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace pleat::link {

namespace {

/// Where bytes pass from a socket to OpenSSL. It is empty between two reads, so one serves all connections.
BIO* input_bio() {
    static BIO* const shared = BIO_new(BIO_s_mem());
    return shared;
}

} // namespace

TlsTransport::TlsTransport(Descriptor connected, SSL* ssl, std::string received)
    : Transport(std::move(connected)), ssl_(ssl, SSL_free), received_(std::move(received)) {
    SSL_up_ref(ssl);
    // The former owner may have read more from the socket than it has decrypted.
    std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
    for (;;) {
        const ssize_t size = outcome(SSL_read(ssl, record.data(), record.size()));
        if (size <= 0) break;
        received_.append(record.data(), static_cast<std::size_t>(size));
    }
    if (SSL_set_wfd(ssl, socket()) != 1) throw std::bad_alloc();
    BIO_up_ref(input_bio());
    SSL_set0_rbio(ssl, input_bio());
}

// OpenSSL would make two system calls for each record. This makes one for all that has come. It takes no more than is
// sure to fit once decrypted, since what stayed behind would not wake the reader.
ssize_t TlsTransport::read(std::span<char> room) {
    if (!received_.empty()) {
        const std::size_t size = received_.copy(room.data(), room.size());
        received_ = received_.substr(size);
        return static_cast<ssize_t>(size);
    }
    const ssize_t arrived = Transport::read(room.subspan(SSL3_RT_MAX_PACKET_SIZE));
    if (arrived <= 0) return arrived;
    BIO_write(input_bio(), &room[SSL3_RT_MAX_PACKET_SIZE], static_cast<int>(arrived));
    ssize_t total = 0, size = 0;
    do {
        size = outcome(SSL_read(ssl_.get(), &room[total], static_cast<int>(std::ssize(room) - total)));
        total += std::max<ssize_t>(size, 0);
    } while (size > 0 && BIO_ctrl_pending(input_bio()) > 0);
    if (size <= 0) BIO_ctrl(input_bio(), BIO_CTRL_RESET, 0, nullptr);
    return total > 0 ? total : size;
}

ssize_t TlsTransport::write(std::string_view bytes) {
    return bytes.empty() ? 0 : outcome(SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size())));
}

ssize_t TlsTransport::outcome(int result) const {
    if (result > 0) return result;
    const int cause = errno;
    const int error = SSL_get_error(ssl_.get(), result);
    ERR_clear_error();
    if (error == SSL_ERROR_ZERO_RETURN) return 0;
    const bool must_wait = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
    errno = must_wait ? EAGAIN : error == SSL_ERROR_SYSCALL ? cause : EBADMSG;
    return -1;
}

} // namespace pleat::link

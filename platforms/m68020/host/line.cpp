#include "platforms/m68020/host/line.hpp"

#include "common/error.hpp"
#include "common/link/tcp.hpp"

#include <fcntl.h>
#include <map>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <termios.h>

namespace pleat::m68020 {
namespace {

speed_t speed_of(unsigned baud) {
    const std::map<unsigned, speed_t> speeds = {{1200, B1200},   {2400, B2400},     {4800, B4800},
                                                {9600, B9600},   {19200, B19200},   {38400, B38400},
                                                {57600, B57600}, {115200, B115200}, {230400, B230400}};
    const auto found = speeds.find(baud);
    if (found == speeds.end()) fail("--baud {} is not a standard speed between 1200 and 230400", baud);
    return found->second;
}

class SerialLine final : public Line {
public:
    SerialLine(std::string device, unsigned baud) : device_(std::move(device)), speed_(speed_of(baud)) {
        if (const std::string problem = reopen(); !problem.empty()) fail("cannot use {}: {}", device_, problem);
    }

    std::string name() const override { return device_; }
    int input() const override { return port_.get(); }

    std::string reopen() override {
        port_ = Descriptor();
        Descriptor port(open(device_.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
        if (!port && errno == EACCES) return "permission denied; serial ports usually belong to the group dialout";
        if (!port && errno == ENOENT) return "there is no such device; --agent takes a serial device or HOST:PORT";
        if (!port) return std::strerror(errno);
        termios modes{};
        if (tcgetattr(port.get(), &modes) != 0) return "it is not a serial port";
        if (flock(port.get(), LOCK_EX | LOCK_NB) != 0) return "another program is using it";
        cfmakeraw(&modes);
        cfsetspeed(&modes, speed_);
        modes.c_cflag = (modes.c_cflag | CLOCAL | CREAD) & ~(CSTOPB | CRTSCTS);
        modes.c_iflag &= ~IXOFF;
        if (tcsetattr(port.get(), TCSANOW, &modes) != 0) return std::strerror(errno);
        port_ = std::move(port);
        return "";
    }

private:
    std::string device_;
    speed_t speed_;
    Descriptor port_;
};

class TcpLine final : public Line {
public:
    explicit TcpLine(std::string address) : address_(std::move(address)) {
        const auto [host, port] = link::Endpoint::parse(address_);
        const addrinfo wanted{.ai_socktype = SOCK_STREAM};
        addrinfo* found = nullptr;
        if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found); error != 0)
            fail("cannot use {}: {}; --agent takes a serial device or HOST:PORT", address_, gai_strerror(error));
        places_.reset(found);
    }

    std::string name() const override { return address_; }
    int input() const override { return socket_.get(); }

    std::string reopen() override {
        socket_ = Descriptor();
        std::string problem;
        for (const addrinfo* place = places_.get(); place; place = place->ai_next) {
            Descriptor attempt(socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
            const timeval connect_time{.tv_sec = 2};
            const int yes = 1;
            setsockopt(attempt.get(), SOL_SOCKET, SO_SNDTIMEO, &connect_time, sizeof connect_time);
            setsockopt(attempt.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
            if (connect(attempt.get(), place->ai_addr, place->ai_addrlen) == 0) {
                fcntl(attempt.get(), F_SETFL, O_NONBLOCK);
                socket_ = std::move(attempt);
                return "";
            }
            problem = std::strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
        }
        return problem;
    }

private:
    std::string address_;
    std::unique_ptr<addrinfo, void (*)(addrinfo*)> places_{nullptr, freeaddrinfo};
    Descriptor socket_;
};

} // namespace

std::unique_ptr<Line> open_line(const std::string& address, unsigned baud) {
    if (address.find('/') == address.npos && address.find(':') != address.npos)
        return std::make_unique<TcpLine>(address);
    return std::make_unique<SerialLine>(address, baud);
}

} // namespace pleat::m68020

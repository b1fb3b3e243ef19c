#include "platforms/m68020/host/line.hpp"

#include "common/error.hpp"
#include "common/link/tcp.hpp"

#include <fcntl.h>
#include <map>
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
        const link::Endpoint named = link::Endpoint::parse(address_);
        try {
            endpoints_ = link::resolve(named);
        } catch (const Error& error) {
            fail("cannot use {}: {}; --agent takes a serial device or HOST:PORT", address_, error.what());
        }
    }

    std::string name() const override { return address_; }
    int input() const override { return socket_.get(); }

    std::string reopen() override {
        socket_ = Descriptor();
        std::string problem;
        for (const link::Endpoint& endpoint : endpoints_) {
            try {
                socket_ = link::connect_within(endpoint, 2 * second);
                return "";
            } catch (const Error& error) {
                problem = error.what();
            }
        }
        return problem;
    }

private:
    std::string address_;
    std::vector<link::Endpoint> endpoints_;
    Descriptor socket_;
};

} // namespace

std::unique_ptr<Line> open_line(const std::string& address, unsigned baud) {
    if (address.find('/') == address.npos && address.find(':') != address.npos)
        return std::make_unique<TcpLine>(address);
    return std::make_unique<SerialLine>(address, baud);
}

} // namespace pleat::m68020

// A pleatd with one source that nothing else in pleat knows of. It adds the hierarchy Route and the distribution
// `delay`, from the file access.log. Each line there is a request: `shop/cart/add 1500` took 1,500 ns.

#include "common/error.hpp"
#include "daemon/serve.hpp"

#include <csignal>
#include <fstream>
#include <sstream>

namespace {

using namespace pleat;

class AccessLog final : public Source {
public:
    explicit AccessLog(Sink& sink)
        : sink_(sink), delay_(sink.resources().define(
                           {"delay", "seconds", "How long a request takes", MetricKind::distribution, 1e-9})) {
        sink.resources().declare({.name = "Route", .metrics = {"delay", "io_ops"}});
        sink.resources().measure_by_default(delay_, {});
        sink.resources().measure_by_default(delay_, Focus::of("Route", {"*"}));
    }

    void start(TaskId server) { server_ = server; }

    void collect() override {
        if (server_ == whole_host) return;
        log_.clear();
        for (std::string part; std::getline(log_, part);) {
            line_ += part;
            if (log_.eof()) break; // the rest of the line is still being written
            std::istringstream words(line_);
            line_.clear();
            std::string route;
            std::uint64_t nanos = 0;
            words >> route >> nanos;
            add_request(route, nanos);
        }
    }

private:
    /// It counts for its route, and for each node above.
    void add_request(const std::string& route, std::uint64_t nanos) {
        Distribution delay;
        delay.add(nanos);
        sink_.add_values(delay_, {server_}, delay);
        Path path;
        std::istringstream parts(route);
        for (std::string part; std::getline(parts, part, '/');) {
            path.push_back(part);
            const Place place{server_, any_procedure, sink_.resources().refinement({{"Route", path}})};
            sink_.add_values(delay_, place, delay);
            sink_.add(metric::io_ops, place, 1);
        }
    }

    Sink& sink_;
    MetricId delay_;
    TaskId server_ = whole_host;
    std::ifstream log_{"access.log"};
    std::string line_;
};

/// Follows one process, without tracing it.
class Server final : public Machine, Source {
public:
    explicit Server(Sink& sink) : tasks_(sink.tasks()), log_(sink) {}

    std::string name() const override { return "web"; }
    std::string architecture() const override { return "any"; }
    std::vector<Source*> sources() override { return {&log_, this}; }
    void attach(const std::string&, bool) override { fail("this daemon only follows a program that pleat starts"); }
    void adopt(int pid) override {
        pid_ = pid;
        task_ = tasks_.process_started(pid, "server", -1);
        log_.start(task_);
        tasks_.live();
    }
    void pause(int) override {}
    void resume(int) override {}
    void detach(int) override { end(TaskState::detached); }

    void collect() override {
        if (pid_ != 0 && kill(pid_, 0) != 0) end(TaskState::ended);
    }

private:
    void end(TaskState state) {
        if (pid_ != 0) tasks_.set_state(task_, state);
        pid_ = 0;
    }

    TaskSink& tasks_;
    AccessLog log_;
    int pid_ = 0;
    TaskId task_ = whole_host;
};

} // namespace

int main() {
    serve([](EventLoop&, Sink& sink) { return std::make_unique<Server>(sink); }, "");
}

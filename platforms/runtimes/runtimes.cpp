#include "platforms/runtimes/cpython/runtime.hpp"
#include "platforms/runtimes/go/stack_switches.hpp"
#include "platforms/runtimes/hotspot/frames.hpp"
#include "platforms/runtimes/jit/runtime.hpp"

namespace pleat {

std::vector<std::unique_ptr<Runtime>> make_runtimes(RuntimeHost& host) {
    std::vector<std::unique_ptr<Runtime>> runtimes;
    runtimes.push_back(cpython::make_runtime(host));
    runtimes.push_back(std::make_unique<hotspot::Frames>(host));
    runtimes.push_back(jit::make_runtime(host));
    runtimes.push_back(std::make_unique<go::Goroutines>(host));
    return runtimes;
}

} // namespace pleat

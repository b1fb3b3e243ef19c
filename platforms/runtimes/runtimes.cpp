#include "platforms/runtimes/cpython/frames.hpp"

namespace pleat {

std::vector<std::unique_ptr<Runtime>> make_runtimes(RuntimeHost& host) {
    std::vector<std::unique_ptr<Runtime>> runtimes;
    runtimes.push_back(std::make_unique<cpython::Frames>(host));
    return runtimes;
}

} // namespace pleat

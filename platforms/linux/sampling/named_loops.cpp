#include "platforms/linux/sampling/named_loops.hpp"

#include "platforms/runtimes/names/toolchains.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

NamedLoops::Name name_at(const SourceLine& line, LinkAddress address) {
    return {line, line.place().empty() ? fmt::format("{:#x}", address.value()) : line.place()};
}

} // namespace

NamedLoops::NamedLoops(const std::shared_ptr<const Module>& module, const Function& function)
    : lines_(SourceLines::of(module)), nest_(arch::find_loops(*module, function)),
      is_region_(nest_.function->named && is_openmp_region(module->linker_name(*nest_.function))),
      names_(nest_.loops.size()) {}

const NamedLoops::Name& NamedLoops::name_of(std::uint32_t loop) {
    if (!names_[loop].node.empty()) return names_[loop];
    std::vector<LinkRange> body;
    for (const arch::CodeRange& range : nest_.body(loop)) body.emplace_back(range.begin, range.end);
    const std::vector<arch::Offset>& ends = nest_.loops[loop].back_edges;
    const std::vector<SourceLine> chain = lines_->first_line(body, std::vector<LinkAddress>(ends.begin(), ends.end()));
    const auto own = std::ranges::find_if(
        chain, [](const SourceLine& line) { return line.line != 0 && !is_installed_source(line.file); });
    names_[loop] = name_at(own == chain.end() ? chain.front() : *own, nest_.loops[loop].header);
    return names_[loop];
}

Path NamedLoops::path_at(LinkAddress address, bool is_called_by_openmp) {
    Path path;
    for (std::uint32_t loop = nest_.innermost(address); loop != arch::Loop::none; loop = nest_.loops[loop].parent)
        path.push_back(name_of(loop).node);
    const LinkAddress entry = nest_.function->address;
    if (is_region_ || is_called_by_openmp) path.push_back(name_at(lines_->at(entry).back(), entry).node);
    std::ranges::reverse(path);
    path.erase(std::unique(path.begin(), path.end()), path.end());
    return path;
}

} // namespace pleat
